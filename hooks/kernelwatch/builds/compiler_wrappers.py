"""Leading a build's calls of its compilers through the cache of object files."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kernelwatch.builds import cached_compiler
from kernelwatch.builds.cached_compiler import HEADERS, MARK, ORDER, identity
from kernelwatch.system.files import replacing

_LARGEST_CACHE_BYTES = 2 * 10**9
_JOURNAL = "kernelwatch-compiled"
_COMPILER = re.compile(r"(.+-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+|icx|icpx)(-[\d.]+)?")
_NAMING_ONE = ("CC", "CXX", "PYTORCH_NVCC")
_LAUNCHERS = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA")]


def compilers_in(variables: Mapping[str, str]) -> dict[str, str]:
    """The identity of each that a build may call, by the word that calls it."""
    folders = [each for each in os.get_exec_path(variables) if MARK not in each]
    words = {"nvcc", *filter(None, (_program_of(variables, name) for name in _NAMING_ONE))}
    for folder in folders:
        with suppress(OSError):
            words.update(filter(_COMPILER.fullmatch, (each.name for each in Path(folder).iterdir())))
    found = {word: shutil.which(word, path=os.pathsep.join(folders)) for word in sorted(words)}
    return {word: identity(file) for word, file in found.items() if file}


def through_the_cache(variables: Mapping[str, str], cache_dir: Path, side: Path) -> dict[str, str]:
    """The variables of a build in the folder `side`."""
    compilers, cache_dir = compilers_in(variables), cache_dir.absolute()
    start = [sys.executable, "-I", "-S", cached_compiler.__file__]
    # A ccache in front knows a compiler by its file, so another compiler gets another stand-in.
    folder = cache_dir / MARK / hashlib.sha256(repr([start, compilers]).encode()).hexdigest()[:12]
    order = {"objects": cache_dir / "objects", "side": side.resolve(), "journal": side.absolute() / _JOURNAL}
    changed = {ORDER: json.dumps(order, default=str)}
    changed["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path(variables)])
    for word in compilers:
        if "/" not in word and word != "nvcc":  # builds find the CUDA toolkit beside the nvcc on the path
            _write_script(folder / "bin" / word, [*start, word])
    scripts = {name: (folder / "launch", "") for name in _LAUNCHERS if name not in variables}
    if "PYTORCH_NVCC" not in variables:
        scripts["PYTORCH_NVCC"] = folder / "nvcc", "--torch-nvcc"
    for name in _NAMING_ONE:
        if (word := _program_of(variables, name)) in compilers and word.startswith("/"):
            scripts[name] = folder / name / Path(word).name, word
    for name, (script, program) in scripts.items():
        if shlex.quote(str(script)) == str(script):  # the tools do not agree on quotes
            _write_script(script, [*start, *filter(None, [program])])
            changed[name] = variables.get(name, program).replace(program, str(script), 1)
    return {**variables, **changed}


def journal_of(side: Path) -> list[tuple[str, Path]]:
    """Each source of the side's build, after `compiled`, `reused` or `failed`."""
    lines = (side / _JOURNAL).read_text().splitlines() if (side / _JOURNAL).exists() else []
    return [(outcome, Path(source)) for outcome, source in map(json.loads, lines)]


def headers_from_outside(side: Path) -> set[str]:
    """Those that the side's build included and that last, other than the system's packages'."""
    listing = side / (_JOURNAL + HEADERS)
    lines = listing.read_text().splitlines() if listing.exists() else []
    headers = {Path(each) for line in lines for each in json.loads(line)}
    lasting = (str(each.resolve()) for each in headers if each.exists())
    return {
        each for each in lasting if not each.startswith((f"{side.resolve()}/", "/usr/include/", "/usr/lib/"))
    }


def trim(cache_dir: Path, largest_bytes: int = _LARGEST_CACHE_BYTES) -> None:
    """The objects that have gone unused for longest go first."""
    with suppress(FileNotFoundError):  # another comparison is trimming it
        entries = {entry: entry.stat() for entry in cache_dir.glob("objects/*/*")}
        for entry in sorted(entries, key=lambda each: -entries[each].st_mtime):
            largest_bytes -= entries[entry].st_size
            if largest_bytes < 0:
                entry.unlink()
                with suppress(OSError):  # it holds others
                    entry.parent.rmdir()


def _program_of(variables: Mapping[str, str], name: str) -> str:
    return variables.get(name, "").strip().partition(" ")[0]


def _write_script(path: Path, command: list[str]) -> None:
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            draft.chmod(0o755)
