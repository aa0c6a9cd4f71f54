"""The finding that says which operations of a compiled program changed, the costliest first."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.places import Places
from kernelwatch.formatting.sentences import listed, moved, quoted
from kernelwatch.model.profiles import CompiledOperation

_Operations = Sequence[CompiledOperation]

_OVERHEAD = 100  # the work of starting an operation, so that many small ones outweigh one that does the same
_LEAST_SHARE = 0.05  # of the smaller program's work
_LEAST_BESIDE_THE_FIRST = 0.2  # of the largest change, for another operation to be named
_MOST_OTHERS = 2


def operation_findings(
    base: _Operations, head: _Operations, places: Places, is_slower: bool
) -> Iterator[Finding]:
    """No side is called worse, since an operation's work is only an estimate."""
    before, after = _by_name(base), _by_name(head)
    least = _LEAST_SHARE * min(work_of(base), work_of(head))
    added = {name: work_of(after[name]) - work_of(before[name]) for name in sorted({*before, *after})}
    retyped = {name: _retyped_work(before[name], after[name]) for name in added}
    sizes = {name: max(abs(added[name]), retyped[name]) for name in added}
    by_size = sorted((name for name in sizes if sizes[name] > least), key=lambda name: -sizes[name])
    if not by_size:
        return
    fitting = (name for name in by_size if retyped[name] > least or (added[name] > 0) == is_slower)
    first = next(fitting, by_size[0])
    clauses = [_change_of(first, before[first], after[first], places)]
    others = [
        name
        for name in by_size
        if name != first
        and (added[name] * added[first] < 0 or sizes[name] > _LEAST_BESIDE_THE_FIRST * sizes[first])
    ]
    for verb, absent_from in (("appeared", before), ("went away", after)):
        if names := [quoted(name) for name in others if not absent_from[name]][:_MOST_OTHERS]:
            clauses.append(f"{listed(names)} {verb}")
    yield Finding("operations", f"In the compiled program, {'; '.join(clauses)}.")


def _by_name(operations: _Operations) -> dict[str, list[CompiledOperation]]:
    groups = defaultdict(list)
    for each in operations:
        groups[each.name].append(each)
    return groups


def work_of(operations: _Operations) -> float:
    return sum(each.runs * (each.work + _OVERHEAD) for each in operations)


def _retyped_work(before: _Operations, after: _Operations) -> float:
    """The work that moved to other dtypes. A narrower one can be far slower, which no estimate shows."""
    added: dict[str, float] = defaultdict(float)
    for sign, side in ((-1, before), (1, after)):
        for each in side:
            added[each.arrays.partition("[")[0] if "[" in each.arrays else ""] += sign * work_of([each])
    return min(sum(max(0.0, sign * each) for each in added.values()) for sign in (-1, 1))


def _change_of(name: str, before: _Operations, after: _Operations, places: Places) -> str:
    has_grown = work_of(after) > work_of(before)
    less, more = (before, after) if has_grown else (after, before)
    chosen = _most_added(less, more, places)
    where = places.phrase(chosen.stack)
    described = f"{quoted(name)} of {quoted(chosen.arrays)}" if chosen.arrays else quoted(name)
    if not less:
        alike = [
            each
            for each in more
            if (each.arrays, places.key(each.stack)) == (chosen.arrays, places.key(chosen.stack))
        ]
        times = f", {_runs(alike)} times a call" if _runs(alike) > 1 and _are_counted(alike) else ""
        return f"{described} appeared{where}{times}" if has_grown else f"{described}{where} went away"
    is_counted = _are_counted([*before, *after])
    counts = [_runs(side) if is_counted else len(side) for side in (before, after)]
    if counts[0] != counts[1] and (counts[1] > counts[0]) == has_grown:
        unit = "a call" if is_counted else "instructions"
        text = f"{quoted(name)} {moved(*counts)} from {counts[0]} to {counts[1]} {unit}"
        arrays = f" with {quoted(chosen.arrays)}" if chosen.arrays else ""
        return f"{text}, most of all{arrays}{where}" if arrays or where else text
    replaced = _most_added(more, less, places)
    if replaced.arrays == chosen.arrays or not replaced.arrays or not chosen.arrays:
        return f"{described}{where} does {'more' if has_grown else 'less'} work"
    old, new = (replaced, chosen) if has_grown else (chosen, replaced)
    return (
        f"{quoted(name)}{places.phrase(new.stack)} changed from {quoted(old.arrays)} to {quoted(new.arrays)}"
    )


def _most_added(less: _Operations, more: _Operations, places: Places) -> CompiledOperation:
    """The operation of `more` with the arrays, and then the line, that gained the most work over `less`."""
    keys: list[Callable[[CompiledOperation], Hashable]] = [
        lambda each: each.arrays,
        lambda each: places.key(each.stack),
    ]
    for key in keys:
        added: dict[Hashable, float] = defaultdict(float)
        for sign, side in ((-1, less), (1, more)):
            for each in side:
                added[key(each)] += sign * work_of([each])
        best = max(map(key, more), key=added.__getitem__)
        less, more = ([each for each in side if key(each) == best] for side in (less, more))
    return more[0]


def _runs(operations: _Operations) -> int:
    return sum(each.runs for each in operations)


def _are_counted(operations: _Operations) -> bool:
    return all(each.is_counted for each in operations)
