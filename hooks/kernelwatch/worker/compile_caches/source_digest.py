"""A digest of all that a kernel is compiled from, in a package which declares its families independent."""

import hashlib
import os
import re
import sys
from functools import cache
from pathlib import Path

from kernelwatch.worker.compile_caches import STARTED
from kernelwatch.worker.tracing import read_unseen

_IMPORT = re.compile(
    rb"^[ \t]*(?:from[ \t]+\S+[ \t]+import[ \t]*\([^)]*\)|(?:from|import)[ \t].*)", re.MULTILINE
)


def digest_for(package: Path, source: Path) -> str | None:
    """The digest, or None if the files may not be those imported: outside the package, or changed since."""
    if not source.is_relative_to(package):
        return None
    files = _family(package, source.relative_to(package).parts[0])
    if any(not path.exists() or path.stat().st_ctime > STARTED for path in files):
        return None
    contents = sorted((str(path.relative_to(package.parent)), digest) for path, digest in files.items())
    return hashlib.sha256(ascii([contents, _surroundings(package.name)]).encode()).hexdigest()[:24]


@cache
def _family(package: Path, family: str) -> dict[Path, bytes]:
    """Digests of the files in the family's sub-package, the top-level modules, and families they import."""
    others = {entry.name for entry in package.iterdir() if entry.is_dir()} - {"__pycache__"}
    files, wanted, digests = list(filter(Path.is_file, package.iterdir())), {family}, {}
    while files or others & wanted:
        for path in files:
            content = read_unseen(path)
            digests[path] = hashlib.sha256(content).digest()
            for line in _IMPORT.findall(content) if path.suffix == ".py" else ():
                wanted.update(word.decode() for word in re.findall(rb"\w+", line))
        files = [path for name in others & wanted for path in (package / name).rglob("*") if _is_source(path)]
        others -= wanted
    return digests


def _is_source(path: Path) -> bool:
    return path.is_file() and path.parent.name != "__pycache__"


@cache
def _surroundings(package: str) -> list[object]:
    """The versions of the other installed packages, and Numba's settings."""
    folders = (Path(each) for each in sys.path if each.endswith("-packages"))
    installed = {each.name for folder in folders for each in folder.glob("*-info")}
    settings = (name for name in os.environ if name.startswith("NUMBA_") and "CACHE" not in name)
    return [
        sys.version,
        sorted(name for name in installed if not name.startswith(f"{package}-")),
        sorted((name, os.environ[name]) for name in settings),
    ]
