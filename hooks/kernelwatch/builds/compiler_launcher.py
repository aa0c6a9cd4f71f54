"""Runs one call of a compiler, through ccache or sccache if there is one, and records it in a journal.

Every compiler wrapper starts this file as a script, so it imports only the standard library.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

LAUNCHER_SETTINGS = "COMPILING_FOR_KERNELWATCH"  # the variable that names the cache, the side and the journal
WRAPPERS_FOLDER = "kernelwatch-compilers"
CACHE_PROGRAMS = ("ccache", "sccache")  # in order of preference
TORCH_NVCC = "--torch-nvcc"  # in place of a program: the nvcc that PyTorch would choose

_SOURCE = re.compile(r"[^-].*\.(c|cc|cp|cpp|cxx|c\+\+|C|cu)")
_FEATURE_TEST = re.compile(r"CMakeScratch|CMakeTmp|CompilerId|meson-private|conftest\.")  # a build tool's own
_SHORT_FLAGS = {"--generate-dependencies-with-compile": "-MD", "--dependency-output": "-MF"}  # nvcc's
_PATH_OR_TEMPORARY_NAME = re.compile(r"/|tmpxft_")  # these differ from one build to the next
_NOT_A_C_COMPILER = re.compile(r"-.*|(.*/)?rustc")
_ASSEMBLER_INCLUDE = re.compile(rb'\.(incbin\b|include\s*\\")')  # of a file that no preprocessor sees


class Compilation(StrEnum):
    """What became of one source file."""

    REUSED = "reused"
    COMPILED = "compiled"
    COMPILED_WITHOUT_A_CACHE = "compiled without a cache"  # none is installed
    REUSED_OR_COMPILED = "reused or compiled"  # sccache does not say which, nor does ccache before 4.4
    FAILED = "failed"


def _is_nvcc(command: Sequence[str]) -> bool:
    return any("nvcc" in Path(word).name for word in command[:2])


def _split_off_outputs(command: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command without the flags for its object and its dependency file, and those with their values."""
    rest, outputs = [], {}
    words = (_SHORT_FLAGS.get(word, word) for word in command)
    for word in words:
        if word in ("-MD", "-MMD", "-MP"):
            outputs[word] = ""
        elif word == "-o" or word[:3] in ("-MF", "-MT", "-MQ"):
            outputs[word[:3]] = word[3:] or next(words, "")
        else:
            rest.append(word)
    return rest, outputs


def _query_dependencies(command: Sequence[str], outputs: dict[str, str]) -> tuple[bytes, str]:
    """The rule for make that names every input, or nothing if that fails; and the verbose output."""
    query = [word for word in command if word != "-c"]
    query += ["-M", "-v", "-Xcompiler", "-v"] if _is_nvcc(command) else ["-M", "-v"]
    if "-MQ" in outputs:
        query += ["-MQ", outputs["-MQ"]]
    else:
        query += ["-MT", outputs.get("-MT", outputs["-o"])]
    if "-MP" in outputs:
        query.append("-MP")
    answer = subprocess.run(query, capture_output=True, input=b"")
    return b"" if answer.returncode else answer.stdout, os.fsdecode(answer.stderr)


def _inputs_in(rule: bytes) -> list[str]:
    prerequisites = os.fsdecode(rule).replace("\\\n", " ").partition("\n")[0].partition(":")[2]
    escaped = re.findall(r"(?:\\[ #]|\S)+", prerequisites)
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in escaped]


def _extra_key(command: Sequence[str], inputs: Sequence[str], verbose_output: str, side: str) -> str | None:
    """What both caches leave out of their keys, or None if the source must not be cached.

    They go by the preprocessor's output and the other flags. That misses the code that nvcc compiles for
    the host alone, the flags that a user's script adds, and what `-march=native` means on this machine.
    """
    macros = [word for previous, word in pairwise(command) if previous == "-D" or word.startswith("-D")]
    settings = [word for word in verbose_output.split() if not _PATH_OR_TEMPORARY_NAME.search(word)]
    nvcc_variables = sorted(each for each in os.environ.items() if each[0].startswith("NVCC_"))
    key = hashlib.sha256(ascii([macros, settings, nvcc_variables]).encode())
    for file in map(Path, inputs):
        if not file.is_file() or _ASSEMBLER_INCLUDE.search(text := file.read_bytes()):
            return None
        # Cython names the side's folder in comments. In code, the preprocessor's output would still show it.
        key.update(hashlib.sha256(text.replace(os.fsencode(side), b"")).digest())
    return key.hexdigest()


