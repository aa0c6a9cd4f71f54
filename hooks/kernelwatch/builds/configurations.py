"""asv.conf.json as each commit has it.

The working tree's file applies, but for what the change itself edits: base's settings then judge both
commits, and each commit is built in its own way.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import json5

from kernelwatch.config.project import find_config, read_config
from kernelwatch.config.settings import read_settings
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git

Config = dict[str, Any]

DEPENDENCY_SETTINGS = ("requirements", "cuda_requirements", "constraints")
_TIMEOUT = "default_benchmark_timeout"


def judge_by_base(conf: Any, path: Path | None, base: str, head: str | None) -> None:
    """Put base's settings in the place of those that the change edits. No head means the working tree."""
    conf.kernelwatch_file = path = (path or find_config(Path.cwd())).resolve()
    before = config_at(conf, base)
    after = config_at(conf, head) if head else read_config(path)
    if before is None or after is None or not isinstance(own := getattr(conf, "kernelwatch", {}), dict):
        return
    old, new = settings_in(before), settings_in(after)
    edited = sorted(differing(old, new).difference(DEPENDENCY_SETTINGS))
    judging = with_own(own, old, edited)
    with suppress(BadInputError):  # the change may be what mends them
        read_settings(judging)
        conf.kernelwatch, conf.kernelwatch_edited = judging, edited
    if _TIMEOUT in differing(before, after) and isinstance(timeout := before.get(_TIMEOUT, 60), int | float):
        conf.kernelwatch_own_timeout, conf.default_benchmark_timeout = conf.default_benchmark_timeout, timeout


def config_at(conf: Any, commit: str) -> Config | None:
    """None where the commit has none that can be read."""
    path = getattr(conf, "kernelwatch_file", None)
    with suppress(ValueError, RecursionError):
        config = json5.loads(text_at(conf, commit, path).removeprefix("\ufeff")) if path else None
        return config if isinstance(config, dict) else None
    return None


def text_at(conf: Any, commit: str, path: Path) -> str:
    """Empty where the commit lacks the file."""
    place = in_repository(conf, path)
    return git(conf.repo, "cat-file", "blob", "--", f"{commit}:{place}", check=False) if place else ""


def in_repository(conf: Any, path: Path | str) -> Path | None:
    """The path from the root of the measured repository, if it lies in a git checkout of that."""
    root, path = Path(conf.repo).resolve(), Path(path).resolve()
    return path.relative_to(root) if (root / ".git").exists() and path.is_relative_to(root) else None


def settings_in(config: Config) -> Config:
    return section if isinstance(section := config.get("kernelwatch"), dict) else {}


def differing(before: Config, after: Config) -> set[str]:
    """The order of a table of patterns matters, so it is compared as text."""
    return {key for key in before | after if repr(before.get(key)) != repr(after.get(key))}


def with_own(current: Config, own: Config, keys: Collection[str]) -> Config:
    """`current`, with these keys as `own` has or lacks them."""
    return {key: value for key, value in current.items() if key not in keys} | {
        key: own[key] for key in keys if key in own
    }
