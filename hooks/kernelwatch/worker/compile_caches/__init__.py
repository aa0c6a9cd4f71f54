"""Making sure that no compiler's cache serves the code of another commit."""

import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from kernelwatch.model.cache_folders import compiling_into

STARTED = time.time()  # before any kernel's module was imported


class _NumbaCudaWatch:
    """numba-cuda ignores the variable that names Numba's cache locators, so it is told as it is imported."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "numba.cuda.dispatcher" and (locators := os.environ.get("NUMBA_CACHE_LOCATOR_CLASSES")):
            with suppress(ImportError, AttributeError):  # Numba's own CUDA target reads the variable
                classes = [resolve_name(each.strip()) for each in locators.split(",")]
                resolve_name("numba.cuda.core.caching:CacheImpl")._locator_classes = classes


def watch_numba_cuda() -> None:
    sys.meta_path.insert(0, _NumbaCudaWatch())


def compile_into(scratch: Path) -> None:
    """From here on, this process and its children share compiled code with this side's workers alone."""
    os.environ.update(compiling_into(folder_of_the_commit(scratch / "compiled")))


def folder_of_the_commit(parent: Path) -> Path:
    """Under `asv run`, one side serves each commit in turn."""
    folder = parent / os.environ.get("ASV_COMMIT", "working-tree")
    for earlier in set(parent.glob("*")) - {folder}:
        shutil.rmtree(earlier, ignore_errors=True)
    return folder
