"""Storing what `asv continuous` measured of plain benchmarks, for `asv compare`, `show` and `publish`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from asv import util
from asv.machine import Machine
from asv.runner import BenchmarkResult

from kernelwatch.asv_plugin.kept_results import KeptResults, Tally, keys_of
from kernelwatch.gate.gate import Gate
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement


def store_plain(
    conf: Any, args: Any, repo: Any, environment: Any, gate: Gate, commits: Sequence[str]
) -> None:
    identical = {case for case, each in gate.evidence.items() if each.ran_same_code}
    for role, commit in enumerate(commits):
        if not (rows := _by_benchmark(gate, role)):
            continue
        machine = Machine.load(machine_name=args.machine, interactive=True)
        machine.save(conf.results_dir)
        requirements, python = environment.requirements, environment.python
        results = KeptResults(
            Tally(resumes=False),
            *(vars(machine) | {"python": python} | requirements, requirements, commit, repo.get_date(commit)),
            *(python, environment.name, environment.env_vars),
        )
        results.load_data(conf.results_dir)
        for benchmark, visits in rows:
            # The few samples of one pair must not replace a result that was measured with care.
            if visits := [
                each
                for each in visits
                if each[0].case not in identical or not _has_result(results, each[0].case)
            ]:
                _add_row(results, benchmark, visits, args)
        results.save(conf.results_dir)


def _has_result(results: KeptResults, case: Case) -> bool:
    if case.benchmark not in results.get_all_result_keys():
        return False
    (value,) = results.get_result_value(case.benchmark, [[each] for each in case.asv_params])
    return not util.is_na(value)


def _by_benchmark(gate: Gate, role: int) -> list[tuple[dict[str, Any], list[list[Measurement]]]]:
    """asv's description of each, with the visits to each of its cases."""
    described, visits = {}, defaultdict(list)
    for case, pairs in gate.plain_trials.items():
        catalogue = gate.sides_of(case)[role].catalogue
        if catalogue and case.name in catalogue.cases:
            described[case.benchmark] = catalogue.described[case.benchmark]
            visits[case.benchmark].append([pair[role] for pair in pairs])
    return [(described[name], visits[name]) for name in described]


def _add_row(results: Any, benchmark: dict[str, Any], cases: Sequence[list[Measurement]], args: Any) -> None:
    positions = {key[1]: at for at, key in keys_of(benchmark["name"], benchmark["params"], None).items()}
    values: list[float | None] = [math.nan] * len(positions)
    samples: list[list[float] | None] = [None] * len(positions)
    numbers: list[int | None] = [None] * len(positions)
    for visits in cases:
        at, last = positions[visits[0].case.asv_params], visits[-1]
        if last.timing:
            taken = [sample for each in visits if each.timing for sample in each.timing.samples]
            values[at] = median(taken)
            if "sample_time" in benchmark:
                samples[at], numbers[at] = taken, last.timing.number
        elif last.is_failure:
            values[at] = None
    results.add_result(
        benchmark,
        BenchmarkResult(values, samples, numbers, errcode=int(None in values), stderr="", profile=None),
        duration=sum(each.wall_seconds for visits in cases for each in visits) / 2,
        selected_idx={positions[visits[0].case.asv_params] for visits in cases},
        record_samples=args.record_samples or args.append_samples,
        append_samples=args.append_samples,
    )
