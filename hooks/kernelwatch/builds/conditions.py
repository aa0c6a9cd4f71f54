"""What decides the result of a build, besides the commit. A build may read anything, so all of it counts."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from kernelwatch.builds.compiler_wrappers import compilers_in
from kernelwatch.system.files import file_identity, write_json
from kernelwatch.system.variables import lasting

_ALWAYS_CHANGING = ("HISTFILE",)
_SEARCHED_BY_COMPILERS = re.compile(r"CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH|(C|CXX|CPP|LD|F|NVCC|CUDA)_?FLAGS")
_CONFIGURATIONS = ("~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf", "~/.pydistutils.cfg")
# A package manager changes one of these when it installs a library or its headers.
_SYSTEM_PACKAGES = ("/var/lib/dpkg/status", "/etc/ld.so.cache")


def conditions_of(
    commands: str, variables: Mapping[str, str], files: Iterable[Path], import_path: Iterable[str]
) -> str:
    """A digest of the commands, the variables, the programs on the path and the Python packages.

    `files` are those outside the commit that the build is pointed to. A folder stands for all within it.
    """
    counted = lasting(variables)
    named = [value for name, value in counted.items() if value[:1] == "/" and name not in _ALWAYS_CHANGING]
    named += [os.path.expanduser(each) for each in (*_CONFIGURATIONS, *_SYSTEM_PACKAGES)]  # noqa: PTH111
    facts: list[object] = [commands, counted, compilers_in(variables), list(map(_identity_of, named))]
    facts += [[(str(path), _identity_of(str(path)), sorted(_files_in(path, deep=True))) for path in files]]
    searched = (counted[name] for name in counted if _SEARCHED_BY_COMPILERS.fullmatch(name))
    files = [Path(each) for value in searched for each in re.findall(r"(?:^|[\s:=]|-[IL])(/[^\s:,]+)", value)]
    facts += [[(_identity_of(str(path)), sorted(_files_in(path, deep=True))) for path in files]]
    facts += [sorted(_files_in(Path(folder))) for folder in os.get_exec_path(variables) if folder[:1] == "/"]
    records = (each for folder in import_path for each in sorted(Path(folder).glob("*-info")))
    facts += [[(each.name, _identity_of(str(each / "RECORD"))) for each in records]]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def with_its_headers(conditions: str, record: Path) -> str:
    """`conditions`, or a new digest if an external header that the first build recorded has changed."""
    if not record.exists():
        return conditions
    recorded = json.loads(record.read_bytes())
    now = {file: _identity_of(file) for file in recorded}
    return (
        conditions if now == recorded else hashlib.sha256(ascii([conditions, now]).encode()).hexdigest()[:12]
    )


def record_headers(record: Path, headers: Iterable[str]) -> None:
    if not record.exists() and (identities := {file: _identity_of(file) for file in headers}):
        write_json(record, identities)


def _identity_of(file: str) -> str:
    with suppress(OSError, ValueError):
        if Path(file).is_file():
            return file_identity(file)
    return ""


def _files_in(folder: Path, deep: bool = False) -> Iterator[tuple[str, int, int]]:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            with suppress(OSError):
                if entry.is_file():
                    yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
                elif deep and entry.name != "__pycache__" and not entry.is_symlink():
                    yield from _files_in(Path(entry), deep)
