"""How each of two commits is built, where the change edits that: commands, variables and pins."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asv import environment, util

from kernelwatch.builds.checkouts import edited_between
from kernelwatch.builds.configurations import Config, config_at, differing, in_repository, settings_in

Matrix = dict[tuple[str, str], str | None]  # by kind (req, env or env_nobuild) and name; None is absent

TAGS = {"env": "build", "env_nobuild": "nobuild"}  # how an environment marks each kind of variable
_COMMANDS = ("build_command", "install_command")
_BESIDE_THE_CONFIG = re.compile(r"\{conf_dir\}/([^\s'\"]+)")


@dataclass
class Recipe:
    """Where one commit departs from the working tree's configuration."""

    build: Config = field(default_factory=dict)  # by the keys of asv.conf.json
    matrix: Matrix = field(default_factory=dict)
    settings: Config | None = None  # its own `kernelwatch` section, if both commits have a configuration


def recipes_for(conf: Any, shared: Any, base: str, head: str) -> list[Recipe]:
    before, after = config_at(conf, base), config_at(conf, head)
    if before is None or after is None:
        return [Recipe(), Recipe()]
    changed = edited_between(conf.repo, base, head)
    edited = differing(before, after) & {*_COMMANDS, "repo_subdir"}
    recipes = []
    for own, other in ((before, after), (after, before)):
        build = {key: own.get(key) for key in sorted(edited)}
        for key in _COMMANDS:
            commands = build.get(key, getattr(conf, key))
            if (moved := _with_own_files(conf, commands, changed)) != commands:
                build[key] = moved
        matrix = _own_matrix(shared, own, other) if shared.can_install_project() else {}
        recipes.append(Recipe(build, matrix, settings_in(own)))
    return recipes


def files_named_in(commands: str, conf_dir: Path) -> list[Path]:
    """What they name beside the configuration, such as a build script."""
    return [conf_dir / name for name in _BESIDE_THE_CONFIG.findall(commands)]


def _matrix_of(shared: Any) -> Matrix:
    pins = {("req", name): pin for name, pin in (shared._base_requirements | shared._requirements).items()}
    kinds = {tag: kind for kind, tag in TAGS.items()}
    return pins | {(kinds[tag], name): value for (tag, name), value in shared._tagged_env_vars.items()}


def _with_own_files(conf: Any, commands: Any, changed: Collection[str]) -> Any:
    """A build script or a list of requirements beside the configuration is the working tree's otherwise."""

    def own(found: re.Match[str]) -> str:
        place = in_repository(conf, Path(found[1]))
        return f"{{env_dir}}/project/{place}" if str(place) in changed else found[0]

    if isinstance(commands, list):
        return [_BESIDE_THE_CONFIG.sub(own, command) for command in commands]
    return commands and _BESIDE_THE_CONFIG.sub(own, commands)


def _own_matrix(shared: Any, own: Config, other: Config) -> Matrix:
    """Of several values, the one that stands where this environment's does in the other commit's list."""
    mine, theirs, current = _lists_in(own), _lists_in(other), _matrix_of(shared)
    found: Matrix = {}
    for key in sorted(mine.keys() | theirs.keys()):
        values, others, value = mine.get(key, [None]), theirs.get(key, [None]), current.get(key)
        if values != others:
            position = min(others.index(value) if value in others else len(values), len(values) - 1)
            found[key] = value if value in values else values[position]
    return found


def _lists_in(config: Config) -> dict[tuple[str, str], list[str | None]]:
    try:
        matrix = environment._parse_matrix(config.get("matrix", {}))
    except (util.UserError, AttributeError, TypeError, ValueError):
        return {}
    return {key: (each or [""]) if isinstance(each, list) else [each] for key, each in matrix.items()}
