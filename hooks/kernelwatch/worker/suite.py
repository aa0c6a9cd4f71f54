"""Importing the benchmark folder as asv does: as a package, without putting its parent on the path."""

import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any


class Suite:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def modules(self) -> Iterator[ModuleType]:
        yield self._package()
        for found in pkgutil.walk_packages([str(self.folder)], f"{self.folder.name}."):
            yield import_module(found.name)

    def class_of(self, benchmark: str) -> Any:
        *module, name, _method = benchmark.split(".")
        return getattr(import_module(".".join([self._package().__name__, *module])), name)

    def _package(self) -> ModuleType:
        name = self.folder.name
        if name not in sys.modules:
            spec = spec_from_file_location(name, self.folder / "__init__.py")
            assert spec is not None and spec.loader is not None
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]
