"""`asv run` on the measuring core. Plain benchmarks go to asv's own runner, to keep their history."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from asv.console import log

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.discovering import is_ours
from kernelwatch.asv_plugin.kept_results import KeptResults, keys_of
from kernelwatch.asv_plugin.paired_history import paired_history
from kernelwatch.asv_plugin.plain_run import run_plain
from kernelwatch.asv_plugin.resuming import left_to_do
from kernelwatch.asv_plugin.rows import add_row
from kernelwatch.asv_plugin.software import software_of
from kernelwatch.cuda_figures.compiler import CudaCompiler
from kernelwatch.formatting.terminal import printable, progress, show
from kernelwatch.history.storage.commit_results import StoredKey
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.retakes import retake
from kernelwatch.model.cases import Case, error_series
from kernelwatch.model.measurements import OBSERVERS, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.shards import Shard
from kernelwatch.records.record import make_records
from kernelwatch.records.table import outputs_of_failures, overview_of_records
from kernelwatch.system.interrupts import uninterrupted


def run_benchmarks(original: Any, benchmarks: Any, env: Any, results: Any, **how: Any) -> Any:
    state = session.current()
    if state.settings.stock:
        return original(benchmarks, env, results=results, **how)
    benchmarks = left_to_do(benchmarks, results)
    results.unfinished = _selected(benchmarks)
    is_last = _is_last_round(how)
    try:
        with paired_history(benchmarks, env, results) if is_last else nullcontext():
            if is_last and results.folder:  # first, so that they are saved with the first time
                results.details.update(software=software_of(env, str(state.conf.project)))
                if state.settings.cuda_architectures:
                    _compile(env, results)
            _run_once(original, benchmarks, env, results, how)
        if is_last and state.settings.shard:
            results.details.add_shards([Shard.parse(state.settings.shard)])
            results.details.add_runners([Shard.parse(state.settings.runner)])
        elif is_last and results.folder:
            state.finished.append(results.folder / results._filename)
    finally:
        results.checkpoint()
    return results


def _run_once(original: Any, benchmarks: Any, env: Any, results: KeptResults, how: Any) -> None:
    """The plain times of one commit."""
    ours = [name for name in benchmarks if is_ours(benchmarks[name])]
    if ours:
        _run_ours(benchmarks, env, results, how)
    if plain := benchmarks.filter_out(ours):
        run_plain(original, plain, env, results, how)
    if _is_last_round(how):
        results.unfinished.clear()
        results.checkpoint()


def _compile(env: Any, results: KeptResults) -> None:
    state = session.current()
    compiler = CudaCompiler(state.settings)
    checkout = Path(env._build_root) if env.can_install_project() else Path.cwd()
    is_first = Shard.parse(state.settings.shard).number == 1
    found = compiler.everything(state.side_in(env), list(state.cases), checkout if is_first else None)
    state.side_in(env).pool.close()
    errors = [f"{name} does not compile: {each.error}" for name, each in found.items() if each.error]
    for line in [*compiler.notes, *errors]:
        log.warning(printable(line))
    figures = {
        name: {kernel: own._asdict() for kernel, own in each.kernels.items()} for name, each in found.items()
    }
    if figures := {name: kernels for name, kernels in figures.items() if kernels}:
        results.details.update(compiled=figures)


def _selected(benchmarks: Any) -> set[StoredKey]:
    chosen = benchmarks.benchmark_selection
    each_ones = (keys_of(name, each["params"], chosen.get(name)) for name, each in benchmarks.items())
    return {key for keys in each_ones for key in keys.values()}


def _is_last_round(how: Any) -> bool:
    return 1 in (how.get("run_rounds") or [1])


def _run_ours(benchmarks: Any, env: Any, results: KeptResults, how: Any) -> None:
    names = sorted(name for name in benchmarks if is_ours(benchmarks[name]))
    attributes, state = how.get("extra_params") or {}, session.current()
    # asv's percentage counts every benchmark once for each round of the one with the most.
    most = max(benchmark.get("rounds", 1) for benchmark in benchmarks.values())
    for _ in range(len(names) * (1 if how.get("run_rounds") else int(attributes.get("rounds", most)))):
        log.step()
    if not _is_last_round(how):  # ours take one round, the last of those that asv interleaves
        for name in set(names) & set(results.get_all_result_keys()) if not how.get("append_samples") else ():
            # asv turns appending on for the last round, and would add to the samples of an earlier run.
            results.remove_samples(name, benchmarks.benchmark_selection[name])
        return
    if how.get("profile"):
        log.warning("Timing classes are not profiled in a run; use `asv profile`.")
    side, found = state.side_in(env), list[Measurement]()
    plan = _plan(attributes, how.get("quick")).with_observing(roofline=bool(results.folder))
    cases = {
        case: plan if is_timed and _keys(case)[0] in results.unfinished else plan.with_schedule(blocks=0)
        for case, is_timed in state.cases.items()
        if results.unfinished.intersection(_keys(case))
    }
    log.info(f"Checking and timing in {env.name}")
    log.flush()

    def measured(case: Case) -> Measurement:
        ((each,),) = measure_cases([side], [case], OBSERVERS, cases[case])
        return replace(each, case=case)  # which has asv's position

    try:
        for case in progress(list(cases), counts=side.has_device_for):
            found.append(measured(case))
        if not how.get("quick"):
            retake(found, measured, results.tally.patience)
        side.settle_ceilings(found)
    finally:
        with uninterrupted():
            side.pool.close()
            rows = defaultdict(list)
            for each in found:
                rows[error_series(each.case.benchmark)].append(each)
                rows[each.case.benchmark] += [each] * bool(cases[each.case].schedule.blocks)
                results.unfinished.difference_update(_keys(each.case))
            for name in filter(rows.get, names):
                samples = {key: bool(how.get(key)) for key in ("record_samples", "append_samples")}
                add_row(results, benchmarks[name], rows[name], **samples)
            results.details.add(found, side.options.threads)
            try:
                results.checkpoint()
            finally:
                log.flush()
                show(outputs_of_failures(found) if how.get("show_stderr") else [])
                show(overview_of_records(make_records(found)) if found else [])


def _keys(case: Case) -> tuple[StoredKey, StoredKey]:
    """Of its time, and of its error."""
    return (case.benchmark, case.asv_params), (error_series(case.benchmark), case.asv_params)


def _plan(attributes: dict[str, Any], is_quick: bool) -> Plan:
    plan = Plan(timeout=attributes.get("timeout"))
    if is_quick:
        return plan.with_sampling(warmup=0, iters=1, warmup_seconds=0, number=1)
    plan = plan.with_sampling(
        cold_cache=session.current().settings.cold_cache, number=attributes.get("number")
    )
    match attributes.get("repeat"):
        case int(repeat) if repeat > 0:
            plan = plan.with_sampling(iters=repeat)
        case (_, most, seconds):
            plan = plan.with_sampling(iters=most, block_seconds=seconds)
    seconds = attributes.get("warmup_time", -1)
    return plan.with_sampling(warmup_seconds=seconds) if seconds >= 0 else plan
