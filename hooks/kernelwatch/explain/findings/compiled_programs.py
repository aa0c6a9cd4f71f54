"""Findings in the programs of JAX and torch.compile: how often they are compiled, broken up and launched."""

from collections import Counter
from collections.abc import Iterator

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.compiled_operations import operation_findings, work_of
from kernelwatch.explain.places import Places
from kernelwatch.explain.profiles import ProfiledCase, most_of, tally
from kernelwatch.formatting.sentences import listed, moved, quoted
from kernelwatch.model.profiles import COMPILED_PROGRAMS, CompiledPrograms, CompilerEvent, Frame

_LEAST_CHANGE = 0.2  # of a number of kernels; nearly any edit of a large program moves it by one or two
_LEAST_IF_SPLIT = 1.5  # the factor of its work; a program's pieces are optimised in other ways than the whole


def compiled_program_findings(case: ProfiledCase) -> Iterator[Finding]:
    if not (sides := case.pair_of(COMPILED_PROGRAMS)):
        return
    base, head = sides
    places = Places(case.is_own)
    yield from _recompilations(base, head, places)
    fallen, recovered = (
        list(_fallbacks(base, head, places, True)),
        list(_fallbacks(head, base, places, False)),
    )
    breaks = [*fallen, *recovered] or list(_graph_breaks(base, head, places))
    launches = [] if breaks else list(_launches(base, head, places))
    yield from breaks or launches
    if not (base.is_complete and head.is_complete and base.operations and head.operations):
        return
    growth = work_of(head.operations) / work_of(base.operations)
    # An operation that left for eager code still runs, so a program that only shrank for it says nothing.
    has_grown, has_shrunk = (
        growth > _LEAST_IF_SPLIT and not recovered,
        growth < 1 / _LEAST_IF_SPLIT and not fallen,
    )
    if has_grown or has_shrunk or not (breaks or launches):
        yield from operation_findings(base.operations, head.operations, places, case.is_worse is not False)
    if not (fallen or recovered or launches):
        yield from _kernels(base, head)


def _recompilations(base: CompiledPrograms, head: CompiledPrograms, places: Places) -> Iterator[Finding]:
    before, after = base.compilations.total(), head.compilations.total()
    if before != after:
        event = _most_added(base.compilations, head.compilations, places)
        subject = quoted(event.subject) if event.subject else "a program"
        text = (
            f"Compilations {moved(before, after)} from {before} to {after} a call: {subject} "
            f"{'is' if after > before else 'was'} compiled again{places.phrase(event.stack)}"
            f"{_because(event, 'the guard {} failed')}."
        )
        yield Finding("recompilations", text, after > before)
    elif bool(base.traces) != bool(head.traces):
        where = places.phrase(_most_added(base.traces, head.traces, places).stack)
        text = f"JAX {'now traces' if head.traces else 'no longer traces'} code again on every call{where}."
        yield Finding("recompilations", text, bool(head.traces))


def _fallbacks(
    compiling: CompiledPrograms, eager: CompiledPrograms, places: Places, is_heads: bool
) -> Iterator[Finding]:
    """A function that runs uncompiled on the side `eager`, and is compiled or not refused on the other."""
    compiled = {_name_of(each) for each in compiling.sources if places.is_own(each.file)}
    compiled -= {_name_of(each) for each in eager.sources if places.is_own(each.file)}
    compiled -= {_name_of(each) for each in compiling.eager if places.is_own(each.file)}
    refusals = [sum(map(bool, side.eager.values())) for side in (compiling, eager)]
    refused = {_name_of(frame) for frame, refusal in compiling.eager.items() if refusal}
    fallen = [
        (frame, refusal)
        for frame, refusal in eager.eager.items()
        if places.is_own(frame.file)
        and (
            _name_of(frame) in compiled
            or (refusal and refusals[1] > refusals[0] and _name_of(frame) not in refused)
        )
    ]
    if not fallen:
        return
    frame, refusal = min(fallen, key=lambda each: (not each[1], each[0]))
    names = [frame.function] if refusal else sorted({each.function for each, _ in fallen})
    runs = "runs" if len(names) == 1 else "run"
    text = f"{listed([*map(quoted, names)])} {'now' if is_heads else 'no longer'} {runs} as eager code"
    if refusal and refusal.is_at_the_limit:
        text += (
            f": torch.compile reached its limit of recompilations{_because(refusal, 'the guard {} failed')}"
        )
    elif refusal:
        text += f": torch.compile gave up{places.phrase(refusal.stack)}{_because(refusal, 'of {}')}"
    kind = "recompilations" if refusal and refusal.is_at_the_limit else "graph_breaks"
    # Without a refusal, someone chose eager code, which can be the quicker.
    yield Finding(kind, f"{text}.", is_heads if refusal else None)


