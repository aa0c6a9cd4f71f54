"""Findings in the sampled stacks: which of the project's functions changed in time, and on which line."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelwatch.explain.attribution import Passage
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.parts import bare_name
from kernelwatch.explain.profiles import (
    NEARLY_ALL,
    ProfiledCase,
    Shift,
    WeightedStacks,
    is_named,
    line_of,
    most_of,
    shifts,
    tally,
)
from kernelwatch.explain.suspects import Suspect
from kernelwatch.formatting.sentences import quoted
from kernelwatch.model.profiles import Frame, Stack

_LEAST_SHARE = 0.3  # of the change
_MOST_FUNCTIONS = 2


def stack_findings(
    case: ProfiledCase,
    suspects: Sequence[Suspect] = (),
    by_edit: Sequence[Mapping[Stack, Passage]] = (),
) -> Iterator[Finding]:
    """The edited functions come first, with all that they call; then where the time is in the end."""
    if not case.has_telling_stacks:
        return
    named: list[str] = []
    for suspect in suspects:
        if (shift := suspect.shift) and shift.share >= _LEAST_SHARE:
            frames = [
                {stack: owner.frame for stack, owner in side.items() if owner.suspect is suspect}
                for side in by_edit
            ]
            counted = tally(
                (frame.function, case.stacks[side][stack])
                for side in (0, 1)
                for stack, frame in frames[side].items()
            )
            named += counted
            yield from _finding(case, frames, _subject(suspect, counted), shift)
    owners = [{stack: _owner_of(case, stack) for stack in side} for side in case.stacks]
    functions = [
        tally((owners[side][stack].function, count) for stack, count in case.stacks[side].items())
        for side in (0, 1)
    ]
    for name, shift in list(shifts(functions, case.seconds).items())[: _MOST_FUNCTIONS - bool(named)]:
        # Work that an edit only moved into a helper would count as that helper's growth.
        was_moved = named and not (shift.base and shift.head)
        if name and name not in named and shift.share >= _LEAST_SHARE and not was_moved:
            frames = [
                {stack: each for stack, each in side.items() if each.function == name} for side in owners
            ]
            for finding in _finding(case, frames, quoted(name), shift):
                yield finding._replace(kind="callee") if named else finding


def _subject(suspect: Suspect, samples: Mapping[str, float]) -> str:
    """Where an edit's time is: in itself, or in the functions that use it. `samples` are by function."""
    edit, names = (
        suspect.edit,
        tally((name.partition(".<locals>")[0], count) for name, count in samples.items()),
    )
    if edit.part.is_function and bare_name(most_of(names)) in (bare_name(edit.part.name), *edit.part.nested):
        return f"{quoted(edit.name)}, which the change edits,"
    if names[most_of(names)] > NEARLY_ALL * sum(names.values()):
        return quoted(most_of(names))
    return f"the functions that use the edited {quoted(edit.name)}"


def _finding(
    case: ProfiledCase, frames: Sequence[Mapping[Stack, Frame]], subject: str, shift: Shift
) -> Iterator[Finding]:
    """`frames` has, for each side, the function's frame in each stack that counts for it."""
    lines = [
        tally((line_of(owned[stack]) if stack in owned else "", count) for stack, count in stacks.items())
        for owned, stacks in zip(frames, case.stacks, strict=True)
    ]
    line = next(filter(None, shifts(lines, case.seconds)), "")
    is_all_there_is = all(
        part > NEARLY_ALL * whole for part, whole in zip(shift[:2], case.seconds, strict=True)
    )
    # Compiled code may lose its frame in one side's stacks, as when it runs in parallel there.
    if (is_all_there_is or shift.exceeds_the_change) and not line:
        return
    text = f"The time in {subject} went {shift.with_its_share()}"
    if line:
        frame = next(each for each in frames[bool(case.is_worse)].values() if line_of(each) == line)
        text += f", most of all at {quoted(f'{Path(frame.file).name}:{frame.line}')}, {quoted(line)}"
    yield Finding("line" if is_all_there_is else "profile", f"{text}.", case.is_worse)


def _owner_of(case: ProfiledCase, stack: Stack) -> Frame:
    """The innermost frame in the project's own code, so that a library's time counts for its caller."""
    return next((each for each in reversed(stack) if is_named(each) and case.owns(each)), Frame("", ""))


def for_flame_graph(stacks: WeightedStacks) -> dict[tuple[str, ...], float]:
    names = ([frame.function for frame in stack] for stack in stacks)
    return dict(tally(zip(map(tuple, names), stacks.values(), strict=True)))
