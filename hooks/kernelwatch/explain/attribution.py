"""Each edit's share of a change in time, by the sampled stacks."""

import math
import re
from collections.abc import Collection, Sequence

from kernelwatch.explain.edits import Edit
from kernelwatch.explain.execution import Execution, Function
from kernelwatch.explain.parts import UNNAMED
from kernelwatch.explain.profiles import ProfiledCase, Stack, shifts, tally
from kernelwatch.explain.suspects import SEEN, Suspect, Use
from kernelwatch.model.profiles import Frame

MOST_OF_THE_CHANGE = 0.6
_MORE_CALLS = 1.2

_EditedFrame = tuple[Function, Frame]
Owner = tuple[Suspect, Frame]  # an edit, and the frame in which a sample passed through it


class Attribution:
    """A sample counts for the innermost edit on its stack, unless that one is merely called more often."""

    def __init__(self, case: ProfiledCase, suspects: Sequence[Suspect], execution: Execution) -> None:
        self._case, self._execution, self._source_map = case, execution, execution.source_map
        self._suspects: dict[Function, Suspect] = {}
        for suspect in sorted(suspects, key=lambda each: each.use):
            if suspect.use < Use.UNSEEN:
                self._suspects = dict.fromkeys(suspect.users, suspect) | self._suspects
        # A function's own edit comes before any that it only uses.
        self._suspects |= {function: each for each in suspects for function in each.functions}
        self._files = {file for file, _ in self._suspects}
        used = sorted(suspects, key=lambda each: -each.use)  # of two with one name, the later is kept
        self._by_word = {name.rpartition(".")[2]: (file, name) for file, name in self._suspects}
        for suspect in (each for each in used if each.functions):
            names = {suspect.edit.part.name.rpartition(".")[2], *suspect.edit.part.nested}
            self._by_word |= dict.fromkeys(names, suspect.functions[-1])
        edited = [
            {stack: self._edited_frames(side, stack) for stack in stacks}
            for side, stacks in enumerate(case.stacks)
        ]
        passing = self._merely_called_more(edited)
        self.owners: list[dict[Stack, Owner]] = [{} for _ in edited]
        for owners, stacks in zip(self.owners, edited, strict=True):
            for stack, frames in stacks.items():
                if frames:
                    function, frame = ([each for each in frames if each[0] not in passing] or frames[:1])[-1]
                    owners[stack] = self._suspects[function], frame

    def add_shifts(self) -> None:
        """Gives each edit the shift of its time, where that stands out from the noise."""
        suspects = {id(each): each for each in self._suspects.values()}
        samples = [
            tally((id(owners[stack][0]) if stack in owners else 0, count) for stack, count in stacks.items())
            for owners, stacks in zip(self.owners, self._case.stacks, strict=True)
        ]
        for key, shift in shifts(samples, self._case.seconds).items() if samples else ():
            if key:
                suspects[key].shift = shift

    def _edited_frames(self, side: int, stack: Stack) -> list[_EditedFrame]:
        functions = ((self._function_of(side, frame), frame) for frame in stack)
        return [(function, frame) for function, frame in functions if function and function in self._suspects]

    def _function_of(self, side: int, frame: Frame) -> Function | None:
        if not frame.file.endswith(".py"):  # compiled code, which has only a name to go by
            name = re.split(r"[(<]|\._omp|\.(?:part|isra|constprop|cold)", frame.function)[0]
            return self._by_word.get(re.split(r"[:. ]", name)[-1]) if self._case.owns(frame) else None
        name_of_file = self._source_map.name_of(side, frame.file)
        if name_of_file and self._source_map.file_of(name_of_file) in self._files:
            if frame.function == "<module>":
                return self._source_map.file_of(name_of_file), UNNAMED
            return self._source_map.function_at(side, name_of_file, frame.line)
        return None

    def _merely_called_more(self, edited: Sequence[dict[Stack, list[_EditedFrame]]]) -> set[Function]:
        """The functions whose time follows the number of their calls, which is their caller's doing."""
        samples = [
            tally((function, counts[stack]) for stack, frames in side.items() for function in dict(frames))
            for side, counts in zip(edited, self._case.stacks, strict=True)
        ]
        sides = zip(self._case.seconds, self._case.stacks, strict=True)
        seconds_a_sample = [seconds / sum(counts.values()) for seconds, counts in sides]

        def follows_its_calls(function: Function) -> bool:
            base, head = self._suspects[function].edit.parts
            if not (base and head):
                return self._suspects[function].edit.part.is_function
            if base.header != head.header:  # it may have lost a cache
                return False
            counts = self._execution.of(function).counts
            fewer, more = counts if self._case.is_worse else counts[::-1]
            if not (fewer and more):
                return fewer != more
            before, after = (max(1, samples[side][function]) * seconds_a_sample[side] for side in (0, 1))
            return more > _MORE_CALLS * fewer and 2 * math.log(more / fewer) > abs(math.log(after / before))

        return set(filter(follows_its_calls, samples[0] | samples[1]))


def in_order(
    suspects: Sequence[Suspect], is_worse: bool | None, clue: str, cleared: Collection[Edit]
) -> list[Suspect]:
    """The edits to report, the likeliest cause first. Those that `clue` names lead."""
    words = set(re.findall(r"[\w.]+", clue))
    words |= {each for word in words for each in word.split(".")}

    def rank(suspect: Suspect) -> tuple[float, ...]:
        edit, is_named = suspect.edit, suspect.edit.part.word in words
        is_named |= not edit.part.name and edit.path.rpartition("/")[2].partition(".")[0] in words
        weight = -suspect.weight if is_worse is False else suspect.weight
        share = suspect.shift.share if suspect.shift else 0.0
        # A function that one side lacks is mostly a part of its caller's edit.
        return not is_named, -share, suspect.use, edit in cleared, not all(edit.parts), -weight

    ordered = sorted(suspects, key=rank)
    if sum(each.shift.share for each in ordered if each.shift) > MOST_OF_THE_CHANGE:
        return [each for each in ordered if each.shift or each.use in SEEN]
    return [each for each in ordered if each.use < Use.UNSEEN] or ordered