def _name_of(frame: Frame) -> tuple[str, str]:
    """What identifies a function on both sides, each of which has its own folder."""
    return frame.function, frame.file.rpartition("/")[2]


def _graph_breaks(base: CompiledPrograms, head: CompiledPrograms, places: Places) -> Iterator[Finding]:
    before, after = base.graph_breaks.total(), head.graph_breaks.total()
    if before != after and base.sources and head.sources:
        event = _most_added(base.graph_breaks, head.graph_breaks, places)
        text = (
            f"Graph breaks {moved(before, after)} from {before} to {after} a call: torch.compile "
            f"{'stops' if after > before else 'stopped'}{places.phrase(event.stack)}"
            f"{_because(event, 'of {}')}."
        )
        yield Finding("graph_breaks", text, after > before)


def _most_added(base: Counter[CompilerEvent], head: Counter[CompilerEvent], places: Places) -> CompilerEvent:
    """The event that the side with more of them has most often beyond the other's."""
    fewer, more = sorted((base, head), key=Counter.total)
    known, counts = (
        tally((places.key(each.stack), count) for each, count in side.items()) for side in (fewer, more)
    )
    return max(more, key=lambda each: counts[places.key(each.stack)] - known[places.key(each.stack)])


def _because(event: CompilerEvent, wording: str) -> str:
    return f", because {wording.format(quoted(event.reason))}" if event.reason else ""


def _launches(base: CompiledPrograms, head: CompiledPrograms, places: Places) -> Iterator[Finding]:
    before, after = base.launches.total(), head.launches.total()
    if not _differ(before, after):
        return
    numbers = [f"{'' if side.is_complete else 'at least '}{side.launches.total()}" for side in (base, head)]
    text = f"Compiled programs {moved(before, after)} from {numbers[0]} to {numbers[1]} a call"
    fewer, more = (
        tally((places.key(stack)[0], count) for stack, count in side.launches.items())
        for side in ((base, head) if after > before else (head, base))
    )
    function = most_of({name: count - fewer.get(name, 0) for name, count in more.items()})
    if function and after > before:
        share = "all" if more[function] == after else f"{more[function]:.0f} of them"
        text += (
            f", {share} launched by {quoted(function)}" if head.is_complete else f", in {quoted(function)}"
        )
    yield Finding("fusions", f"{text}.")


def _kernels(base: CompiledPrograms, head: CompiledPrograms) -> Iterator[Finding]:
    if not all(each.is_counted for side in (base, head) for each in side.operations):
        return
    counts = {
        "fused kernels": (base.fusions, head.fusions),
        "library calls": (base.library_calls, head.library_calls),
    }
    changes = [
        f"{what} {moved(before, after)} from {before} to {after}"
        for what, (before, after) in counts.items()
        if _differ(before, after)
    ]
    if changes:
        yield Finding("fusions", f"In the compiled program, {listed(changes)} a call.")


def _differ(before: int, after: int) -> bool:
    return abs(after - before) > _LEAST_CHANGE * min(before, after)
