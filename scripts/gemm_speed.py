"""The kernels of the GEMM suites beside their peers. A peer that is not installed is left out."""

import argparse
import ctypes.util
import os
import sys
from pathlib import Path

from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling, Schedule
from kernelwatch.model.sources import TIMING_CLASSES
from scripts.common import ROOT, Ratio, by_block, opened, side_on, timings

PLAN = Plan(
    checking=Checking(uses_reference=False),
    schedule=Schedule(blocks=9),
    sampling=Sampling(iters=None, block_seconds=0.1),
)
CUBE, ROW, ROWS = "1024x1024x1024", "1x4096x4096", "32x4096x4096"
_FLOATS = ["cpu/openblas", "cpu/torch-mm", "cpu/aocl"]
_CHECK_THEMSELVES = ("cpu/torch", "cpu/aocl")
_BYTES = ["cpu/torch-onednn", "cpu/torch-int_mm", "cpu/aocl"]
_HALVES = ["cpu/torch-onednn", "cpu/torch-linear", "cpu/torch-mm", "cpu/aocl"]
# The shape, the kernel's device and product, and the peers. Some of those have a product of their own.
COMPARISONS = [
    *((shape, "cpu/numba f32", _FLOATS) for shape in (CUBE, "128x128x128", "4096x64x4096")),
    *((shape, "cpu/numba u8s8", _BYTES) for shape in (CUBE, ROW, ROWS)),
    *((shape, "cpu/numba bf16_half", _HALVES) for shape in (CUBE, ROW, ROWS)),
    *((shape, "cpu/numba s4_half", ["cpu/torch-int4", "cpu/aocl"]) for shape in (ROW, ROWS)),
    (CUBE, "cpu/numba u8s8_tanh", ["cpu/numba u8s8_f32"]),
    (CUBE, "cpu/numba f32_tanh", ["cpu/numba f32_reordered"]),
    (CUBE, "opencl/kernel f32", ["opencl/clblast", "cpu/openblas"]),
]
_REFUSED = ["", "", "cannot run here", ""]
_CASE = Case("gemm.Product.time_forward", None, "gemm", "cpu/numba", "float32", source=TIMING_CLASSES)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="that a row's shape, device and product must contain")
    parser.add_argument("--torch", type=Path, default=ROOT / ".venv/libraries/bin/python", metavar="PYTHON")
    parser.add_argument("--aocl", type=Path, metavar="LIBRARY", help="AOCL-DLP's, built with OpenMP")
    args = parser.parse_args(arguments)
    if args.aocl:
        os.environ["AOCL_DLP"] = str(args.aocl.absolute())
    present = {
        "torch": args.torch.exists(),
        "aocl": args.aocl,
        "clblast": ctypes.util.find_library("clblast"),
    }
    absent = [name for name, is_present in present.items() if not is_present]
    if absent:
        print(f"Left out: {', '.join(absent)}", file=sys.stderr)

    def side_for(shape: str, device: str, product: str, *_: str) -> Side:
        python = str(args.torch.absolute()) if "torch" in device else None
        return side_on("scripts/peers", python, device=device, size=f"{shape}_{product}")

    rows = [["shape", "kernel", "peer", "ms", "peer ms", "speed-up", "range"]]
    for shape, kernel, peers in COMPARISONS:
        peers = [each for each in peers if not any(name in each for name in absent)]
        if not peers or not all(word in f"{shape} {kernel}" for word in args.words):
            continue
        names = [kernel, *peers]
        with opened(*(side_for(shape, *name.split(), kernel.split()[1]) for name in names)) as sides:
            checked = [sides[at] for at, name in enumerate(names) if not name.startswith(_CHECK_THEMSELVES)]
            timings(checked, _CASE, PLAN.with_checking(uses_reference=True).with_schedule(blocks=0))
            our_timing, *peer_timings = timings(sides, _CASE, PLAN)
        rows += [
            [
                shape,
                kernel,
                peer,
                *(Ratio(by_block(our_timing), by_block(each)).cells() if each else _REFUSED),
            ]
            for peer, each in zip(peers, peer_timings, strict=True)
        ]
    show(aligned(rows, text_columns=3))


if __name__ == "__main__":
    main()