def _compile_through(cache: str, command: Sequence[str], extra_key: str, side: str) -> Compilation | None:
    """None if that fails, whether the source is at fault or the cache."""
    with TemporaryDirectory(prefix="kernelwatch-") as folder:
        key_file, statistics, preprocessor = (Path(folder, name) for name in ("key", "statistics", "cpp"))
        key_file.write_text(extra_key)
        # Line markers would bring the side's and pip's temporary folders into ccache's key.
        preprocessor.write_text('exec "$@" -Xcompiler -P' if _is_nvcc(command) else 'exec "$@" -P')
        variables = {name: value for name, value in os.environ.items() if name != "CCACHE_DISABLE"}
        variables["CCACHE_EXTRAFILES"] = variables["SCCACHE_EXTRAFILES"] = str(key_file)
        variables |= {"CCACHE_STATSLOG": str(statistics), "CCACHE_PREFIX_CPP": f"/bin/sh {preprocessor}"}
        if Path.cwd().is_relative_to(side):  # ccache then makes paths relative, and so `__FILE__`
            variables["CCACHE_BASEDIR"] = side
        run = subprocess.run([cache, *command], env=variables, stderr=subprocess.PIPE)
        if run.returncode:
            return None
        sys.stderr.buffer.write(run.stderr)
        if not statistics.exists():
            return Compilation.REUSED_OR_COMPILED
        is_hit = b"preprocessed_cache_hit" in statistics.read_bytes().splitlines()
        return Compilation.REUSED if is_hit else Compilation.COMPILED


def _compile(command: Sequence[str], source: str, settings: dict[str, str]) -> int:
    rest, outputs = _split_off_outputs(command)
    output = outputs.setdefault("-o", f"{Path(source).stem}.o")
    rule, verbose_output = _query_dependencies(rest, outputs)
    inputs = _inputs_in(rule)
    cache, side = settings["cache"], settings["side"]
    outcome, exit_code = None, 0
    if cache and inputs and (extra_key := _extra_key(command, inputs, verbose_output, side)):
        outcome = _compile_through(cache, [*rest, "-o", output], extra_key, side)
    if outcome and outputs.keys() & {
        "-MD",
        "-MMD",
    }:  # a cached dependency file would name another side's files
        Path(outputs.get("-MF") or Path(output).with_suffix(".d")).write_bytes(rule)
    if not outcome:  # so an error is always the compiler's own, with the paths that the build gave
        exit_code = subprocess.run(command).returncode
        success = Compilation.COMPILED if settings["has_cache"] else Compilation.COMPILED_WITHOUT_A_CACHE
        outcome = Compilation.FAILED if exit_code else success
    paths = [str(Path(each).absolute()) for each in inputs]
    with Path(settings["journal"]).open("a") as journal:
        journal.write(json.dumps([outcome, str(Path(source).resolve()), paths]) + "\n")
    return exit_code


def _torch_nvcc() -> str:
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return f"{home}/bin/nvcc" if home else shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"


def _main(*words: str) -> int:
    # A user's script that calls the next compiler on the path must not come back here.
    os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if WRAPPERS_FOLDER not in each)
    settings = json.loads(os.environ.pop(LAUNCHER_SETTINGS, "null"))
    # In `ccache gcc ...` the build asks for a cache itself. It gets ours, and only once.
    while Path(words[0]).name in CACHE_PROGRAMS and words[1:] and not _NOT_A_C_COMPILER.fullmatch(words[1]):
        words = words[1:]
    program, *arguments = words
    if not (compiler := shutil.which(_torch_nvcc() if program == TORCH_NVCC else program)):
        print(f"{shlex.quote(program)}: command not found", file=sys.stderr)
        return 127
    sources = list(filter(_SOURCE.fullmatch, arguments))
    compiles_one_file = {"-c", "-dc"}.intersection(arguments) and len(sources) == 1
    if not settings or not compiles_one_file or _FEATURE_TEST.search(f"{Path.cwd()} {sources}"):
        os.execv(compiler, [compiler, *arguments])
    if WRAPPERS_FOLDER in compiler:  # CMake puts its launcher before the wrapper that it found on the path
        os.execve(compiler, [compiler, *arguments], os.environ | {LAUNCHER_SETTINGS: json.dumps(settings)})
    return _compile([compiler, *arguments], sources[0], settings)


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
