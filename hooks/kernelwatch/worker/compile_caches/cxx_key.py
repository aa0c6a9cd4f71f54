"""All that the output of a C++ compiler's command depends on, found without compiling anything."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_CHOOSES_THE_TARGET = re.compile(r"-(march|mcpu|mtune|stdlib|-sysroot|-target|-gcc-toolchain)=.*")
_INCLUDE_FOLDER = re.compile(r"(?:-I|-isystem|-iquote|-idirafter)?(/.*)")
_INCLUDE = re.compile(rb'#\s*include\s*(?:"([^"\n]+)"|<(/[^>\n]+)>)')
_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp")


def key_of(command: Sequence[str], output: Path, own_folder: str) -> list[object] | None:
    """The command's cache key, or None if unknown. Sources and objects count by content, not by name."""
    compiler, *words = (word for word in command if word != str(output))
    if not (answer := _ask_compiler(compiler, *filter(_CHOOSES_THE_TARGET.fullmatch, words))):
        return None
    key: list[object] = [*answer, output.suffix]
    for word in words:
        if word.startswith("/") and Path(word).is_file():
            key.append(list(_contents(Path(word), own_folder, set())))
        elif word.startswith("-L"):
            key.append([word, listing_of(word[2:], is_deep=False)])
        elif folder := _INCLUDE_FOLDER.fullmatch(word):
            key.append([word, listing_of(folder[1])])
        else:
            key.append(word)
    return key


@lru_cache
def _ask_compiler(compiler: str, *flags: str) -> list[object] | None:
    """The compiler's version, what `-march=native` means here, and digests of its default include folders."""
    question = [compiler, *flags, "-E", "-v", "-x", "c++", os.devnull]
    answer = subprocess.run(question, capture_output=True, cwd="/", env={**os.environ, "LC_ALL": "C"})
    log = os.fsdecode(answer.stderr)
    if answer.returncode or not (listed := re.search(r"starts here:\n(.*)End of search list", log, re.S)):
        return None
    programs = [_identity_of(shutil.which(name) or name) for name in (compiler, "as", "ld")]
    return [log, programs, *map(listing_of, re.findall(r"^ (/.+)", listed[1], re.M))]


def _contents(file: Path, own_folder: str, seen: set[Path]) -> Iterator[str]:
    """Digests of the file, and of the headers that it includes by a relative or absolute path."""
    seen.add(file)
    content = file.read_bytes()
    for quoted, angled in _INCLUDE.findall(content) if file.suffix in _SOURCES else ():
        header = (file.parent / os.fsdecode(quoted or angled)).resolve()
        if header not in seen and header.is_file():
            yield from _contents(header, own_folder, seen)
    if file.suffix in _SOURCES:  # any other mention of the folder ends up in the output
        content = _INCLUDE.sub(lambda match: match[0].replace(os.fsencode(own_folder), b""), content)
    name = file.suffix if file.suffix in (*_SOURCES, ".o") else str(file)  # a library is loaded by its path
    yield name + hashlib.sha256(content).hexdigest()


@lru_cache(maxsize=None)  # noqa: UP033
def listing_of(folder: str, is_deep: bool = True) -> str:
    """A digest of the names, sizes and times of a folder's files. Reading them all would take seconds."""
    digest, seen = hashlib.sha256(), set()
    for root, folders, files in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(root)) not in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_deep and is_new and name[0] != ".")
        digest.update(ascii([_identity_of(f"{root}/{name}") for name in sorted(files)]).encode())
    return digest.hexdigest()


def _identity_of(file: str) -> tuple[object, ...]:
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116 (there are thousands)
        return file, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return (file,)
