"""The studies' command line."""

import argparse
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from kernelwatch import BadInputError
from kernelzoo.weather.gtbench._problem import check_size

from ...common import DEVICES, DTYPES
from ..gtbench import USUAL, VARIANTS
from .solutions import SOLUTIONS, Size

KINDS = list(dict.fromkeys(name.partition("/")[0] for name in VARIANTS))
_ON_RANKS = ["cpu/numba", "cpu/numpy"]
_STUDIES = {
    "convergence": "The errors and orders of the seven cases.",
    "benchmark": "GTBench's benchmark on every variant, relative to the C++ program or to the fastest.",
    "tuning": "The same solver untuned, and then with one fault after another removed.",
    "sweep": "Ever smaller domains, to show where Python's overhead takes over.",
    "scaling": "Weak scaling over MPI ranks on this machine.",
    "mpi": "The benchmark on the ranks of the mpiexec that starts it.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInputError(message)


def parse(arguments: Sequence[str] | None, program: str) -> argparse.Namespace:
    parser = _Parser(prog=program, description="Studies of GTBench's solver.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="study", required=True)
    studies = {
        name: commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in _STUDIES.items()
    }

    def add(names: str, flag: str, **options: object) -> None:
        for name in names.split():
            studies[name].add_argument(flag, **options)  # type: ignore[arg-type]

    usual, size = _size(USUAL), {"type": _size, "metavar": "NXxNYxNZ"}
    add(
        "convergence",
        "--device",
        choices=[*DEVICES, "cpu/cxx"],
        default="cpu/numba",
        help="default: %(default)s",
    )
    add(
        "benchmark sweep",
        "--device",
        choices=[*KINDS, *VARIANTS],
        nargs="+",
        action="extend",
        help="a kind stands for its variants that run here; default: all kinds",
    )
    add(
        "tuning",
        "--device",
        choices=[name for name in VARIANTS if name not in ("cpu/numba", "cpu/cxx")],
        help="default: cuda/kernel, or else opencl/kernel",
    )
    add("scaling mpi", "--device", choices=_ON_RANKS, default="cpu/numba", help="default: %(default)s")
    add("convergence", "--dtype", choices=DTYPES, default="float64", help="default: %(default)s")
    add(
        "benchmark sweep scaling mpi",
        "--dtype",
        choices=DTYPES,
        default="float32",
        help="default: %(default)s",
    )
    add(
        "convergence",
        "--case",
        choices=list(SOLUTIONS),
        nargs="+",
        default=list(SOLUTIONS),
        help="default: all",
    )
    add(
        "convergence",
        "--mode",
        choices=["fast", "full-range"],
        default="fast",
        help="two resolutions, or all up to 128",
    )
    add("benchmark", "--size", **size, nargs="+", default=[usual], help=f"default: {USUAL}")
    add("tuning mpi", "--size", **size, default=usual, help=f"default: {USUAL}")
    add("sweep", "--size", **size, default=usual, help=f"the largest; default: {USUAL}")
    add("scaling", "--size", **size, default=usual, help=f"of one rank; default: {USUAL}")
    add(
        "benchmark tuning sweep scaling mpi",
        "--runs",
        type=_count,
        default=5,
        help="default: %(default)s",
    )
    add(
        "benchmark sweep",
        "--cpp",
        type=_program,
        metavar="PATH",
        help="the C++ GTBench's `benchmark` program",
    )
    add("benchmark tuning sweep", "--gt4py-backend", metavar="NAME", help="default: gt:cpu_ifirst, or gt:gpu")
    add("scaling", "--ranks", type=_count, nargs="+", help="default: powers of two, and all the cores")
    add("mpi", "--split", type=_split, metavar="PXxPY", help="default: the one with the fewest halo cells")
    return parser.parse_args(arguments)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _numbers(text: str, count: int, example: str) -> list[int]:
    parts = re.split(r"\s*[xX\N{MULTIPLICATION SIGN}]\s*", text.strip())
    if len(parts) != count or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not {count} whole numbers such as {example}")
    return list(map(int, parts))


def _size(text: str) -> Size:
    nx, ny, nz = _numbers(text, 3, USUAL)
    try:
        check_size(nx, ny, nz)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return nx, ny, nz


def _split(text: str) -> list[int]:
    return _numbers(text, 2, "2x4")


def _program(text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not shutil.which(path):
        raise argparse.ArgumentTypeError(f"{text!r} is not a program that can be run")
    return path
