"""One verdict from the reports of several jobs.

Each job has already taken only its part of the false-alarm budget, so the cases keep their verdicts. What is
left to establish is that the parts add up to one whole comparison.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwatch.gate.report.summary import Report
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.shards import Shard


def merge_reports(reports: Sequence[Report], unreadable: Sequence[str] = ()) -> Report:
    # A job that stopped early may not have resolved the commits' names.
    compared = [each for each in reports if each.cases or not each.problem] or reports[:1]
    if len(pairs := _distinct(f"{each.base[:10]} -> {each.head[:10]}" for each in compared)) > 1:
        raise BadInputError(f"the reports compare different commits: {', '.join(pairs)}")
    specs = (each.environments for each in compared)
    if (
        len(pairs := _distinct(f"{each.base} -> {each.head}" if each else "a shared one" for each in specs))
        > 1
    ):
        raise BadInputError(f"the reports compare different environments: {', '.join(pairs)}")
    first = compared[0] if compared else Report("", "")
    merged = Report(first.base, first.head, first.head_is_working_tree, environments=first.environments)
    ordered = sorted(reports, key=lambda each: [Shard.parse(at).number for at in (each.runner, each.shard)])
    for each in ordered:
        suffix = f" [{each.machine}]" if Shard.parse(each.runner).number > 1 else ""
        merged.cases += [replace(case, name=case.name + suffix) for case in each.cases]
    merged.machine = ", ".join(_distinct(each.machine for each in ordered)) or None
    merged.selected = sum({Shard.parse(each.runner): each.selected for each in compared}.values())
    merged.strict = any(each.strict for each in reports)
    merged.seconds = max((each.seconds for each in reports), default=0.0)
    merged.notes = _distinct(note for each in ordered for note in each.notes)
    merged.sources = {
        role: _distinct(source for each in ordered for source in each.sources.get(role, ()))
        for role in merged.sources
    }
    merged.log = next((each.log for each in ordered if each.log), None)
    problems = [*unreadable, *_gaps(ordered), *(each.problem for each in ordered)]
    merged.problem = "; ".join(_distinct(problems)) or None
    return merged


def _gaps(reports: Sequence[Report]) -> Iterator[str]:
    if not reports:
        yield "no job left a report"
        return
    by_runner: dict[Shard, list[Report]] = defaultdict(list)
    for each in reports:
        by_runner[Shard.parse(each.runner)].append(each)
    yield from _incomplete("runner", list(by_runner))
    for runner, group in by_runner.items():
        gaps = list(_incomplete("shard", [Shard.parse(each.shard) for each in group]))
        names = [case.name for each in group for case in each.cases if not case.compiled]
        whole = {each.selected for each in group} == {len(names)} == {len(set(names))}
        if not gaps and not whole and not any(each.problem for each in group):
            hint = "give them one selection and one file of durations"
            gaps = [f"the shards did not divide the same cases; {hint}"]
        yield from (gap + (f" (runner {runner})" if runner.count > 1 else "") for gap in gaps)


def _incomplete(what: str, parts: Sequence[Shard]) -> Iterator[str]:
    names = Counter(map(str, parts))
    if len({part.count for part in parts}) > 1:
        yield f"the {what}s are parts of different wholes: {', '.join(names)}"
    elif missing := Shard.missing(names, parts[0].count):
        yield f"there is no report of {what} {missing}"
    yield from (f"there are {count} reports of {what} {name}" for name, count in names.items() if count > 1)


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
