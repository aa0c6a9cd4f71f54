"""Adapting a library as it is imported. Like `compile_caches`, this runs in any Python that asv supports."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class AfterImport:
    """A finder for `sys.meta_path`, which passes each of these submodules to its function once it has run."""

    def __init__(self, adapters: Mapping[str, Callable[[Any], None]]) -> None:
        self._adapters = adapters

    def find_spec(self, name: str, path: Any = None, *_: object) -> ModuleSpec | None:
        if name not in self._adapters or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        loader.exec_module = partial(self._execute, loader.exec_module, self._adapters[name])
        return spec

    def _execute(self, execute: Any, adapt: Callable[[Any], None], module: Any) -> None:
        execute(module)
        adapt(module)
