"""The files of a project that holds each change's kernel and timing class in modules of their own."""

import json
from collections.abc import Sequence

from scripts.wrong_kernels.changes import DIMENSIONS, FRAMEWORKS, Change, SideName, side_of

PACKAGE = "corpus"
_TORCH = "import torch\nimport torch.nn.functional as F\n"
_IMPORTS = {
    "numpy": "import numpy as np\n",
    "numba": "import numba\nimport numpy as np\n",
    "c": "import numpy as np\n\nfrom .native import c_function\n\nkernel = c_function(__file__)\n",
    "opencl": "from .native import opencl_launcher\n\nlauncher = opencl_launcher(__file__)\n",
    "kernelzoo": "",
    "torch": _TORCH,
    "triton": "import torch\nimport triton\nimport triton.language as tl\n",
    "jax": "import jax\nimport jax.numpy as jnp\n",
}
_NATIVE = """import ctypes
from pathlib import Path

import numpy as np


def c_function(module_file):
    function = ctypes.CDLL(module_file.removesuffix(".py") + "_native.so").run

    def call(*args):
        function(*(ctypes.c_long(a) if isinstance(a, int) else ctypes.c_void_p(a.ctypes.data) for a in args))

    return call


def opencl_launcher(module_file):
    def launcher(device, groups, group_size, *args):
        program = device.build(Path(module_file).with_suffix(".cl").read_text())
        args = [np.int32(a) if isinstance(a, int) else a for a in args]
        return device.launcher(program, "run", groups, group_size, args)

    return launcher
"""
_INSTALL = f"""import shutil
import site
import subprocess
import sys
from pathlib import Path

package = Path(sys.argv[1]) if sys.argv[1:] else Path(site.getsitepackages()[0], "{PACKAGE}")
shutil.copytree("{PACKAGE}", package)
for source in package.glob("*.c"):
    flags = ["-O2", "-ffp-contract=off", "-shared", "-fPIC", "-o", package / (source.stem + "_native.so")]
    subprocess.run(["cc", *flags, source, "-lm"], check=True)
"""
_CONFIG = {
    "version": 1,
    "project": PACKAGE,
    "repo": ".",
    "branches": ["main"],
    "plugins": [".kernelwatch.asv_plugin"],
    "environment_type": "virtualenv",
    "env_dir": ".asv/env",
    "build_command": [],
    "install_command": ["python install.py"],
}


def project_files(changes: Sequence[Change], side: SideName) -> dict[str, str]:
    files = {
        "asv.conf.json": json.dumps(_CONFIG),
        ".gitignore": ".asv\n__pycache__\n",
        "install.py": _INSTALL,
        "benchmarks/__init__.py": "",
        f"{PACKAGE}/__init__.py": "",
        f"{PACKAGE}/native.py": _NATIVE,
    }
    for change in changes:
        stem = f"{PACKAGE}/{change.name}"
        files[f"benchmarks/{change.name}.py"] = timing_class(change)
        files[f"{stem}.py"] = f"{_IMPORTS[change.library]}\n{side_of(change.python, side)}"
        if change.library == "c":
            files[f"{stem}.c"] = f"#include <math.h>\n#include <stdint.h>\n{side_of(change.native, side)}"
        elif change.library == "opencl":
            files[f"{stem}.cl"] = side_of(change.native, side)
    return files


def timing_class(change: Change) -> str:
    framework = FRAMEWORKS.get(change.library)
    device = "opencl/kernel" if change.library == "opencl" else f"cpu/{change.library}"
    members = {
        "params": ([device], [change.dtype], [change.size]),
        "workload": change.name,
        "version": "1",
        "arrays": framework,
        "gradients": change.gradients,
        "tolerance": change.tolerance,
    }
    setup = [
        "super().setup(device, dtype, size)",
        f"{', '.join(DIMENSIONS[len(change.size.split('x'))])}, = self.shape",
        f'self.kernel = self.require("{PACKAGE}.{change.name}")',
    ]
    for name, draw in change.inputs.items():
        setup.append(
            f'self.{name} = self.{"inout" if name == "y" else "input"}("{name}", lambda rng: {draw})'
        )
    names = list(change.inputs)
    if change.output:
        setup.append(f'self.y = self.output("y", {change.output})')
        names.append("y")
    arrays = ", ".join(f"self.{name}" for name in names)
    if "def prepare(" in change.python:
        setup.append(f"self.launch = self.kernel.prepare(self.device, {arrays})")
        call = ["self.launch()", "self.sync()"]
    else:
        call = [f"{'' if 'y' in names else 'return '}self.kernel.run({arrays})"]
    methods = {"setup(self, device, dtype, size)": setup, "time_forward(self, device, dtype, size)": call}
    if change.class_has_reference:
        methods[f"reference(self, {', '.join(change.inputs)})"] = [f'return {{"y": {change.reference}}}']

    lines = [
        "import numpy as np",
        _TORCH if framework == "torch" else "",
        "from kernelwatch import Benchmark",
    ]
    lines += ["", "", "class Kernel(Benchmark):"]
    lines += [f"    {name} = {value!r}" for name, value in members.items() if value]
    for signature, body in methods.items():
        lines += ["", f"    def {signature}:", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"
