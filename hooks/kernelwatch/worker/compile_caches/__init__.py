"""Making sure that no cache serves the code of another commit, or the tuning of another process.

asv's own runner imports this too, under Pythons that are too old for a worker.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from kernelwatch.system import cache_folders
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER, KEPT_FOLDER, POCL_FOLDER
from kernelwatch.worker.compile_caches import tuning
from kernelwatch.worker.import_hooks import AfterImport

STARTED = time.time()  # before any kernel's module was imported

_OUR_CLASSES = {
    "NUMBA_CACHE_LOCATOR_CLASSES": f"{__name__}.numba_cache.ContentLocator",
    "TRITON_CACHE_MANAGER": f"{__name__}.triton_cache:KeptKernels",
}
_ADAPTERS = {
    "torch._inductor.runtime.cache_dir_utils": ("inductor_cache", "guard_folder"),
    "torch._inductor.codecache": ("inductor_cache", "keep_libraries"),
    "jax._src.compilation_cache": ("jax_cache", "adapt"),
}
_LARGEST_POCL_BYTES, _DAY_SECONDS = 2**30, 86400


class _NumbaCudaWatch:
    """Sets numba-cuda's cache locators as it is imported, since it ignores Numba's variable for them."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "numba.cuda.dispatcher" and (locators := os.environ.get("NUMBA_CACHE_LOCATOR_CLASSES")):
            from pkgutil import resolve_name

            with suppress(ImportError, AttributeError):  # Numba's own CUDA target reads the variable
                classes = [resolve_name(each.strip()) for each in locators.split(",")]
                resolve_name("numba.cuda.core.caching:CacheImpl")._locator_classes = classes


def _adapt(adapter: str, function: str, module: Any) -> None:
    """Inductor and JAX have no variable that names a cache's class, so they are adapted on import."""
    getattr(import_module(f"{__name__}.{adapter}"), function)(module)


def watch_numba_cuda() -> None:
    sys.meta_path.insert(0, _NumbaCudaWatch())


def compile_into(scratch: Path) -> None:
    """Sets a worker's caches up in `scratch`, which its side has for the length of the command."""
    use_caches_of_a_commit(folder_of_the_commit(scratch / "compiled"))


def folder_of_the_commit(parent: Path) -> Path:
    """This commit's subfolder. Other commits' are removed: under `asv run`, one side serves each in turn."""
    folder = parent / os.environ.get("ASV_COMMIT", "working-tree")
    for earlier in set(parent.glob("*")) - {folder}:
        cache_folders.remove(earlier)
    return folder


def use_caches_of_a_commit(folder: Path) -> None:
    """Points the caches at `folder`, where no other process may be compiling. Each fork tunes afresh."""
    os.environ.update({**cache_folders.of_a_commit(folder), **_OUR_CLASSES})
    if lasting := os.environ.get(EXTENSIONS_FOLDER):
        os.environ["TORCH_EXTENSIONS_DIR"] = str(folder_of_the_commit(Path(lasting)))
    for lock in Path(os.environ["TORCH_EXTENSIONS_DIR"]).glob("*/lock"):
        cache_folders.remove(lock)  # a killed build's lock file, on which PyTorch would wait for ever
    if not _can_keep():  # as with a read-only home, where PoCL would not start
        os.environ.update(cache_folders.of_all_commands(folder))
    _trim_pocl_daily()
    tuning.isolate(folder)
    sys.meta_path.insert(0, AfterImport({name: partial(_adapt, *each) for name, each in _ADAPTERS.items()}))


def _can_keep() -> bool:
    with suppress(KeyError, OSError):
        (kept := Path(os.environ[KEPT_FOLDER])).mkdir(parents=True, exist_ok=True)
        return os.access(kept, os.W_OK)
    return False


def _trim_pocl_daily() -> None:
    """Trims PoCL's unbounded cache. Only daily, as it has too many files to count in each process."""
    with suppress(KeyError, OSError):
        folder, yesterday = Path(os.environ[KEPT_FOLDER], POCL_FOLDER), STARTED - _DAY_SECONDS
        stamp = folder.with_name(f"{POCL_FOLDER}-trimmed")
        if folder.exists() and not (stamp.exists() and stamp.stat().st_mtime > yesterday):
            stamp.touch()
            for stray in folder.glob("tempfile*"):  # each process leaves some
                if stray.stat().st_mtime < yesterday:
                    cache_folders.remove(stray)
            cache_folders.trim(folder, _LARGEST_POCL_BYTES)
