"""Where compilers keep their work, and how much of it is kept."""

import shutil
from contextlib import suppress
from pathlib import Path

_COMPILERS = (
    "NUMBA_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "CUPY_CACHE_DIR",
    "CUDA_CACHE_PATH",  # NVIDIA's driver, for OpenCL too
)
COMMIT_FOLDER = "KERNELWATCH_COMMIT_CACHE"


def compiling_into(folder: Path) -> dict[str, str]:
    """Variables for the processes of one commit in one command. The folder must serve no other.

    These compilers' own keys leave out a header, a function in another file or a constant, and a constant
    may come from anywhere.
    """
    return {
        **{name: str(folder / name.partition("_")[0].lower()) for name in _COMPILERS},
        COMMIT_FOLDER: str(folder),
        "NUMBA_CACHE_LOCATOR_CLASSES": "kernelwatch.worker.compile_caches.numba_cache.ContentLocator",
    }


def trim(folder: Path, largest_bytes: int) -> None:
    """Removes the files or folders in it that were touched longest ago."""
    with suppress(OSError):  # another process may be trimming it
        for entry in sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime):
            largest_bytes -= sum(each.stat().st_size for each in (entry, *entry.rglob("*")))
            if largest_bytes < 0:
                (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
