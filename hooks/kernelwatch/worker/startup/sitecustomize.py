"""Python runs this as it starts in a measured environment, after the hooks of any editable install.

It sees to it that the modules of the code being measured come from that code alone. A benchmark may time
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

_order = eval(os.environ.get("KERNELWATCH_STARTUP", "{}"), {"__builtins__": {}})  # the runner's own literal


class _Blinkered:
    """A finder that leaves the measured modules to the import path, unless it serves the working tree."""

    def __init__(self, finder: "Any") -> None:
        self._finder = finder

    def find_spec(self, name: str, *place: "Any") -> "Any":
        for own in _order["own"]:
            if f"{name}.".startswith(f"{own}."):
                top = _order.get("tree") and self._finder.find_spec(own, None)
                if not (top and os.path.realpath(top.origin or "").startswith(_order["tree"] + "/")):
                    return None
        return self._finder.find_spec(name, *place)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)


if _order.get("own"):
    sys.meta_path[:] = [
        each if each in (BuiltinImporter, FrozenImporter, PathFinder) else _Blinkered(each)
        for each in sys.meta_path
    ]
    for _name in _order["own"]:  # a namespace package's .pth file may have imported it already
        sys.modules.pop(_name.partition(".")[0], None)
sys.modules.update(dict.fromkeys(_order.get("absent", ())))
for _folder in _order.get("sites", ()):
    site.addsitedir(_folder)
if "confined" in _order:
    import_module("kernelwatch_confinement").Confinement(*_order["confined"]).install()
if "lent" in _order:
    import_module("kernelwatch_last_finder").install(_order["lent"], _order.get("measured", ()))
sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]

_this = sys.modules.pop("sitecustomize", None)
try:  # noqa: SIM105
    import_module("sitecustomize")  # the environment's own, which this one hides
except ModuleNotFoundError:
    pass
if _this:
    sys.modules.setdefault("sitecustomize", _this)
