"""Each tuned kernel beside its peer: the array-style variant, or the device's measured bandwidth.

Each of several rounds times both, in fresh workers. Arguments name the device kinds; the default is all.
"""

import sys

from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan
from scripts.common import Ratio, by_block, opened, side_on, timings

CPU_SIZES = {"triad": "16777216", "gemm": "1024x1024x1024"}
GPU_SIZES = {"triad": "16777216", "gemm": "4096x4096x4096"}
TUNED = ("numba", "kernel")
PEERS = {"cpu": "cpu/numpy", "opencl": "cpu/numpy", "cuda": "cuda/cupy"}
ROUNDS, PLAN = 5, Plan()


def main(kinds: list[str]) -> None:
    rows = [["workload", "device", "dtype", "peer", "ms", "peer ms", "speed-up", "range"]]
    with side_on() as side:
        cases = [case for case in side.discover() if case.kind in kinds and side.has_device_for(case)]
    for case in cases:
        sizes = GPU_SIZES if case.kind == "cuda" else CPU_SIZES
        if sizes.get(case.workload) == case.size and case.variant in TUNED:
            peer = None if case.workload == "triad" else PEERS[case.kind]
            ratio = Ratio(*zip(*(_round(case, peer) for _ in range(ROUNDS)), strict=True))
            rows.append([case.workload, case.device, case.dtype, peer or "bandwidth", *ratio.cells()])
    show(aligned(rows, text_columns=4))


def _round(case: Case, peer: str | None) -> list[float]:
    with opened(*(side_on(device=device) for device in (case.device, peer) if device)) as sides:
        seconds = [by_block(timing)[0] for timing in timings(sides, case, PLAN)]
        if peer:
            return seconds
        if not (ceilings := sides[0].ceilings(case.kind if case.kind == "cuda" else "cpu", afresh=True)):
            raise SystemExit(f"the bandwidth of {case.kind} could not be measured")
    moved = 3 * int(case.size) * int(case.dtype.removeprefix("float")) // 8
    return [*seconds, moved / ceilings.bytes_per_second]


if __name__ == "__main__":
    main(sys.argv[1:] or list(PEERS))
