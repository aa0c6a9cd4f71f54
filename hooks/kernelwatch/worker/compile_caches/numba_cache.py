"""Where Numba keeps compiled kernels.

Numba's own cache is invalidated only by the kernel's own file. Here kernels last for one commit in one
command, unless their package declares what they depend on.
"""

import fcntl
import inspect
import itertools
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numba.core.bytecode import FunctionIdentity
from numba.core.caching import IndexDataCacheFile, _CacheLocator

from kernelwatch.model.worker_options import Options
from kernelwatch.system.cache_folders import COMMIT_FOLDER, NUMBA_FOLDER, trim
from kernelwatch.worker.compile_caches.source_digest import digest_for

_LARGEST_BYTES = 2**30


class ContentLocator(_CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        self._py_file = source  # Numba reads it for its warnings
        self._line = inspect.unwrap(function).__code__.co_firstlineno
        module, self._stamp = str(function.__module__), 0
        if kept := _kept_folder(module.partition(".")[0], source):
            self._folder = kept / module
        else:  # by the path, since files that are loaded by hand may share a name
            self._folder = _passing_folder() / "numba" / self.get_suitable_cache_subpath(source)
            self._stamp = Path(source).stat().st_mtime_ns  # a program may write its kernels as it runs

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "ContentLocator | None":
        return cls(function, source) if Path(source).exists() else None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> int:
        return self._stamp

    def get_disambiguator(self) -> str:
        return str(self._line)


@cache
def _kept_folder(package: str, source: str) -> Path | None:
    cache_dir, names = Options.from_environment().cache_dir, getattr(sys.modules.get(package), "__dict__", {})
    if not (cache_dir and names.get("__independent_families__") and "__path__" in names):
        return None
    if digest := digest_for(Path(names["__path__"][0]).resolve(), Path(source).resolve()):
        with suppress(OSError):
            if not (folder := Path(cache_dir, NUMBA_FOLDER, digest)).exists():
                trim(folder.parent, _LARGEST_BYTES)
                folder.mkdir(parents=True, exist_ok=True)
            os.utime(folder)
            return folder
    return None


def _passing_folder() -> Path:
    return Path(os.environ.get(COMMIT_FOLDER) or _own_folder().name)


@cache
def _own_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="kernelwatch-")


def _number_functions_apart() -> None:
    """A symbol has its function's number. Two processes would give two closures one symbol, and one code."""
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


def _save_under_a_lock(file: Any, *entry: object, save: Any = IndexDataCacheFile.save) -> None:
    """Two processes that each add a signature would both take the first free name for its code."""
    with Path(file._cache_path, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        save(file, *entry)


# Several processes fill one cache, which Numba does not provide for.
IndexDataCacheFile.save = _save_under_a_lock
_number_functions_apart()
os.register_at_fork(after_in_child=_number_functions_apart)
