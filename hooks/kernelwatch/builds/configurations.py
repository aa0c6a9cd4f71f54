"""asv.conf.json as each commit has it.

The working tree's file applies, except for what the change itself edits: base's settings then apply to both
commits, and each commit is built in its own way.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import json5

from kernelwatch.config.project import find_config, read_config
from kernelwatch.config.settings import read_settings
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git

RawConfig = dict[str, Any]
CommandLines = list[str] | str | None  # None stands for the default

DEPENDENCY_SETTINGS = ("requirements", "cuda_requirements", "constraints")
_TIMEOUT = "default_benchmark_timeout"


@dataclass(frozen=True)
class Configuration:
    """The keys of asv.conf.json that the harness reads, with asv's defaults."""

    project: str
    repo: str
    repo_subdir: str | None
    branches: Sequence[str | None]
    benchmark_dir: str
    env_dir: str
    results_dir: str
    html_dir: str
    build_command: CommandLines
    install_command: CommandLines
    default_benchmark_timeout: float
    regressions_first_commits: Mapping[str, str | None]
    regressions_thresholds: Mapping[str, float]
    section: Any  # the key `kernelwatch`, not yet validated

    file: Path | None = None  # where it is known
    is_per_commit: bool = False  # whether each commit's own version of the file counts
    edited_settings: Sequence[str] = ()  # the settings for which base's value replaces head's
    head_timeout: float | None = None  # for head's own suite, where the change edits the timeout
    flags: Sequence[str] = ()  # that have named the suite

    def per_commit(self) -> "Configuration":
        return replace(self, file=(self.file or find_config(Path.cwd())).resolve(), is_per_commit=True)

    def at(self, commit: str) -> RawConfig | None:
        """The commit's asv.conf.json. None if it is missing or unreadable, or unless `is_per_commit`."""
        if not (self.is_per_commit and self.file and (place := self.in_repository(self.file))):
            return None
        text = git(self.repo, "cat-file", "blob", "--", f"{commit}:{place}", check=False)
        with suppress(ValueError, RecursionError):
            config = json5.loads(text.removeprefix("\ufeff"))
            return config if isinstance(config, dict) else None
        return None

    def in_repository(self, path: Path | str) -> Path | None:
        """The path from the root of the measured repository, if it lies in a git checkout of that."""
        root, path = Path(self.repo).resolve(), Path(path).resolve()
        return path.relative_to(root) if (root / ".git").exists() and path.is_relative_to(root) else None

    def with_settings_of_base(self, base: str, head: str | None) -> "Configuration":
        """Uses base's value of each setting that the change edits, so a change cannot loosen its own gate.

        A `head` of None means the working tree.
        """
        config = self.per_commit()
        before = config.at(base)
        if not (config.file and config.file.exists()):
            return config
        after = config.at(head) if head else read_config(config.file)
        if before is None or after is None or not isinstance(self.section, dict):
            return config
        edited = differing_keys(section_in(before), section_in(after)) - {*DEPENDENCY_SETTINGS, "python"}
        section = with_keys_of(self.section, section_in(before), sorted(edited))
        with suppress(BadInputError):  # base's settings may be faulty, and the change may be what mends them
            read_settings(section)
            config = replace(config, section=section, edited_settings=sorted(edited))
        timeout = before.get(_TIMEOUT, 60)
        if _TIMEOUT in differing_keys(before, after) and isinstance(timeout, int | float):
            return replace(
                config, default_benchmark_timeout=timeout, head_timeout=self.default_benchmark_timeout
            )
        return config


def section_in(config: RawConfig) -> RawConfig:
    return section if isinstance(section := config.get("kernelwatch"), dict) else {}


def differing_keys(before: RawConfig, after: RawConfig) -> set[str]:
    """The keys whose values differ. They are compared as text, since the order of patterns matters."""
    return {key for key in before | after if repr(before.get(key)) != repr(after.get(key))}


def with_keys_of(current: RawConfig, other: RawConfig, keys: Collection[str]) -> RawConfig:
    """`current`, with these keys as `other` has or lacks them."""
    kept = {key: value for key, value in current.items() if key not in keys}
    return kept | {key: other[key] for key in keys if key in other}
