"""Recording which of a commit's functions run. No sample is taken while a trace is on."""

import cProfile
import gc
import linecache
import os
import re
import resource
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from kernelwatch.model.traces import Code, Trace
from kernelwatch.worker.profilers.call_counts import calls_in
from kernelwatch.worker.profilers.live_code import mappings

# The classes that wrap a JIT-compiled function. For each: the attribute that holds the function, and the one
# that is filled once it has been compiled or loaded from a cache.
_COMPILED = {
    ("numba.core.dispatcher", "_DispatcherBase"): ("py_func", "overloads"),
    ("numba.cuda.dispatcher", "CUDADispatcher"): ("py_func", "overloads"),
    ("numba.np.ufunc.ufuncbuilder", "UFuncDispatcher"): ("py_func", "overloads"),
    ("numba.core.ccallback", "CFunc"): ("_pyfunc", "_pyfunc"),
    ("triton.runtime.jit", "JITFunction"): ("fn", "hash"),
}

_STARTS_A_CHILD = {"subprocess.Popen", "os.posix_spawn", "os.spawn", "os.system", "os.fork", "os.forkpty"}
# Many libraries run one of these as they are imported, or as they compile. None of them runs Python.
_PLAIN_PROGRAM = re.compile(
    r"(.*/)?(uname|ldconfig|lscpu|getconf|file|git|nvidia-smi|ptxas|nvcc|gcc|g\+\+|cc|c\+\+|clang|ld|objdump)"
)

_opened_by_harness = Counter[str]()
_real_path = cache(os.path.realpath)


def read_unseen(path: Path) -> bytes:
    """Reads a commit's file for the harness, and counts the open so that it is not attributed to a case.

    Listing a folder of the installed package or the suite needs no such care.
    """
    with path.open("rb") as file:
        _opened_by_harness[_real_path(path.absolute())] += 1
        return file.read()


@contextmanager
def tracing(trace: Trace, folders: Sequence[str]) -> Iterator[None]:
    """Adds to `trace` the code in `folders` that the block runs or loads. Without any, it does nothing."""
    if not folders:
        yield
        return

    def note_a_thread(*_: object) -> None:
        trace.is_partial = True
        sys.setprofile(None)

    # cProfile's hook is written in C, and costs a tenth of one in Python.
    profile, faults = cProfile.Profile(subcalls=False, builtins=False), _faults_of_children()
    (programs := _started_programs()).clear()
    trace.is_partial |= threading.active_count() > 1
    threading.setprofile(note_a_thread)
    profile.enable()
    try:
        yield
    finally:
        was_displaced = sys.version_info < (3, 12) and sys.getprofile() is not profile  # type: ignore[comparison-overlap]
        profile.disable()
        threading.setprofile(None)
        # Children started by C code raise no audit event.
        had_children = _faults_of_children() != faults or _has_children()
        may_run_python = not all(map(_PLAIN_PROGRAM.fullmatch, programs)) if programs else had_children
        trace.is_partial |= was_displaced or may_run_python
        _collect(trace, folders, profile)


def _collect(trace: Trace, folders: Sequence[str], profile: cProfile.Profile) -> None:
    prefixes = tuple(f"{each}/" for each in folders)

    def traced_files(paths: Iterable[object]) -> set[str]:
        real = (_real_path(each) for each in paths if isinstance(each, str) and each.startswith("/"))
        return {each for each in real if each.startswith(prefixes)}

    def traced_code(objects: Iterable[Any]) -> set[Code]:
        codes = [each for each in objects if isinstance(each, CodeType)]
        files = traced_files({each.co_filename for each in codes})
        return {
            Code(file, each.co_firstlineno, each.co_name)
            for each in codes
            if (file := _real_path(each.co_filename)) in files
        }

    for code, calls in calls_in(profile).items():
        if traced_files([code.file]):
            trace.ran.add(real := code._replace(file=_real_path(code.file)))
            trace.weights[real] = trace.weights.get(real, 0.0) + calls.weight
    trace.compiled |= traced_code(getattr(each, "__code__", None) for each in _compiled_functions())
    trace.loaded |= traced_files(_file_of(module) for module in list(sys.modules.values()))
    trace.loaded |= traced_files(each.file for each in mappings())
    trace.read_as_source |= traced_files(list(linecache.cache))
    trace.is_partial |= _has_dynamo_run()
    trace.opened_by_harness += _opened_by_harness
    _opened_by_harness.clear()


def _file_of(module: object) -> object:
    """A module's `__file__`, read without ordinary attribute access, which would load a lazy module."""
    try:
        return object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None


def _compiled_functions() -> Iterator[object]:
    attributes: dict[type, tuple[str, str]] = {}
    for (module, name), names in _COMPILED.items():
        classes = [vars(sys.modules[module]).get(name)] if module in sys.modules else []
        for each in classes:
            if isinstance(each, type):
                attributes[each] = names
                classes += type.__subclasses__(each)
    for each in gc.get_referrers(*attributes) if attributes else ():
        if names_of := attributes.get(type(each)):
            function, result = names_of
            if getattr(each, result, True):
                yield getattr(each, function, None)


def _has_dynamo_run() -> bool:
    """Whether torch.compile has run. It reads functions' bytecode without running it, so they go untraced."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    return bool(dynamo and (dynamo.counters["frames"] or dynamo.counters["stats"]["unique_graphs"]))


@cache
def _started_programs() -> list[str]:
    programs: list[str] = []

    def note_a_child(event: str, details: tuple[object, ...]) -> None:
        if event in _STARTS_A_CHILD:
            programs.append(str(details[0]) if details else "")

    sys.addaudithook(note_a_child)
    return programs


def _faults_of_children() -> int:
    """The page faults of ended children. The count rises with every child, however that was started."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
