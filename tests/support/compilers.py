"""Counting the runs of the libraries' compilers, and running Triton as far as it goes without a GPU."""

import shlex

from support.projects import write

# Its kernels compile and tune, but are not launched.
TRITON_WITHOUT_A_GPU = """
import triton
from triton.backends.compiler import GPUTarget

class Driver:
    get_current_target = staticmethod(lambda: GPUTarget("cuda", 80, 32))
    get_current_device = get_current_stream = staticmethod(lambda *_: 0)

triton.runtime.driver.set_active(Driver())
"""
_COUNTING = """\
#!/bin/sh
case " $* " in *" -o "*) echo {name} >> {log};; esac
exec {program} "$@"
"""


def counting_compilers(folder, python):
    """Variables under which each run of g++ or ptxas that makes a file adds a line to the file `RUNS`."""
    (ptxas,) = python.parents[1].glob("lib/*/site-packages/triton/backends/nvidia/bin/ptxas")
    write(log := folder / "runs", "")
    for name, program in (("g++", "g++"), ("ptxas", str(ptxas))):
        quoted = {"log": shlex.quote(str(log)), "program": shlex.quote(program)}
        write(folder / name, _COUNTING.format(name=name, **quoted))
        (folder / name).chmod(0o755)
    return {"CXX": str(folder / "g++"), "TRITON_PTXAS_PATH": str(folder / "ptxas"), "RUNS": str(log)}
