"""Findings in the sampled stacks: which of the project's functions changed in time, and on which line."""

import linecache
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.profiles import NEARLY_ALL, ProfiledCase, shifts, tally
from kernelwatch.formatting.sentences import quoted
from kernelwatch.model.profiles import STACKS, Frame, Stacks

_LEAST_SHARE = 0.3  # of the change
_MOST_FUNCTIONS = 2


def stack_findings(case: ProfiledCase, is_own: Callable[[str], bool]) -> Iterator[Finding]:
    if case.is_worse is None or case.is_hidden_by_the_host or not (sides := case.pair_of(STACKS)):
        return
    owners = [tally((_owner_of(stack, is_own), count) for stack, count in each.items()) for each in sides]
    functions = [tally((frame.function, count) for frame, count in side.items()) for side in owners]
    lines = [
        tally(((frame.function, _text_of(frame)), count) for frame, count in side.items()) for side in owners
    ]
    moved_lines = shifts(lines, case.seconds)
    for name, shift in list(shifts(functions, case.seconds).items())[:_MOST_FUNCTIONS]:
        line = next((text for function, text in moved_lines if function == name), "")
        is_all_there_is = all(side[name] > NEARLY_ALL * side.total() for side in functions)
        if not name or shift.share < _LEAST_SHARE or (is_all_there_is and not line):
            continue
        text = f"The time in {quoted(name)} went {shift}, {shift.share:.0%} of the change"
        if line:
            slower = owners[case.is_worse]
            frame = next(each for each in slower if (each.function, _text_of(each)) == (name, line))
            text += f", most of all at {quoted(f'{Path(frame.file).name}:{frame.line}')}, {quoted(line)}"
        yield Finding("line" if is_all_there_is else "profile", f"{text}.", case.is_worse)


def _owner_of(stack: tuple[Frame, ...], is_own: Callable[[str], bool]) -> Frame:
    """The innermost frame in the project's own code, so that a library's time counts for its caller."""
    named = (
        each for each in reversed(stack) if each.function != Path(each.file).name and each.function[0] != "("
    )
    return next((each for each in named if not each.file or is_own(each.file)), Frame("", ""))


def _text_of(frame: Frame) -> str:
    """The frame's source line. Lines are matched by their text, since edits shift line numbers."""
    return linecache.getline(frame.file, frame.line).strip() if frame.line else ""


def for_flame_graph(stacks: Stacks) -> dict[tuple[str, ...], int]:
    names = ([frame.function for frame in stack] for stack in stacks)
    return dict(tally(zip(map(tuple, names), stacks.values(), strict=True)))
