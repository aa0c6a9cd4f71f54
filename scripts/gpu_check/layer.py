"""The device opens, moves arrays, counts its memory and names its libraries."""

import sys

from scripts.gpu_check.commands import saved_by
from scripts.gpu_check.jobs import Result, Shell

ON_DEVICE = (sys.executable, "-m", "scripts.gpu_check.on_device")
_EXPECTED = {"memory": [4096, 4096 + 8192], "sum": sum(range(1024))}
_LIBRARIES = {"cuda": {"cupy", "numba_cuda", "nvrtc", "cublas"}, "opencl": {"pyopencl"}}


def check_layer(kind: str, shell: Shell) -> Result:
    ended, facts = saved_by(shell, *ON_DEVICE, "layer", kind)
    if ended.code != 0:
        return ended.unexplained()
    faults = [
        f"{key} is {facts[key]}, not {right}" for key, right in _EXPECTED.items() if facts[key] != right
    ]
    faults += [f"no version of {name}" for name in sorted(_LIBRARIES[kind] - facts["libraries"].keys())]
    if not facts["driver"]:
        faults.append("no version of the driver")
    versions = ", ".join(f"{name} {version}" for name, version in facts["libraries"].items())
    detail = "; ".join([*faults, f"{facts['name']}, driver {facts['driver']}, {versions}"])
    return Result("failed" if faults else "passed", detail, facts)
