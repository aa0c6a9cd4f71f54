"""A small repository for each planted cause, with one kernel that computes `y` from `x`."""

import json
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from scripts.common import ROOT
from scripts.gate_figures.repositories import git


class Planted(NamedTuple):
    style: str  # a key of _STYLES
    source: str
    edit: tuple[str, str]  # a text in the project's files, and what takes its place
    reference: str  # for `y`
    size: str
    is_named_by: str  # a pattern that the first finding matches, as "kind: text"
    also_true: str = ""  # the other kinds of cause that it may name


_CLASS = """import numpy as np

from kernelwatch import Benchmark


class Kernel(Benchmark):
    params = (["{device}"], ["float32"], ["{size}"])
    version, tolerance, arrays = "1", 200, {arrays!r}
    probes = []  # some planted slowdowns, such as an early exit, are right only on these inputs

    def setup(self, device, dtype, size):
        super().setup(device, dtype, size)
        x = self.input("x", lambda rng: rng.uniform(0.5, 1, self.shape))
        self.launch = self.require("planted").prepare(self.device, x, self.output("y", self.shape))

    def time_forward(self, device, dtype, size):
        self.launch()
        self.sync()

    def reference(self, x):
        return {{"y": {reference}}}
"""
_SETUP = """from setuptools import Extension, setup

setup(name="planted", version="1", packages=["planted"], package_data={{"planted": ["*.c*"]}}, {more})
"""
_EXTENSION = """ext_modules=[Extension("planted._kernel", ["src/kernel.c"], libraries=["m", "gomp"],
    extra_compile_args=["-O3", "-g", "-march=native", "-fopenmp"])]"""
_COPY = (
    "python -c \"import shutil, site; shutil.copytree('planted', site.getsitepackages()[0] + '/planted')\""
)
_IN_PYTHON = """from planted.kernel import run


def prepare(device, x, y):
    return lambda: run(x, y)
"""
_IN_C = """import ctypes
from pathlib import Path


def prepare(device, x, y):
    run = ctypes.CDLL(str(next(Path(__file__).parent.glob("_kernel*.so")))).run
    arguments = [ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data), *map(ctypes.c_int, x.shape)]
    return lambda: run(*arguments)
"""
_ON_A_DEVICE = """from pathlib import Path


def prepare(device, x, y):
    program = device.build(Path(__file__).with_name("{file}").read_text())
    launch = device.launcher(program, "run", (x.size // 256,), (256,), (x, y))

    def run():
        launch()

    return run
"""
# Each one's device, its kernel's file, and the module that prepares the kernel.
_STYLES = {
    "numpy": ("cpu/numpy", "planted/kernel.py", _IN_PYTHON),
    "dependency": ("cpu/numpy", "planted/kernel.py", _IN_PYTHON),
    "numba": ("cpu/numba", "planted/kernel.py", _IN_PYTHON),
    "torch": ("cpu/torch", "planted/kernel.py", _IN_PYTHON),
    "c": ("cpu/c", "src/kernel.c", _IN_C),
    "opencl": ("opencl/kernel", "planted/kernel.cl", _ON_A_DEVICE.format(file="kernel.cl")),
    "cuda": ("cuda/kernel", "planted/kernel.cu", _ON_A_DEVICE.format(file="kernel.cu")),
    "cuda file": ("cpu/numpy", "src/kernel.cu", "def prepare(device, x, y):\n    return lambda: y.fill(1)\n"),
}
_HELPERS = {"1.0": "2 * x", "2.0": "2 * x + 0 * x.cumsum()"}  # the versions of a dependency


def make(folder: Path, planted: Planted) -> list[str]:
    """With the branches `main`, `planted` and `comment`. Returns the flags that choose its environment."""
    device, path, module = _STYLES[planted.style]
    arrays = "torch" if planted.style == "torch" else None
    more = {"c": _EXTENSION, "dependency": 'install_requires=["kernelwatch_helper==1.0"]'}.get(
        planted.style, ""
    )
    settings = {"requirements": ["numpy"], "cuda_architectures": ["sm_80"]}
    settings["cuda_sources"] = ["src/*.cu"] if planted.style == "cuda file" else []
    config = {"version": 1, "project": "planted", "repo": ".", "plugins": [".kernelwatch.asv_plugin"]}
    config |= {"environment_type": "virtualenv", "env_dir": ".asv/env", "branches": ["main"]}
    if planted.style not in ("c", "dependency"):
        config |= {"build_command": [], "install_command": [_COPY]}
    files = {
        "asv.conf.json": json.dumps(
            config | {"kernelwatch": settings if "cuda" in planted.style else {"requirements": ["numpy"]}}
        ),
        ".gitignore": ".asv\n__pycache__\n",
        "setup.py": _SETUP.format(more=more),
        "benchmarks/__init__.py": "",
        "benchmarks/kernel.py": _CLASS.format(device=device, arrays=arrays, **planted._asdict()),
        "planted/__init__.py": module,
        path: planted.source,
    }
    (edited,) = (name for name, text in files.items() if planted.edit[0] in text)
    branches = {
        "main": files,
        "planted": {edited: files[edited].replace(*planted.edit)},
        "comment": {path: files[path] + ("# A comment.\n" if path.endswith(".py") else "// A comment.\n")},
    }
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch=main")
    for branch, texts in branches.items():
        git(folder, "checkout", "-B", branch, *([] if branch == "main" else ["main"]))
        for name, text in texts.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        git(folder, "add", "--all")
        git(folder, "commit", "--message", "Tidy the kernel")
    if planted.style == "dependency":
        _make_wheels(folder / ".asv/wheels")
        return []
    return ["-E", f"existing:{ROOT / '.venv/libraries/bin/python' if arrays else sys.executable}"]


def _make_wheels(folder: Path) -> None:
    folder.mkdir(parents=True)
    for version, expression in _HELPERS.items():
        with zipfile.ZipFile(folder / f"kernelwatch_helper-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("kernelwatch_helper.py", f"def double(x):\n    return {expression}\n")
            details = f"kernelwatch_helper-{version}.dist-info"
            wheel.writestr(
                f"{details}/METADATA",
                f"Metadata-Version: 2.1\nName: kernelwatch_helper\nVersion: {version}\n",
            )
            wheel.writestr(
                f"{details}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{details}/RECORD", "kernelwatch_helper.py,,\n")
