"""For a program that races a suite's cases in its own way, and prints its own table.

The names in `__all__` are public. For example:

    def lines():
        with open_experiment(Path("benchmarks")) as experiment:
            method, sizes = "scale.Scale.time_scale", ["1000", "2000"]
            cases = [TimedCase(size, method, "cpu/numpy", "float32", size) for size in sizes]
            runs = experiment.race(cases, runs=5)
        return aligned([[size, significant(min(each))] for size, each in zip(sizes, runs)], text_columns=1)

    raise SystemExit(run_command("sizes", lines))
"""

from kernelwatch.experiments.command import ExperimentFailedError, run_command
from kernelwatch.experiments.experiment import Experiment, TimedCase, TrackedCase, open_experiment
from kernelwatch.experiments.in_process import time_runs
from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import aligned, printable, progress

__all__ = [
    "Experiment",
    "ExperimentFailedError",
    "TimedCase",
    "TrackedCase",
    "aligned",
    "open_experiment",
    "printable",
    "progress",
    "run_command",
    "significant",
    "time_runs",
]
