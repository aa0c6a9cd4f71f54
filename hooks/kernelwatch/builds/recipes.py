"""How each of two commits is built, where the change edits that: commands, variables and pins."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernelwatch.builds.asv_services import AsvServices, Matrix, MatrixKey
from kernelwatch.builds.checkouts import edited_between
from kernelwatch.builds.configurations import (
    CommandLines,
    Configuration,
    RawConfig,
    differing_keys,
    section_in,
)

_COMMANDS = ("build_command", "install_command")
_BESIDE_THE_CONFIG = re.compile(r"\{conf_dir\}/([^\s'\"]+)")
_ValueLists = Mapping[MatrixKey, list[str | None]]


@dataclass
class Recipe:
    """Where one commit departs from the working tree's configuration."""

    build: RawConfig = field(default_factory=dict)  # by the keys of asv.conf.json
    matrix: Matrix = field(default_factory=dict)
    section: RawConfig | None = None  # the commit's key `kernelwatch`, if both commits have a configuration


def recipes_for(
    config: Configuration, asv: AsvServices, matrix: Matrix | None, base: str, head: str
) -> list[Recipe]:
    """Base's recipe and head's. `matrix` is the environment's, or None for a user's own environment."""
    before, after = config.at(base), config.at(head)
    if before is None or after is None:
        return [Recipe(), Recipe()]
    edited_files = edited_between(config.repo, base, head)
    edited_keys = differing_keys(before, after) & {*_COMMANDS, "repo_subdir"}
    recipes = []
    for this, other in ((before, after), (after, before)):
        recipe = Recipe({key: this.get(key) for key in sorted(edited_keys)}, section=section_in(this))
        for key in _COMMANDS:
            commands = recipe.build.get(key, getattr(config, key))
            if (redirected := _with_files_of_commit(config, commands, edited_files)) != commands:
                recipe.build[key] = redirected
        if matrix is not None:
            lists = (asv.parse_matrix(each.get("matrix", {})) for each in (this, other))
            recipe.matrix = _matrix_changes(matrix, *lists)
        recipes.append(recipe)
    return recipes


def files_named_in(commands: str, conf_dir: Path) -> list[Path]:
    """The files beside the configuration that the commands name, such as a build script."""
    return [conf_dir / name for name in _BESIDE_THE_CONFIG.findall(commands)]


def _with_files_of_commit(
    config: Configuration, commands: CommandLines, edited_files: Collection[str]
) -> CommandLines:
    """The commands, with each edited script under `{conf_dir}` (the working tree) taken from the checkout."""

    def in_checkout(match: re.Match[str]) -> str:
        place = config.in_repository(match[1])
        return f"{{env_dir}}/project/{place}" if str(place) in edited_files else match[0]

    if isinstance(commands, list):
        return [_BESIDE_THE_CONFIG.sub(in_checkout, command) for command in commands]
    return commands and _BESIDE_THE_CONFIG.sub(in_checkout, commands)


def _matrix_changes(current: Matrix, this: _ValueLists, other: _ValueLists) -> Matrix:
    """This commit's values for the matrix entries that the two commits list differently.

    It keeps the current value if it lists that, or else takes the one at its position in the other's list.
    """
    changes: Matrix = {}
    for key in sorted(this.keys() | other.keys()):
        values, others, value = this.get(key, [None]), other.get(key, [None]), current.get(key)
        if values != others:
            position = min(others.index(value) if value in others else len(values), len(values) - 1)
            changes[key] = value if value in values else values[position]
    return changes
