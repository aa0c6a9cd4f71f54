"""The scatter of identical code's ratio, by what is drawn anew: the blocks, the arrays or the process."""

import argparse
import math
from collections import defaultdict
from statistics import fmean, variance

from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.model.plan import PAIRED_PLAN
from kernelwatch.verdicts.statistics import pair_log_ratio
from scripts.common import opened, side_on, timings

_PLAN = PAIRED_PLAN.with_checking(uses_reference=False).with_schedule(blocks=16, precision=1.0)
_SETUPS = 4  # in each pair of processes


def parts_of(pairs: list[list[tuple[float, float]]]) -> list[float]:
    """The standard deviations of a nested design. A setup has the log ratio of each half of its blocks."""
    blocks = fmean(variance(halves) for setups in pairs for halves in setups)
    setups = fmean(variance(map(fmean, setups)) for setups in pairs)
    processes = variance(fmean(map(fmean, setups)) for setups in pairs)
    return [
        math.sqrt(max(0, each)) for each in (blocks / 2, setups - blocks / 2, processes - setups / _SETUPS)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--still", action="store_true", help="leave the arrays on the pages that they got")
    args, log_ratios = parser.parse_args(), defaultdict(list)
    plan = _PLAN.with_sampling(moves_memory=not args.still)
    with opened(*(side_on("scripts/bias_sources/kernels") for _ in range(2))) as sides:
        cases = sides[0].discover()
        for _ in range(args.pairs):
            for side in sides:
                side.pool.close()
            for case in cases:
                trials = (
                    [each.host_blocks for each in timings(sides, case, plan) if each] for _ in range(_SETUPS)
                )
                log_ratios[f"{case.workload} {case.size}"].append(
                    [(pair_log_ratio(a[:8], b[:8])[0], pair_log_ratio(a[8:], b[8:])[0]) for a, b in trials]
                )
    rows = [[name, *(f"{each:.1%}" for each in parts_of(pairs))] for name, pairs in log_ratios.items()]
    show(aligned([["kernel", "16 blocks", "a new setup", "a new process"], *rows], 1))


if __name__ == "__main__":
    main()
