"""A repository of 40 commits with five steps of 8%, and a creep of ten steps of 1%."""

import json
from importlib.metadata import version
from pathlib import Path

from scripts.gate_figures.repositories import commit, git

COMMITS = 40
STEP, CREEP_STEP = 1.08, 1.01
STEPS = {5: "sines", 11: "stencil", 15: "temporaries", 30: "sines", 37: "sort"}  # by position
CREEP, CREEPING = range(17, 27), "products"

# The size, one round of the work, and its result. A call repeats the round, so a change has a known size.
KERNELS = {
    "sines": ("2000", "np.sin(x, out=y)", "np.sin(x)"),
    "stencil": ("40000", "np.add(x[2:], x[:-2], out=y[1:-1]); y[0] = y[-1] = 0", "np.pad(x[2:] + x[:-2], 1)"),
    "temporaries": ("10000", "y[:] = (x + 1) * (x + 2) + x * x", "(x + 1) * (x + 2) + x * x"),
    "sort": ("4000", "y[:] = np.sort(x)", "np.sort(x)"),
    "products": ("4000", "np.cumprod(1 + x / 4000, out=y)", "np.cumprod(1 + x / 4000)"),
}
_ROUNDS = 100
_PYPROJECT = """[project]
name = "drifting"
version = "1"

[tool.setuptools]
packages = ["drifting"]
"""
_CLASS = """
class {title}(Benchmark):
    params = (["cpu/numpy"], ["float64"], ["{size}"])
    version = "1"
    tolerance = 100

    def setup(self, *params):
        super().setup(*params)
        self.kernel = self.require("drifting.{name}").run
        self.x = self.input("x", lambda rng: rng.random(self.shape))
        self.y = self.output("y", self.shape)

    def time_forward(self, *params):
        self.kernel(self.x, self.y)

    def reference(self, x):
        return {{"y": {result}}}
"""


def slowdown(name: str, position: int) -> float:
    steps = sum(at <= position and victim == name for at, victim in STEPS.items())
    return STEP**steps * CREEP_STEP ** sum(at <= position and name == CREEPING for at in CREEP)


def make(folder: Path) -> None:
    """Every commit edits a file that all the kernels import, so that each point gets the full test."""
    folder.mkdir(parents=True)
    git(folder, "init")
    for position in range(COMMITS):
        files = {f"drifting/{name}.py": _kernel(name, position) for name in KERNELS}
        commit(
            folder, "main", _fixed_files() | files | {"drifting/__init__.py": f"EDITS = {position}\n"}, "w"
        )


def _kernel(name: str, position: int) -> str:
    rounds = round(_ROUNDS * slowdown(name, position))
    return (
        f"import numpy as np\n\ndef run(x, y):\n    for _ in range({rounds}):\n        {KERNELS[name][1]}\n"
    )


def _fixed_files() -> dict[str, str]:
    config = {
        "version": 1,
        "project": "drifting",
        "repo": ".",
        "branches": ["main"],
        "plugins": [".kernelwatch.asv_plugin"],
        "environment_type": "virtualenv",
        "build_command": [
            "python -m pip wheel --no-deps --no-build-isolation -w {build_cache_dir} {build_dir}"
        ],
        "kernelwatch": {"paired_history": True, "requirements": [f"numpy=={version('numpy')}", "setuptools"]},
        **{f"{name}_dir": f".asv/{name}" for name in ("env", "results", "html")},
    }
    classes = (
        _CLASS.format(title=name.title(), name=name, size=size, result=result)
        for name, (size, _, result) in KERNELS.items()
    )
    return {
        "asv.conf.json": json.dumps(config),
        "pyproject.toml": _PYPROJECT,
        ".gitignore": ".asv\n__pycache__\n",
        "benchmarks/__init__.py": "",
        "benchmarks/suite.py": "import numpy as np\nfrom kernelwatch import Benchmark\n" + "".join(classes),
    }
