"""Storing what `asv continuous` measured of plain benchmarks, for `asv compare`, `show` and `publish`."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from kernelwatch.gate.gate import Gate
from kernelwatch.history.storage.writer import (
    Cell,
    Description,
    ResultWriter,
    SampleStorage,
    keys_of,
    stored_key,
)
from kernelwatch.model.measurements import Measurement


def store_trials(
    gate: Gate, role: int, open_writer: Callable[[], ResultWriter], samples: SampleStorage
) -> None:
    """Stores the plain benchmarks' trials of one side: base if `role` is 0, and head if it is 1."""
    described, by_benchmark = {}, defaultdict(list)
    for case, pairs in gate.plain_trials.items():
        catalogue = gate.sides_of(case)[role].catalogue
        if catalogue and case.name in catalogue.cases:
            described[case.benchmark] = catalogue.described[case.benchmark]
            by_benchmark[case.benchmark].append([pair[role] for pair in pairs])
    if not described:
        return
    writer = open_writer()
    of_one_pair = {case for case, each in gate.evidence.items() if each.ran_same_code or each.is_wrong}
    for name, benchmark in described.items():
        positions = {key: index for index, key in keys_of(name, benchmark["params"], None).items()}
        cells, seconds = {}, 0.0
        for trials in by_benchmark[name]:
            case = trials[0].case
            # The few samples of one pair must not replace a result that was measured with care.
            if case not in of_one_pair or not writer.table.has_value(stored_key(case)):
                cells[positions[stored_key(case)]] = _cell_of(benchmark, trials)
                seconds += sum(each.wall_seconds for each in trials) / 2  # a trial's time covers both sides
        if cells:
            writer.table.add_row(benchmark, cells, samples, seconds)
    writer.save()


def _cell_of(benchmark: Description, trials: Sequence[Measurement]) -> Cell:
    if not (timing := trials[-1].timing):
        return Cell(None if trials[-1].is_failure else math.nan)
    samples = [sample for each in trials if each.timing for sample in each.timing.samples]
    return (
        Cell(median(samples), samples, timing.number) if "sample_time" in benchmark else Cell(median(samples))
    )
