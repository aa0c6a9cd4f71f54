"""Three packages with plain asv suites, as the files of a commit."""

import json

# By the size of the slowdown that the slowed commit plants.
VICTIMS = {0.1: "time_sines", 0.02: "time_exp"}

_NUMPY = {
    "exp": (70_000, "np.exp(np.sin(x[: int(SHARE * 60_000)]))"),
    "sort": (150_000, "np.sort(x)"),
    "temporaries": (200_000, "(x + 1) * (x - 1) + x * x"),
    "stencil": (400_000, "x[2:] - 2 * x[1:-1] + x[:-2]"),
    "cumsum": (300_000, "np.cumsum(x)"),
    "gather": (200_000, "x[(x * len(x)).astype(np.intp)]"),
}
_NUMBA = {
    "sines": (150_000, "for i in range(int(SHARE * 100_000)):\n        y[i] = np.sin(x[i])"),
    "triad": (1_000_000, "for i in range(len(x)):\n        y[i] = 3 * x[i] + y[i] / 2"),
    "smooth": (1_000_000, "for i in range(1, len(x) - 1):\n        y[i] = x[i - 1] + x[i] + x[i + 1]"),
    "scan": (400_000, "for i in range(1, len(x)):\n        y[i] = y[i - 1] + x[i]"),
    "histogram": (700_000, "for value in x:\n        y[int(256 * value)] += 1"),
    "roots": (500_000, "for i in range(len(x)):\n        y[i] = np.sqrt(x[i]) / (1 + x[i])"),
}
_PYPROJECT = """[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "plainkernels"
version = "1"

[tool.setuptools]
packages = ["plainkernels"]
"""
_BENCHMARK = """import numpy as np

from plainkernels.{name} import run


class Kernel:
    def setup(self):
        self.x, self.y = np.random.default_rng(0).random({size}), np.zeros({size})

    def time_{name}(self):
        run(self.x, self.y)
"""


_FUNCTION = """

def kernel{at}(x):
    result = np.sqrt(x + {at})
    return result
"""
_CLASS = """

class Kernel{at}:
    params = list(range(50_000, 150_000, 10_000))

    def setup(self, size):
        self.x = np.random.default_rng(0).random(size)

    def time_kernel(self, size):
        plainkernels.kernel{at}(self.x)
"""


def hundred(pins: dict[str, str], edit: str = "result") -> dict[str, str]:
    """Ten NumPy functions of one module, at ten sizes each. `edit` renames a variable in one of them."""
    functions = [_FUNCTION.format(at=at).replace("result", edit if at == 3 else "result") for at in range(10)]
    classes = "".join(_CLASS.format(at=at) for at in range(10))
    return _skeleton({"numpy": pins["numpy"]}) | {
        "plainkernels/__init__.py": "from plainkernels.kernels import *\n",
        "plainkernels/kernels.py": "import numpy as np\n" + "".join(functions),
        "benchmarks/kernels.py": f"import numpy as np\n\nimport plainkernels\n{classes}",
    }


def single(pins: dict[str, str], edit: str = "result") -> dict[str, str]:
    """One case of a pure-Python package."""
    return _skeleton({}) | {
        "plainkernels/__init__.py": f"def total():\n    {edit} = sum(range(10_000))\n    return {edit}\n",
        "benchmarks/total.py": "from plainkernels import total\n\n\ndef time_total():\n    total()\n",
    }


def twelve(pins: dict[str, str], edit: str = "", is_slowed: bool = False) -> dict[str, str]:
    """Six cases in NumPy and six in Numba, of about a millisecond. `edit` adds a variable to one kernel."""
    files = _skeleton(pins)
    for name, (size, body) in (_NUMPY | _NUMBA).items():
        more = sum(share for share, victim in VICTIMS.items() if is_slowed and victim == f"time_{name}")
        body = f"{edit} = 0\n    {body}" if edit and name == "sort" else body
        compiled = "import numba\n\n@numba.njit\n" if name in _NUMBA else ""
        source = f"import numpy as np\n\nSHARE = {1 + more}\n{compiled}def run(x, y):\n    {body}\n"
        files[f"plainkernels/{name}.py"] = source
        files[f"benchmarks/{name}.py"] = _BENCHMARK.format(name=name, size=size)
    return files


def _skeleton(pins: dict[str, str]) -> dict[str, str]:
    config = {
        "version": 1,
        "project": "plainkernels",
        "repo": ".",
        "branches": ["main"],
        "plugins": [".kernelwatch.asv_plugin"],
        "environment_type": "virtualenv",
        "matrix": {"req": {name: [pin] for name, pin in pins.items()}},
        **{f"{name}_dir": f".asv/{name}" for name in ("env", "results", "html")},
    }
    files = {"asv.conf.json": json.dumps(config), "pyproject.toml": _PYPROJECT, ".gitignore": ".asv\n"}
    return files | {"plainkernels/__init__.py": "", "benchmarks/__init__.py": ""}
