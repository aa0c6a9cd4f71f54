"""Replacing asv's selection of benchmarks with the harness's cases, filtered by preset and shard."""

import os
import re
from dataclasses import replace
from typing import Any

from asv.console import log

from kernelwatch.asv_plugin.environments import build_environment, side_of
from kernelwatch.builds.workspace import Workspace
from kernelwatch.formatting.terminal import printable
from kernelwatch.history.run import SelectedClasses, selection_by_settings
from kernelwatch.history.storage.modes import mode_for
from kernelwatch.history.storage.writer import Description, keys_of, stored_key
from kernelwatch.model.cases import MARK, SOURCE_KEY, Case, empty_axes, error_series, plain_cases


def is_timing_class(benchmark: Description) -> bool:
    """Whether the benchmark is a timing class's `time_` method, or the series of that method's errors."""
    return bool(benchmark.get(MARK))


def is_the_harnesses(benchmark: Description) -> bool:
    """Whether the harness measures it under `asv run`. A plain benchmark stays with asv's runner."""
    return is_timing_class(benchmark) or SOURCE_KEY in benchmark


def discover(
    classes: SelectedClasses,
    is_profiling: bool,
    original: Any,
    conf: Any,
    repo: Any,
    envs: list[Any],
    *args: Any,
    **kwargs: Any,
) -> Any:
    workspace = classes.workspace
    for warning in workspace.suite_warnings():
        log.warning(printable(warning))
    for env in envs:
        build_environment(workspace, env).prepare()
    benchmarks = original(conf, repo, envs, *args, **kwargs)

    cases: list[Case] = []
    if workspace.settings.existing_suites or any(map(is_timing_class, benchmarks._all_benchmarks.values())):
        os.environ.update(workspace.options.as_environment())  # for the processes that stock asv starts
        side = side_of(classes, envs[0])
        listed = side.discover()
        side.pool.close()
        cases = _at_asvs_positions([case for case in listed if not case.locator], benchmarks._all_benchmarks)
        if not workspace.settings.stock and side.catalogue:
            _add_mode(benchmarks._all_benchmarks, cases, workspace)
            cases += [case for case in listed if case.locator]
            benchmarks._all_benchmarks.update(side.catalogue.described)
            benchmarks.benchmark_selection.update(dict.fromkeys(side.catalogue.described))
    _warn_of_what_cannot_run(benchmarks, cases)
    regex = kwargs.get("regex") or []
    _select(benchmarks, cases, classes, [regex] if isinstance(regex, str) else regex, is_profiling)
    return benchmarks


def _at_asvs_positions(cases: list[Case], described: dict[str, Description]) -> list[Case]:
    """The cases with asv's indices. asv listed them in another process, where a set's order may differ."""
    positions = {
        key: index
        for name in described.keys() & {case.benchmark for case in cases}
        for index, key in keys_of(name, described[name]["params"], None).items()
    }
    return [replace(case, index=positions.get(stored_key(case), case.index)) for case in cases]


def _add_mode(described: dict[str, Description], cases: list[Case], workspace: Workspace) -> None:
    """Appends the mode (cold cache, threads) to each version, so asv never compares times across modes."""
    mode = mode_for(workspace.settings.cold_cache, workspace.options.threads, workspace.hardware.cpu_count)
    for name in {case.benchmark for case in cases}:
        described[name]["version"] += mode
        described[name]["rounds"] = 1


def _warn_of_what_cannot_run(benchmarks: Any, cases: list[Case]) -> None:
    for name, each in benchmarks._all_benchmarks.items():
        for warning in () if is_timing_class(each) else empty_axes(name, each["param_names"], each["params"]):
            log.warning(printable(warning))
    methods = {name for name, each in benchmarks.items() if is_timing_class(each) and each["type"] == "time"}
    for name in methods - {case.benchmark for case in cases}:
        log.warning(f"{name} is not run: a timing class runs under the name that it is defined with.")


def _select(
    benchmarks: Any, cases: list[Case], classes: SelectedClasses, patterns: list[str], is_profiling: bool
) -> None:
    described, workspace = benchmarks._all_benchmarks, classes.workspace
    plain = [case for each in described.values() if not is_the_harnesses(each) for case in plain_cases(each)]
    if is_profiling:  # a method's name selects its cases
        named = {
            case.benchmark for case in cases if any(re.search(each, case.benchmark) for each in patterns)
        }
        patterns = [*patterns, *(rf"^{re.escape(name)}\(" for name in named)]
    preset = workspace.settings.preset if any(case.source.describes_cases for case in cases) else None
    indices: dict[str, list[int | None]] = {}
    classes.cases.clear()
    for case in replace(selection_by_settings(workspace), patterns=patterns, preset=preset).apply(
        plain + cases
    ):
        names = [case.benchmark]
        if case.locator:
            classes.cases[case] = True
        elif case.source.checks_results:
            is_named = (re.search(each, name) for each in patterns for name in (case.name, case.asv_name))
            classes.cases[case] = not patterns or any(is_named)
            if not classes.cases[case]:  # the pattern asks for its error alone
                names.clear()
            if not is_profiling:  # `asv profile` takes exactly one benchmark
                names.append(error_series(case.benchmark))
        for name in filter(described.__contains__, names):
            indices.setdefault(name, []).append(case.index)
    benchmarks.clear()
    benchmarks.update({name: described[name] for name in indices})
    benchmarks.benchmark_selection.update(
        {name: indices[name] for name in indices if described[name]["params"]}
    )
