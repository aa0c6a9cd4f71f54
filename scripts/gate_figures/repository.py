"""A scratch clone of HEAD, with branches whose kernels really do more work."""

import json
import subprocess
from pathlib import Path

from scripts.common import ROOT

# Each branch slows the variants that it names, in float32, by pricing some of the options again.
BRANCHES: dict[str, dict[str, float]] = {
    "same": {},
    "slowed": {"cpu/numpy": 0.1, "opencl/kernel": 0.1, "cpu/numba": 0.03},
}
_SECOND_LAUNCH = {"opencl/kernel": 0.008, "cpu/numba": 0.005}  # what it costs, as a share of the first
_EXTRA_WORK = """

_prepare = prepare


def prepare(variant, device, *arguments):
    whole = _prepare(variant, device, *arguments)
    share = {shares!r}.get(f"{{device.kind}}/{{variant}}")
    if not share or arguments[0].dtype != "float32":
        return whole
    count = int(share * arguments[0].size)
    part = _prepare(variant, device, *(array[:count] for array in arguments[:5]), *arguments[5:])
    return lambda: (whole(), part())
"""
_HUNDRED_CASES = """
from . import linalg
from .applications import elementwise

DEVICES = ["cpu/numpy", "cpu/numba", "opencl/kernel"]


class ManyGemms(linalg.Gemm):
    params = (DEVICES, ["float32", "float64"], [f"{n}x{n}x{n}" for n in range(128, 384, 32)])
    presets = {}


class ManyTriads(linalg.Triad):
    params = (DEVICES, ["float32", "float64"], [str(2**n) for n in range(16, 20)])
    presets = {}


class ManyOptions(elementwise.BlackScholes):
    workload = "many_options"


ManyOptions.params = (DEVICES, ["float32", "float64"], [str(n * 2**15) for n in range(1, 6)])
ManyOptions.presets = {}
"""


def prepare_clone(clone: Path) -> None:
    def git(*arguments: str) -> None:
        identity = ["-c", "user.name=figures", "-c", "user.email="]
        subprocess.run(["git", *identity, *arguments], cwd=clone, check=True, capture_output=True)

    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    (clone / "benchmarks/many.py").write_text(_HUNDRED_CASES)
    git("checkout", "-B", "main")
    for branch, slowdowns in BRANCHES.items():
        shares = {device: size - _SECOND_LAUNCH.get(device, 0) for device, size in slowdowns.items()}
        git("checkout", "-b", branch, "main")
        with (clone / "kernels/kernelzoo/applications/black_scholes/__init__.py").open("a") as module:
            module.write(_EXTRA_WORK.format(shares=shares) if shares else "# A comment.\n")
        git("commit", "--all", "--message", branch)
    git("checkout", "main")


def set_thresholds(clone: Path, thresholds: dict[str, float]) -> None:
    config = json.loads((clone / "asv.conf.json").read_text())
    config["kernelwatch"]["thresholds"] = thresholds
    (clone / "asv.conf.json").write_text(json.dumps(config))
