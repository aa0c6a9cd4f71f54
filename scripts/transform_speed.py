"""Time the spherical transforms beside SHTns and ducc0, in float64, with each one's error and peak memory.

The error and the memory are those of a fresh process. The timed blocks alternate.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks.sphere.references import quadrature
from benchmarks.sphere.sizes import Size
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from scripts.common import ROOT, Ratio, by_block, opened, peer_python, side_on, timings
from scripts.peers.transform_libraries import Shape, input_rows

WORKLOADS = ["sht", "isht"]
SIZES = ["180x360_b8", "360x720", "1440x2880"]
PEERS = ["shtns", "shtns-theta", "ducc0"]
PLAN = Plan(
    checking=Checking(uses_reference=False), sampling=Sampling(warmup=1, iters=None, block_seconds=0.15)
)
_MOST_ERROR = 1e-11


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.transform_speed", description=__doc__)
    parser.add_argument("python", type=peer_python, help="a Python that has shtns and ducc0")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    args = parser.parse_args()
    rows = [["workload", "size", "contender", "our ms", "ms", "speed-up", "range", "error, eps", "peak MiB"]]
    for size in args.size:
        for workload in WORKLOADS:
            rows += _compare(args.python, workload, size)
    show(aligned(rows, text_columns=3))


def _compare(python: str, workload: str, size: str) -> Iterator[list[str]]:
    parsed = Size.parse(size)
    shape = (parsed.batch, *parsed.source)
    pythons = {"numba": sys.executable} | dict.fromkeys(PEERS, python)
    method = f"transforms.{workload.title()}.time_forward"
    case = Case(method, None, workload, "cpu/numba", "float64", size, source=TIMING_CLASSES)
    sides = [
        side_on("scripts/peers", None if name == "numba" else python, device=f"cpu/{name}")
        for name in pythons
    ]
    with opened(*sides) as started:
        seconds = list(map(by_block, timings(started, case, PLAN.with_schedule(blocks=7))))
    expected = exact(shape, workload == "isht")
    for (name, program), theirs in zip(pythons.items(), seconds, strict=True):
        result, peak = _alone(program, name, workload, shape)
        error = np.abs(result - expected).max() / np.abs(expected).max()
        if not error <= _MOST_ERROR:
            raise SystemExit(f"{name} gives another {workload} at {size}: its error is {error:.2g}")
        figures = [f"{error / np.finfo(float).eps:.0f}", f"{peak / 1024:.0f}"]
        yield [workload, size, name, *Ratio(seconds[0], theirs).cells(), *figures]


def _alone(python: str, name: str, workload: str, shape: Shape) -> tuple[Any, int]:
    with TemporaryDirectory() as folder:
        file, numbers = f"{folder}/result.npy", (len(psutil.Process().cpu_affinity()), *shape)
        command = [
            python,
            "-m",
            "scripts.peers.transform_libraries",
            name,
            workload,
            file,
            *map(str, numbers),
        ]
        printed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
        return np.load(file), int(printed.split()[-1])


def exact(shape: Shape, inverse: bool) -> Any:
    """In extended precision, since the error of SciPy's functions is as large as the contenders'."""
    (batch, rows, columns), count = shape, shape[1] // 2
    square = np.zeros((batch, count, count), np.clongdouble)
    if inverse:
        for field, degree, values in input_rows(shape, inverse):
            square[field, degree, : degree + 1] = values
        spectrum: Any = np.zeros((batch, count, rows), np.clongdouble)
        for degree, functions in enumerate(_legendre(rows, count)):
            spectrum[:, : degree + 1] += functions * square[:, degree, : degree + 1, None]
        return np.fft.irfft(spectrum.swapaxes(1, 2), columns, norm="forward").astype(float)
    fields = np.array([values for *_, values in input_rows(shape, inverse)], np.longdouble).reshape(shape)
    spectrum = np.fft.rfft(fields)[..., :count].swapaxes(1, 2) * (2 * np.pi / columns * quadrature(rows))
    for degree, functions in enumerate(_legendre(rows, count)):
        square[:, degree, : degree + 1] = (functions * spectrum[:, : degree + 1]).sum(-1)
    return square.astype(complex)


def _legendre(rows: int, count: int) -> Iterator[Any]:
    """(orders, rows) for each degree."""
    pi = np.arccos(np.longdouble(-1))
    cosines, sines = (function(np.linspace(0, pi, rows)) for function in (np.cos, np.sin))
    older, old = np.zeros((2, count, rows), np.longdouble)
    old[0] = (4 * pi) ** -0.5
    yield old[:1]
    for degree in range(1, count):
        squares = np.arange(degree, dtype=np.longdouble)[:, None] ** 2
        rise = np.sqrt((4 * degree**2 - 1) / (degree**2 - squares))
        fall = np.sqrt(((degree - 1) ** 2 - squares) / (4 * (degree - 1) ** 2 - 1))
        older[:degree] = rise * (cosines * old[:degree] - fall * older[:degree])
        older[degree] = -np.sqrt(1 + np.longdouble(0.5) / degree) * sines * old[degree - 1]
        older, old = old, older
        yield old[: degree + 1]


if __name__ == "__main__":
    main()
