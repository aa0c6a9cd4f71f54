"""Real devices, and stand-ins for those that a machine may lack."""

import copy
import itertools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from kernelwatch.model.errors import Skip
from kernelwatch.worker.devices import check_variant, open_device

ROOT = Path(__file__).parents[2]
# What cupy/cuda/compiler.py adds to the options of every source.
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
_ADDRESSES = itertools.count(0, 2**40)


def open_or_skip(name):
    """The variant and the device of a `<kind>/<variant>`."""
    import pytest  # `make gpu-check` uses the problems where there is none

    kind, variant = name.split("/")
    try:
        device = open_device(kind)
        check_variant(name)
    except Skip as reason:
        assert kind not in os.environ.get("REQUIRED_KINDS", "").split(), reason
        pytest.skip(str(reason))
    return variant, device


def posing(device, **attributes):
    """The same device, claiming to be another."""
    other = copy.copy(device)
    vars(other).update(attributes)
    return other


class RecordingCuda:
    """Keeps what a workload builds and binds, and runs nothing."""

    kind = "cuda"
    is_gpu = True
    compute_units = 132
    xp = None

    def __init__(self):
        self.kernels = []

    def empty(self, shape, dtype):
        return self.upload(np.empty(shape, dtype))

    def upload(self, host):
        described = {name: getattr(host, name) for name in ("shape", "size", "dtype", "flags")}
        return SimpleNamespace(**described, data=SimpleNamespace(ptr=next(_ADDRESSES)))

    def build(self, source, options=()):
        return source, options

    def launcher(self, program, name, groups, group_size, args):
        source, options = program
        self.kernels.append(SimpleNamespace(source=source, options=options, name=name, args=args))


def run_python(*arguments, under=(), **environment):
    """Run Python in a process of its own, for what is decided at start-up. Returns all that it printed."""
    result = subprocess.run(
        [*under, sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout
