"""Toy projects, and the commands run in them as a user would."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]

# `kernel(self, x, y)` is all that a toy timing class needs. The size tells its cases apart.
TOY_BASE = """
import os, time
import numpy as np
from kernelwatch import Benchmark, Cost

class _Toy(Benchmark):
    params = (["cpu/numpy"], ["float64"], ["100"])
    version = "1"
    tolerance = 1

    def setup(self, *params):
        super().setup(*params)
        self.x = self.input("x", lambda rng: rng.random(self.shape))
        self.y = self.output("y", self.shape)

    def time_forward(self, device, dtype, size):
        self.kernel(self.x, self.y)

    def kernel(self, x, y):
        np.multiply(x, 2, out=y)

    def reference(self, x):
        return {"y": 2 * x}

    def cost(self):
        return Cost(flops=self.shape[0], bytes=16 * self.shape[0])
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))


def make_project(folder, classes, **config):
    write(folder / "benchmarks/__init__.py", "")
    write(folder / "benchmarks/toy.py", TOY_BASE + textwrap.dedent(classes))
    write(folder / "asv.conf.json", json.dumps({"version": 1, "project": "toy", "repo": "."} | config))
    return folder


def start(folder, module, *arguments, **variables):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"COLUMNS": "200"} | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # Children would inherit that a shell's background job ignores Ctrl-C, and `nohup` a hangup.
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)],
    )


def finish(process):
    out, err = process.communicate(timeout=600)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def kernelwatch(folder, *arguments, **variables):
    return finish(start(folder, "kernelwatch", *arguments, **variables))


def run_records(folder, *arguments, **variables):
    """The finished command, and its records by workload and size."""
    result = kernelwatch(folder, "run", "--save-json", "out.json", *arguments, **variables)
    assert "Traceback" not in result.stderr.partition("--- output of")[0], result.stderr
    records = json.loads((folder / "out.json").read_text())
    return result, {f"{record['workload']} {record['size']}": record for record in records}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def all_gone(processes):
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(gone, processes))
