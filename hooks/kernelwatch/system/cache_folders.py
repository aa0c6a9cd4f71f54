"""Where compilers and tuners keep their work, for how long, and how much of it is kept.

asv's own runner imports this too, under Pythons that are too old for a worker.
"""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

# Environment variables that name the caches: persistent, per commit, per process, and of PyTorch extensions.
KEPT_FOLDER, COMMIT_FOLDER = "KERNELWATCH_CACHE_DIR", "KERNELWATCH_COMMIT_CACHE"
PROCESS_PREFIX, EXTENSIONS_FOLDER = "KERNELWATCH_PROCESS_CACHE", "KERNELWATCH_TORCH_EXTENSIONS"
MACHINE_CODE_FOLDER, NUMBA_FOLDER, POCL_FOLDER = "machine-code", "numba", "pocl"  # in the kept folder
# By runtime, the folders there that gain an entry when a kernel is compiled.
KEPT_KERNELS = {"cpu/numba": f"{NUMBA_FOLDER}/*/*", "opencl": f"{POCL_FOLDER}/??"}

# These compilers' cache keys leave out headers, functions in other files or constants. So one commit could
# be served another's code, unless each has its own folder.
_OF_A_COMMIT = {
    "NUMBA_CACHE_DIR": "numba",
    "CUPY_CACHE_DIR": "cupy",
    "CUDA_CACHE_PATH": "cuda",  # NVIDIA's driver, for OpenCL too
    "TORCH_EXTENSIONS_DIR": "extensions",
    "PYTORCH_KERNEL_CACHE_PATH": "jiterator",
    "MIOPEN_CUSTOM_CACHE_DIR": "miopen",
    "AMD_COMGR_CACHE_DIR": "comgr",
    "SYCL_CACHE_DIR": "sycl",
    "NEO_CACHE_DIR": "neo",  # Intel's driver
}
# These hold an autotuner's choices, which must not carry over from one process to the next.
_OF_A_PROCESS = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "PYTORCH_TUNABLEOP_FILENAME": "tunableop.csv",
    "MIOPEN_USER_DB_PATH": "miopen",
    "HELION_CACHE_DIR": "helion",
    "QUACK_CACHE_DIR": "quack",
}
_SWITCHES = {
    # These would pass a tuner's choices on through a server, or through a folder that cannot be chosen.
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_BUNDLED_AUTOTUNE_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_ENABLE_CACHING_MODULE": "0",
    "TORCH_DYNAMO_AUTOMATIC_DYNAMIC_REMOTE_PGO": "0",
    # worker/compile_caches/jax_cache.py caches some executables itself, however quickly they compiled.
    "JAX_ENABLE_COMPILATION_CACHE": "false",
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    "PYOPENCL_NO_CACHE": "1",  # its folder cannot be chosen, and drivers have caches of their own
}


def of_all_commands(cache_dir: Path) -> dict[str, str]:
    """Variables for the caches that all commands share, since their keys cover every input."""
    folders = {KEPT_FOLDER: "", "POCL_CACHE_DIR": POCL_FOLDER}
    return {name: str(cache_dir / folder) for name, folder in folders.items()}


def of_a_commit(folder: Path) -> dict[str, str]:
    """Variables for the processes of one commit in one command. The folder must serve no other."""
    folders = {COMMIT_FOLDER: "", **_OF_A_COMMIT}
    return {**_SWITCHES, **{name: str(folder / entry) for name, entry in folders.items()}}


def of_a_process(prefix: str) -> dict[str, str]:
    """Variables for one process. No other's paths may start with the prefix."""
    return {PROCESS_PREFIX: prefix, **{name: f"{prefix}-{entry}" for name, entry in _OF_A_PROCESS.items()}}


def of_installers(cache_dir: Path) -> dict[str, str]:
    """Variables for the tools that make environments and build commits."""
    folders = {"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "VIRTUALENV_OVERRIDE_APP_DATA": "virtualenv"}
    variables = {name: str(cache_dir / folder) for name, folder in folders.items()}
    return {**variables, "CONDA_REGISTER_ENVS": "false"}  # in a file of the home folder


def last_compilation(cache_dir: Path, extensions: str | None = None) -> list[int]:
    """The persistent compile caches' modification times, which change whenever a process adds code."""
    with suppress(OSError):  # another command may be removing some
        built = Path(extensions).glob("*/*/*.so") if extensions else ()
        return sorted(each.stat().st_mtime_ns for each in (*cache_dir.glob(MACHINE_CODE_FOLDER), *built))
    return []


def last_kept_kernel(cache_dir: Path, runtime: str) -> int:
    """When a kernel was last added to the runtime's lasting cache."""
    with suppress(OSError):  # another command may be removing some
        return max((each.stat().st_mtime_ns for each in cache_dir.glob(KEPT_KERNELS[runtime])), default=0)
    return 0


def trim(folder: Path, largest_bytes: int) -> None:
    """Removes the least recently modified entries of a folder, until the rest fit in `largest_bytes`."""
    with suppress(OSError):  # another process may be trimming it
        for entry in sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime):
            largest_bytes -= sum(each.stat().st_size for each in (entry, *entry.rglob("*")))
            if largest_bytes < 0:
                remove(entry)


def remove(entry: Path) -> None:
    with suppress(OSError):  # another process may be removing it
        (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
