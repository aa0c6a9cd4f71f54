"""What the package holds, found by looking, so that the tests notice a new workload or source."""

import importlib
from pathlib import Path

import kernelzoo

PACKAGE = Path(kernelzoo.__file__).parent


def modules(pattern):
    """The names of the modules whose files match."""
    paths = (path.relative_to(PACKAGE.parent).with_suffix("") for path in sorted(PACKAGE.rglob(pattern)))
    return [".".join(path.parts).removesuffix(".__init__") for path in paths]


def workload_names():
    public = (name for name in modules("*.py") if "._" not in name)
    return [name for name in public if hasattr(importlib.import_module(name), "prepare")]


def c_sources():
    return sorted(path for suffix in ("cl", "cu", "h") for path in PACKAGE.rglob(f"*.{suffix}"))
