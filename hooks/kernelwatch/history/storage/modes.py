"""A cold cache or another thread count is a *mode*, which is appended to the version of a class's results.

asv's result file has room for one version of a benchmark. So a commit's results in a second mode go into a
file of their own, with the mode at the end of the environment's name.
"""

import re
from pathlib import Path

_DEFAULT = "+default"
_ENDING = re.compile(r"(\+default|(\+cold)?(\+\d+threads)?)$")


def mode_for(is_cold: bool, threads: int, cores: int | None) -> str:
    """The mode's suffix, such as `+cold+4threads`. Empty for the default mode."""
    return ("+cold" if is_cold else "") + (f"+{threads}threads" if threads != cores else "")


def without_mode(name: str) -> str:
    return _ENDING.sub("", name, count=1)


def mode_of(version: str | None) -> str:
    return (version or "").removeprefix(without_mode(version or "")) or _DEFAULT


def settings_in(version: str | None) -> tuple[bool, int | None]:
    """Whether the cache was cold, and the number of threads unless it was that of the cores."""
    threads = re.search(r"\d+", mode := mode_of(version))
    return "+cold" in mode, int(threads[0]) if threads else None


def first_file(path: Path) -> Path:
    """The result file of the same commit and environment that has asv's own name."""
    return path.with_stem(without_mode(path.stem))
