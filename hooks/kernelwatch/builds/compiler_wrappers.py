"""Routing a build's compiler calls through `compiler_launcher`, and reading the journal that it writes."""

import hashlib
import json
import os
import re
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelwatch.builds import compiler_launcher
from kernelwatch.builds.compiler_caches import COMPILER_CACHE_HINT, compiler_cache, installed_compiler_cache
from kernelwatch.builds.compiler_launcher import (
    CACHE_PROGRAMS,
    LAUNCHER_SETTINGS,
    TORCH_NVCC,
    WRAPPERS_FOLDER,
    Compilation,
)
from kernelwatch.system.files import file_identity, replacing

_JOURNAL = "kernelwatch-compilations"
_COMPILER = re.compile(r"(.+-)?(gcc|g\+\+|cc|c\+\+|clang|clang\+\+|icx|icpx)(-[\d.]+)?")
_COMPILER_VARIABLES = ("CC", "CXX", "PYTORCH_NVCC")
_LAUNCHER_VARIABLES = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA")]
_MOST_NAMED = 3


def compilers_in(variables: Mapping[str, str]) -> dict[str, str]:
    """The identity of each compiler or compiler cache that a build may call, by the word that calls it."""
    folders = [each for each in os.get_exec_path(variables) if WRAPPERS_FOLDER not in each]
    named = (_program_in(variables, name) for name in _COMPILER_VARIABLES)
    words = {"nvcc", *CACHE_PROGRAMS, *filter(None, named)}
    for folder in folders:
        with suppress(OSError):
            words.update(filter(_COMPILER.fullmatch, (each.name for each in Path(folder).iterdir())))
    files = {word: shutil.which(word, path=os.pathsep.join(folders)) for word in sorted(words)}
    return {word: file_identity(file) for word, file in files.items() if file}


@contextmanager
def wrapped_compilers(variables: Mapping[str, str], cache_dir: Path, side: Path) -> Iterator[dict[str, str]]:
    """The variables for one command of a build in the folder `side`, which must run within the block."""
    with compiler_cache(variables, cache_dir.absolute()) as (cache, build_variables):
        settings = {"cache": cache, "has_cache": installed_compiler_cache(variables)}
        settings |= {"side": str(side.resolve()), "journal": str(side.absolute() / _JOURNAL)}
        wrappers = _write_wrappers(variables, cache_dir.absolute())
        yield build_variables | wrappers | {LAUNCHER_SETTINGS: json.dumps(settings)}


def compilation_notes(role: str, side: Path, checkout: Path, is_new: bool) -> list[str]:
    """The report's notes on a build. `is_new` means that this command built it, rather than reused it."""
    journal, checkout, notes = _read_journal(side), checkout.resolve(), []
    counts = Counter(outcome for outcome, _, _ in journal)
    compiled = counts[Compilation.COMPILED] + counts[Compilation.COMPILED_WITHOUT_A_CACHE]
    total = compiled + counts[Compilation.REUSED]
    if is_new and total and not counts[Compilation.REUSED_OR_COMPILED]:
        notes.append(f"The build of {role} compiled {compiled} of {total} source files.")
    # A setup.py may go on without an extension, and the package then falls back on slower code.
    last_outcomes = {Path(source): outcome for outcome, source, _ in journal}
    if failed := [
        str(source.relative_to(checkout))
        for source, outcome in last_outcomes.items()
        if outcome == Compilation.FAILED and source.is_relative_to(checkout) and source.exists()
    ]:
        notes.append(
            f"The build of {role} went on although {', '.join(failed[:_MOST_NAMED])} did not compile."
        )
    # Base is built first, so only head's build would have had cache hits.
    if is_new and role == "head" and counts[Compilation.COMPILED_WITHOUT_A_CACHE]:
        notes.append(COMPILER_CACHE_HINT)
    return notes


def headers_from_outside(side: Path) -> set[str]:
    """The files outside the side that its build compiled or included, but for temporary and system ones."""
    inputs = {Path(each) for _, _, paths in _read_journal(side) for each in paths}
    lasting = (str(each.resolve()) for each in inputs if each.exists())
    return {
        each for each in lasting if not each.startswith((f"{side.resolve()}/", "/usr/include/", "/usr/lib/"))
    }


def _read_journal(side: Path) -> list[tuple[Compilation, str, list[str]]]:
    """Each compilation's outcome, source and inputs."""
    lines = (side / _JOURNAL).read_text().splitlines() if (side / _JOURNAL).exists() else []
    return [(Compilation(outcome), source, inputs) for outcome, source, inputs in map(json.loads, lines)]


def _write_wrappers(variables: Mapping[str, str], cache_dir: Path) -> dict[str, str]:
    """Writes the wrapper scripts, and returns the variables that make a build call them."""
    compilers = compilers_in(variables)
    launcher = [sys.executable, "-I", "-S", compiler_launcher.__file__]
    named = {name: _program_in(variables, name) for name in _COMPILER_VARIABLES}
    digest = hashlib.sha256(repr([launcher, list(compilers), named]).encode()).hexdigest()[:12]
    folder = cache_dir / WRAPPERS_FOLDER / digest
    changed = {"PATH": os.pathsep.join([str(folder / "bin"), *os.get_exec_path(variables)])}
    for word in compilers:
        # nvcc gets none, since builds find the CUDA toolkit beside the nvcc on the path.
        if "/" not in word and word != "nvcc":
            _write_script(folder / "bin" / word, [*launcher, word])
    scripts = {
        name: (folder / "launch", "")
        for name in _LAUNCHER_VARIABLES
        if name not in variables or Path(variables[name]).name in CACHE_PROGRAMS
    }
    if "PYTORCH_NVCC" not in variables:
        scripts["PYTORCH_NVCC"] = folder / "nvcc", TORCH_NVCC
    for name, word in named.items():
        if word in compilers and word.startswith("/"):
            scripts[name] = folder / name / Path(word).name, word
    for name, (script, program) in scripts.items():
        if shlex.quote(str(script)) == str(script):  # build tools do not agree on how to read quotes
            _write_script(script, [*launcher, *filter(None, [program])])
            changed[name] = (
                variables[name].replace(program, str(script), 1) if named.get(name) else str(script)
            )
    return changed


def _program_in(variables: Mapping[str, str], name: str) -> str:
    return variables.get(name, "").strip().partition(" ")[0]


def _write_script(path: Path, command: list[str]) -> None:
    if not path.exists():
        with replacing(path) as draft:
            draft.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            draft.chmod(0o755)
