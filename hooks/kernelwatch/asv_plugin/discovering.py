"""Adding our cases, their preset and their shard to what asv discovers."""

import os
import re
from dataclasses import replace
from typing import Any

from asv.benchmarks import Benchmarks
from asv.commands.setup import Setup
from asv.console import log
from asv.environment import Environment

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.environments import install_within_pins, provision, require_recent_python
from kernelwatch.asv_plugin.kept_results import keys_of
from kernelwatch.asv_plugin.patching import wrap
from kernelwatch.asv_plugin.session import Session
from kernelwatch.formatting.terminal import printable
from kernelwatch.model.cases import MARK, Case, empty_axes, error_series, plain_cases


def install() -> None:
    wrap(Benchmarks, "discover", _discover)
    wrap(Setup, "perform_setup", _set_up)
    wrap(Environment, "_install_project", install_within_pins)


def is_ours(benchmark: dict[str, Any]) -> bool:
    return bool(benchmark.get(MARK))


def _set_up(original: Any, environments: list[Any], **options: Any) -> None:
    project = session.current().project
    if project.suite_mentions("(from|import) kernelwatch"):  # asv itself runs the rest
        for environment in environments:
            require_recent_python(environment)
    original(environments, **options)
    for environment in environments:
        provision(environment, project)


def _discover(original: Any, conf: Any, repo: Any, environments: list[Any], *args: Any, **kwargs: Any) -> Any:
    state = session.current()
    for warning in state.suite_warnings():
        log.warning(printable(warning))
    for environment in environments:
        provision(environment, state.project)
    benchmarks = original(conf, repo, environments, *args, **kwargs)

    cases: list[Case] = []
    if any(map(is_ours, benchmarks._all_benchmarks.values())):
        os.environ.update(state.options.as_environment())  # for the processes that stock asv starts
        side = state.side_in(environments[0])
        cases = _at_asvs_positions(side.discover(), benchmarks._all_benchmarks)
        side.pool.close()
        _describe_method(benchmarks, cases, state)
    _select(benchmarks, cases, state, kwargs.get("regex") or [])
    return benchmarks


def _at_asvs_positions(cases: list[Case], known: dict[str, Any]) -> list[Case]:
    """asv listed the values in another process, where those from a set had another order."""
    positions = {
        key: index
        for name in known.keys() & {case.benchmark for case in cases}
        for index, key in keys_of(name, known[name]["params"], None).items()
    }
    return [
        replace(case, index=positions.get((case.benchmark, case.asv_params), case.index)) for case in cases
    ]


def _describe_method(benchmarks: Any, cases: list[Case], state: Session) -> None:
    """Times taken in another way get another version, so that asv does not compare them with the rest."""
    if state.settings.stock:
        return
    suffix = "+cold" if state.settings.cold_cache else ""
    if state.options.threads != state.hardware.cpu_count:
        suffix += f"+{state.options.threads}threads"
    for name in {case.benchmark for case in cases}:
        benchmarks._all_benchmarks[name]["version"] += suffix
        benchmarks._all_benchmarks[name]["rounds"] = 1


def _select(benchmarks: Any, ours: list[Case], state: Session, regex: str | list[str]) -> None:
    """Puts our selection in the place of asv's."""
    known, patterns = benchmarks._all_benchmarks, [regex] if isinstance(regex, str) else regex
    plain = [case for each in known.values() if not is_ours(each) for case in plain_cases(each)]
    for name, each in benchmarks._all_benchmarks.items():
        for warning in () if is_ours(each) else empty_axes(name, each["param_names"], each["params"]):
            log.warning(printable(warning))
    methods = {name for name, each in benchmarks.items() if is_ours(each) and each["type"] == "time"}
    for name in methods - {case.benchmark for case in ours}:
        log.warning(f"{name} is not run: a timing class runs under the name that it is defined with.")
    if state.is_profiling:  # a method's name stands for its cases
        named = {case.benchmark for case in ours if any(re.search(each, case.benchmark) for each in patterns)}
        patterns = [*patterns, *(rf"^{re.escape(name)}\(" for name in named)]
    selection = replace(state.selection, patterns=patterns, preset=state.settings.preset if ours else None)
    indices: dict[str, list[int | None]] = {}
    state.cases.clear()
    for case in selection.apply(plain + ours):
        names = [case.benchmark]
        if case.source.checks_results:  # a pattern may ask for the error alone
            is_named = (re.search(each, name) for each in patterns for name in (case.name, case.asv_name))
            state.cases[case] = not patterns or any(is_named)
            names = names * state.cases[case] + [error_series(case.benchmark)] * (not state.is_profiling)
        for name in filter(known.__contains__, names):
            indices.setdefault(name, []).append(case.index)
    benchmarks.clear()
    benchmarks.update({name: known[name] for name in indices})
    benchmarks.benchmark_selection.update({name: indices[name] for name in indices if known[name]["params"]})
