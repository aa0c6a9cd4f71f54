"""Where Numba keeps compiled kernels.

Its own cache goes by one file's date: it misses an edit to a function in another file, and forgets
everything when a commit is installed again. This one goes by content.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.caching import _CacheLocator

from kernelwatch.model.options import Options
from kernelwatch.worker.compile_caches.source_digest import digest_for


class ContentLocator(_CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], source: str) -> None:
        self._py_file = source  # Numba reads it for its warnings
        self._line = inspect.unwrap(function).__code__.co_firstlineno
        self._digest = digest_for(Path(source).resolve())
        cache_dir = Options.from_environment().cache_dir or "."
        self._folder = Path(cache_dir, "numba", self._digest, function.__module__)

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "ContentLocator | None":
        return cls(function, source) if Path(source).exists() else None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)
