"""Which array library a package is written for."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kernelwatch.system.git import git

_LIBRARY_OF = {"torch": "torch", "triton": "torch", "jax": "jax", "flax": "jax"}
_NAMES = "|".join(_LIBRARY_OF)
_IMPORT = rf"^[[:space:]]*((import|from)[[:space:]]+({_NAMES})([ .,;]|[[:space:]]*$)|#include <torch/)"
_REQUIREMENT = re.compile(rf"""(?:^|["'])\s*({_NAMES})(?![\w.-])""", re.IGNORECASE | re.MULTILINE)
_REQUIRED = re.compile(
    r"^(?:dependencies|\s*install_requires)\s*=\s*\[(.*?)\]\s*,?\s*$", re.DOTALL | re.MULTILINE
)
# These folders are ignored, since they often import another library to compare the package with.
_BESIDE_THE_PACKAGE = ("test*", "bench*", "example*", "doc*", "script*")


def library_used_in(folder: Path) -> str:
    """`torch` or `jax`, whichever the package imports more often, or else requires; otherwise `numpy`."""
    left_out = [f":(exclude,glob)**/{name}/**" for name in _BESIDE_THE_PACKAGE]
    sources = ["*.py", "*.cpp", "*.cu", *left_out, ":(exclude,glob)**/test_*.py"]
    lines = git(folder, "grep", "--no-color", "--untracked", "-IhoE", _IMPORT, "--", *sources, check=False)
    names = re.findall(_NAMES, lines) or _required_libraries(folder)
    counts = Counter(_LIBRARY_OF[name] for name in names)
    return max(counts, key=counts.__getitem__, default="numpy")


def _required_libraries(folder: Path) -> Iterator[str]:
    for file in (folder / "pyproject.toml", folder / "setup.py"):
        if file.exists() and (required := _REQUIRED.search(file.read_text(errors="replace"))):
            yield from map(str.lower, _REQUIREMENT.findall(required[1]))
