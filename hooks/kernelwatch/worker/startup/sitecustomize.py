"""Python runs this as it starts in a measured environment, after the hooks of any editable install.

It ensures that the modules of the code being measured come from that code alone. A benchmark may time
imports, so the files of this folder import next to nothing.
"""

# ruff: noqa: PTH120
import os
import site
import sys
from importlib import import_module
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_settings = eval(os.environ.get("KERNELWATCH_STARTUP", "{}"), {"__builtins__": {}})  # the runner wrote it


class _RestrictedFinder:
    """Wraps an editable install's finder, so that it cannot supply another copy of the measured modules.

    It may still supply them where it points into the working tree that is being measured.
    """

    def __init__(self, finder: "Any") -> None:
        self._finder = finder

    def find_spec(self, name: str, *place: "Any") -> "Any":
        for measured in _settings["own"]:
            if f"{name}.".startswith(f"{measured}."):
                top = _settings.get("tree") and self._finder.find_spec(measured, None)
                if not (top and os.path.realpath(top.origin or "").startswith(_settings["tree"] + "/")):
                    return None
        return self._finder.find_spec(name, *place)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)


if _settings.get("own"):
    sys.meta_path[:] = [
        each if each in (BuiltinImporter, FrozenImporter, PathFinder) else _RestrictedFinder(each)
        for each in sys.meta_path
    ]
    for _name in _settings["own"]:  # a namespace package's .pth file may have imported it already
        sys.modules.pop(_name.partition(".")[0], None)
sys.modules.update(dict.fromkeys(_settings.get("absent", ())))
for _folder in _settings.get("sites", ()):
    site.addsitedir(_folder)
if "confined" in _settings:
    import_module("kernelwatch_confinement").Confinement(*_settings["confined"]).install()
if "fallback" in _settings:
    import_module("kernelwatch_last_finder").install(_settings["fallback"], _settings.get("measured", ()))
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]

_this = sys.modules.pop("sitecustomize", None)
try:  # noqa: SIM105
    import_module("sitecustomize")  # the environment's own, which this one hides
except ModuleNotFoundError:
    pass
if _this:
    sys.modules.setdefault("sitecustomize", _this)
