"""A user's own program. The weather studies' tests cover races in more detail."""

import subprocess
import sys
import textwrap
from unittest import mock

import kernelwatch.experiments
from kernelwatch.experiments import time_runs
from support.projects import write

SCALE = """
from kernelwatch import Benchmark

class Scale(Benchmark):
    def setup(self, *params):
        super().setup(*params)
        self.x = self.input("x", lambda rng: rng.random(self.shape))

    def time_scale(self, *params):
        self.x * 2
"""


def test_the_example_in_help_runs(tmp_path):
    write(tmp_path / "benchmarks/__init__.py", "")
    write(tmp_path / "benchmarks/scale.py", SCALE)
    example = textwrap.dedent(kernelwatch.experiments.__doc__.partition("For example:")[2])
    program = f"from pathlib import Path\nfrom kernelwatch.experiments import *\n{example}"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    rows = [line.split() for line in printed.splitlines()]
    assert [size for size, seconds in rows if float(seconds) > 0] == ["1000", "2000"]


def test_runs_in_this_process_make_no_other_call():
    calls = mock.Mock()
    seconds = time_runs(calls.step, 2, 3, calls.start)
    assert [name for name, *_ in calls.mock_calls] == ["start", "step", "step"] * 3
    assert len(seconds) == 3
