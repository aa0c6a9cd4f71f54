"""Where workers run, and the variables that make their timings repeatable."""

import ast
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import kernelwatch
from kernelwatch.measuring.hardware.processor import usable_cores
from kernelwatch.measuring.path_injection import harness_import_path
from kernelwatch.model.cases import INTERPRETER_RUNTIME, PLAIN_RUNTIME
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.worker_options import Options
from kernelwatch.system.cache_folders import of_all_commands

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POCL_MAX_PTHREAD_COUNT",  # PoCL 3
    "POCL_CPU_MAX_CU_COUNT",  # PoCL 4 and later
    "DPCPP_CPU_NUM_CUS",  # Intel's CPU runtime
    "PJRT_NPROC",  # JAX
)
_FIXED = {
    # glibc adapts these to what was freed earlier, so a case's page faults would depend on the cases
    # before it. These are the values of a process that has run for a while.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
    # Merely installing TBB would otherwise change Numba's threading layer, and its times.
    "NUMBA_THREADING_LAYER_PRIORITY": "omp workqueue tbb",
}
_NUMBA_CACHE = {"NUMBA_CACHE_LOCATOR_CLASSES": "kernelwatch.worker.compile_caches.numba_cache.ContentLocator"}


OLDEST_PYTHON = (3, 10)
_PROBE = """import json, os, sys, sysconfig
added = [each for each in sys.path if os.path.isdir(each) and each != sysconfig.get_path("stdlib")]
added = [each for each in added if not each.endswith("lib-dynload")]
facts = [sys.version_info[:2], sys.prefix, sysconfig.get_path("purelib"), added, sys.version.split()[0]]
print("\\n" + json.dumps(facts))"""
_STARTUP = Path(kernelwatch.__file__).with_name("worker") / "startup"
_STARTUP_SETTINGS = "KERNELWATCH_STARTUP"


@dataclass(frozen=True)
class Interpreter:
    """A Python, and the environment variables with which its workers start."""

    python: str
    variables: Mapping[str, str]
    overrides: Mapping[str, str] = field(default_factory=dict)  # from asv's matrix; they define a series
    prefix: str = sys.prefix  # of the environment that holds the dependencies

    @classmethod
    def current(cls, source_dir: Path | None) -> "Interpreter":
        return cls(sys.executable, os.environ).importing_from(source_dir)

    @classmethod
    def existing(cls, python: str, cache_dir: Path, **startup: object) -> "Interpreter":
        """A user's own environment. It needs no kernelwatch, and nothing is written to it."""
        environment = probe(python)
        ahead, behind = harness_import_path(cache_dir, environment.version)
        variables = {**os.environ, **bytecode_for(python, cache_dir)}
        variables["PATH"] = os.pathsep.join([str(Path(python).parent), *os.get_exec_path()])
        variables.pop(_STARTUP_SETTINGS, None)
        settings = {"fallback": str(behind), "measured": startup.get("own", []), **startup}
        return (
            cls(python, variables, prefix=environment.prefix).importing_from(ahead).starting_with(**settings)
        )

    def starting_with(self, **settings: object) -> "Interpreter":
        """A copy with further settings for worker/startup/sitecustomize.py, which Python runs at startup."""
        settings = ast.literal_eval(self.variables.get(_STARTUP_SETTINGS, "{}")) | settings
        return replace(self, variables={**self.variables, _STARTUP_SETTINGS: ascii(settings)}).importing_from(
            _STARTUP
        )

    def importing_from(self, *first: Path | None) -> "Interpreter":
        """A copy with these folders on PYTHONPATH, ahead of any installed package."""
        folders = [*first, *self.variables.get("PYTHONPATH", "").split(os.pathsep)]
        path = os.pathsep.join(dict.fromkeys(str(Path(folder).resolve()) for folder in folders if folder))
        return replace(self, variables={**self.variables, "PYTHONPATH": path})

    def variables_for(self, runtime: str, options: Options) -> dict[str, str]:
        variables = {**self.variables, **_NUMBA_CACHE, **options.as_environment()}
        if options.cache_dir:
            variables |= of_all_commands(Path(options.cache_dir))
        if runtime != PLAIN_RUNTIME:  # plain benchmarks keep the user's threads and allocator, as under asv
            variables |= dict.fromkeys(_THREAD_COUNTS, str(options.threads)) | _FIXED
            # PoCL's threads sleep between kernels, and often wake on one core. This pins thread i to core i.
            variables["POCL_AFFINITY"] = str(int(usable_cores() == set(range(options.threads))))
        if runtime == INTERPRETER_RUNTIME:
            variables.setdefault("TRITON_INTERPRET", "1")
        if runtime == "cuda/jax":  # JAX would take 75% of the GPU's memory, and starve the other side
            variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if runtime == "sycl":  # numba-dpex finds Intel's libraries only along a path that is set beforehand
            folders = [str(Path(self.prefix, "lib")), variables.get("LD_LIBRARY_PATH")]
            variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
        return variables | dict(self.overrides)


class PythonFacts(NamedTuple):
    version: list[int]
    prefix: str
    packages: str
    path: list[str]  # `sys.path` without the standard library
    release: str  # such as 3.12.1


@cache
def probe(python: str) -> PythonFacts:
    try:
        finished = subprocess.run([python, "-B", "-c", _PROBE], input=b"", capture_output=True, check=True)
        return PythonFacts(*json.loads(finished.stdout.splitlines()[-1]))
    except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
        raise BadInputError(f"{python} is no Python that runs; name an environment's bin/python") from None


def bytecode_for(python: str, cache_dir: Path) -> dict[str, str]:
    """The variables under which Python writes no bytecode to a user's own environment."""
    packages = [each.parent for each in Path(probe(python).packages).glob("*/__init__.py")]
    if 2 * sum((each / "__pycache__").exists() for each in packages) < len(packages):  # as under uv
        return {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(cache_dir / "bytecode")}
    return {"PYTHONDONTWRITEBYTECODE": "1"}


def require_python(version: Sequence[int], where: str) -> None:
    if tuple(version) < OLDEST_PYTHON:
        actual, oldest = (".".join(map(str, each)) for each in (version, OLDEST_PYTHON))
        raise BadInputError(f"{where} has Python {actual}; kernelwatch needs {oldest} or later to measure in")
