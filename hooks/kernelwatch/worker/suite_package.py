"""Importing the benchmark folder as asv does: as a package, without putting its parent on the path."""

import pkgutil
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelwatch.model.cases import module_of


class SuitePackage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def modules(self, on_error: Callable[[str, BaseException], None] | None = None) -> Iterator[ModuleType]:
        """Given `on_error`, a module that does not import is reported to it and passed over."""
        names = [self.folder.name]
        for name in names:
            try:
                module = self._package() if name == self.folder.name else import_module(name)
            except (Exception, SystemExit) as error:
                if on_error is None:
                    raise
                on_error(name, error)
                continue
            yield module
            members = pkgutil.iter_modules(vars(module).get("__path__", []), f"{name}.")
            names += [member.name for member in members]

    def class_of(self, benchmark: str) -> Any:
        *module, name, _method = benchmark.split(".")
        return getattr(import_module(".".join([self._package().__name__, *module])), name)

    def preload(self, benchmark: str) -> None:
        """Import the module that a benchmark's name leads to, if it leads to one."""
        package = self._package().__name__
        if module := module_of(benchmark, self.folder):
            import_module(f"{package}.{module}")

    def _package(self) -> ModuleType:
        name = self.folder.name
        if name not in sys.modules:
            spec = spec_from_file_location(name, self.folder / "__init__.py")
            assert spec is not None and spec.loader is not None
            if finder := sys.modules.get("kernelwatch_last_finder"):
                finder.suite_packages.add(name)
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]
