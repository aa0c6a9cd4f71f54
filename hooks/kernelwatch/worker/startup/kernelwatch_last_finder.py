"""The last finder on `sys.meta_path`, which gets the imports that the measured environment cannot meet.

It supplies the harness's own dependencies, and notices a module that git tracks but the build left out.
"""

# ruff: noqa: PTH113, PTH118, PTH207
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IMPORT_SYSTEM = ("importlib", "_frozen_importlib", "kernelwatch_confinement", "kernelwatch.worker.results")
_DEEPEST_PACKAGE = 3  # in folders below the repository's root

# For each import of a module that the build left out: a message, and whether it was a submodule.
left_out: list[tuple[str, bool]] = []
suite_packages: set[str] = set()  # the worker adds the suite's name, since a suite may be installed too


def install(injected_dir: str, measured: "Any" = ()) -> None:
    """`injected_dir` holds the packages to supply. `measured` names the project's modules."""
    if not any(isinstance(each, _LastFinder) for each in sys.meta_path):  # Python may read a .pth file twice
        names = [*measured, os.environ.get("ASV_PROJECT", "").replace("-", "_")]
        sys.meta_path.append(last := _LastFinder(injected_dir, {name.partition(".")[0] for name in names}))
        sys.meta_path.insert(0, _WithdrawingFinder(last))


class _LastFinder:
    """Supplies injected packages to the harness and the suite, but not to the installed code."""

    def __init__(self, injected_dir: str, measured: "Any") -> None:
        self._injected_dir, self._measured = injected_dir, measured
        self.served: set[str] = set()
        self.withdrawn: dict[str, Any] = {}

    def find_spec(self, name: str, path: "Any" = None, target: object = None) -> ModuleSpec | None:
        if self.is_asked_by_installed_code():
            if path and self.is_measured(name):
                _note_if_left_out(name, path)
            return None
        if name in self.withdrawn:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if not path and (spec := PathFinder.find_spec(name, [self._injected_dir])):
            self.served.add(name)
            return spec
        if message := _note_if_left_out(name, path):
            raise ModuleNotFoundError(message, name=name)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Returns None for a default module, which `exec_module` then replaces in `sys.modules`."""

    def exec_module(self, module: "Any") -> None:
        sys.modules[module.__name__] = self.withdrawn.pop(module.__name__)

    def is_asked_by_installed_code(self) -> bool:
        frame: Any = sys._getframe(2)
        while frame and str(frame.f_globals.get("__name__")).startswith(_IMPORT_SYSTEM):
            frame = frame.f_back
        names = frame.f_globals if frame else {}
        top = str(names.get("__name__")).partition(".")[0]
        if top in ("kernelwatch", "asv_runner", *self.served):
            return False
        return top in self._measured or (
            "-packages/" in str(names.get("__file__")) and top not in suite_packages
        )

    def is_measured(self, name: str) -> bool:
        return name.partition(".")[0] in self._measured


class _WithdrawingFinder:
    """The first finder. It takes injected packages out of `sys.modules` before measured code is imported."""

    def __init__(self, last: _LastFinder) -> None:
        self._last = last

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        last = self._last
        if last.served and last.is_measured(name):
            for each in last.served & sys.modules.keys():
                last.withdrawn[each] = sys.modules.pop(each)


def _note_if_left_out(name: str, path: "Any") -> str | None:
    runs_benchmarks = "asv_runner" in sys.modules or "kernelwatch.worker" in sys.modules  # unlike a build
    if not runs_benchmarks or not (source := _tracked_source(name, path)):
        return None
    left_out.append((f"{name} is tracked but not installed: the build leaves out {source}", bool(path)))
    return left_out[-1][0]


def _tracked_source(name: str, path: "Any") -> str | None:
    """The module's file in the checkout from which the commit was built."""
    env_dir = os.environ.get("ASV_ENV_DIR")
    if not env_dir or (
        path and not any(each.startswith((env_dir, os.path.realpath(env_dir))) for each in path)
    ):
        return None
    checkout, place = os.path.join(env_dir, "project"), name.replace(".", "/")
    if not path:
        candidates = (f"{root}{place}{end}" for root in ("", "src/") for end in (".py", "/__init__.py"))
        return next((each for each in candidates if os.path.isfile(f"{checkout}/{each}")), None)
    from glob import iglob

    roots = ("*/" * depth for depth in range(_DEEPEST_PACKAGE + 1))
    patterns = (f"{root}{place}{end}" for root in roots for end in (".py", "/*.py"))
    return next((each for pattern in patterns for each in iglob(pattern, root_dir=checkout)), None)
