"""Each edit's share of a change in time, by the sampled stacks."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from kernelwatch.explain.execution import Execution, FunctionKey
from kernelwatch.explain.parts import UNNAMED, bare_name
from kernelwatch.explain.profiles import ProfiledCase, line_of, shifts, tally
from kernelwatch.explain.suspects import Suspect, Use
from kernelwatch.model.profiles import Frame, Stack

_MORE_CALLS = 1.2
_RIVALRY = 0.25  # of an edit's samples; another edit that these pass through may be the cause as well


class Passage(NamedTuple):
    """A frame in which a sample passes through an edit."""

    suspect: Suspect
    frame: Frame
    function: FunctionKey
    is_direct: bool  # the frame's line is new, or it is another's edit that the line uses


class Attribution:
    """A sample counts for the innermost edit on its stack, unless that one is merely called more often."""

    def __init__(self, case: ProfiledCase, suspects: Sequence[Suspect], execution: Execution) -> None:
        self._case, self._execution = case, execution
        self._edited = {function: each for each in suspects for function in each.functions}
        self._used = defaultdict[FunctionKey, list[Suspect]](list)
        for suspect in sorted(suspects, key=lambda each: each.use):
            for function in suspect.users:
                self._used[function].append(suspect)
        self._files = {file for file, _ in (*self._edited, *self._used)}
        self._by_word = {bare_name(function[1]): function for function in self._used}
        for suspect in sorted(self._edited.values(), key=lambda each: -each.use):  # the later is kept
            names = {bare_name(suspect.edit.part.name), *suspect.edit.part.nested}
            self._by_word |= dict.fromkeys(names, suspect.functions[-1])
        passage = cache(self._passage)
        self._passages = [
            {stack: [each for frame in stack if (each := passage(side, frame))] for stack in stacks}
            for side, stacks in enumerate(case.stacks)
        ]
        self._called_more = self._merely_called_more()
        self.owners = [
            {stack: self._owner_among(passages) for stack, passages in side.items() if passages}
            for side in self._passages
        ]

    def add_shifts(self) -> None:
        """Gives each edit the shift of its time, where that stands out from the noise, and its rivals."""
        samples = [
            tally(
                (owners[stack].suspect if stack in owners else None, count) for stack, count in stacks.items()
            )
            for owners, stacks in zip(self.owners, self._case.stacks, strict=True)
        ]
        slower = int(bool(self._case.is_worse))
        counts, owners = self._case.stacks[slower], self.owners[slower]
        gross = shifts(samples, self._case.seconds)
        for suspect, net in shifts([self._base_by_heads_edits(), samples[1]], self._case.seconds).items():
            if suspect and suspect in gross:
                owned, total = (
                    [each for each in owners if owners[each].suspect is suspect],
                    samples[slower][suspect],
                )
                met = tally((rival, counts[each]) for each in owned for rival in self._met_in(slower, each))
                suspect.shift = gross[suspect]._replace(share=min(net.share, gross[suspect].share))
                suspect.is_direct = sum(counts[each] for each in owned if owners[each].is_direct) > total / 2
                suspect.rivals = [
                    each for each in met if each is not suspect and met[each] > _RIVALRY * total
                ]

    def _base_by_heads_edits(self) -> dict[Suspect | None, float]:
        """Base's samples. Those of a line that only moved count for the edit that has it on head."""
        gained = defaultdict[str, set[Suspect]](set)
        for owner in self.owners[1].values():
            gained[_line_of_one_side(owner)].add(owner.suspect)

        def heir_of(owner: Passage | None) -> Suspect | None:
            if owner and (line := _line_of_one_side(owner)) and len(gained[line]) == 1:
                return next(iter(gained[line]))
            return owner.suspect if owner else None

        return tally(
            (heir_of(self.owners[0].get(stack)), count) for stack, count in self._case.stacks[0].items()
        )

    def _met_in(self, side: int, stack: Stack) -> list[Suspect]:
        """The edits that may have a part in the sample's time, from the frame of its owner inwards."""
        passages = self._passages[side][stack]
        inner = passages[passages.index(self.owners[side][stack]) :]
        met = [self._edited[each.function] for each in inner if each.function in self._edited]
        met += [suspect for each in inner for suspect in self._used[each.function] if _is_hidden(suspect)]
        return list(dict.fromkeys([*met, *(each.suspect for each in inner)]))

    def _owner_among(self, passages: Sequence[Passage]) -> Passage:
        owner = passages[-1]
        for outer in reversed(passages[:-1]):
            edit = owner.suspect.edit
            # A helper that one side lacks belongs to the edit that calls it. An override has no such caller.
            is_a_helper = edit.part.is_function and not all(edit.parts)
            if not (outer.is_direct if is_a_helper else owner.function in self._called_more):
                break
            owner = outer
        return owner

    def _passage(self, side: int, frame: Frame) -> Passage | None:
        if not (function := self._function_of(side, frame)):
            return None
        edited, line = self._edited.get(function), line_of(frame)
        if edited and not (line and edited.edit.keeps(line)):
            return Passage(edited, frame, function, True)
        words = set(re.findall(r"\w+", line))
        if named := next((each for each in self._used[function] if each.edit.part.word in words), None):
            return Passage(named, frame, function, True)
        if edited:
            return Passage(edited, frame, function, False)
        # A name that comes or goes serves another edit, and what only may have run needs a line to show it.
        certain = (each for each in self._used[function] if all(each.edit.parts) or not function[1])
        is_compiled = self._execution.of(function).is_compiled
        used = next((each for each in certain if each.use is not Use.POSSIBLE or is_compiled), None)
        return Passage(used, frame, function, not line) if used else None

    def _function_of(self, side: int, frame: Frame) -> FunctionKey | None:
        if not frame.file.endswith(".py"):  # compiled code, which has only a name to go by
            name = re.split(r"[(<]|\._omp|\.(?:part|isra|constprop|cold)", frame.function)[0]
            return self._by_word.get(re.split(r"[:. ]", name)[-1]) if self._case.owns(frame) else None
        source_map = self._execution.source_map
        name_of_file = source_map.name_of(side, frame.file)
        if not name_of_file or source_map.file_of(name_of_file) not in self._files:
            return None
        if frame.function == "<module>":
            return source_map.file_of(name_of_file), UNNAMED
        return source_map.function_at(side, name_of_file, frame.line)

    def _merely_called_more(self) -> set[FunctionKey]:
        """The functions whose time follows the number of their calls, which is their caller's doing."""
        samples = [
            tally(
                (function, counts[stack])
                for stack, passages in side.items()
                for function in {each.function for each in passages}
            )
            for side, counts in zip(self._passages, self._case.stacks, strict=True)
        ]
        sides = zip(self._case.seconds, self._case.stacks, strict=True)
        seconds_a_sample = [seconds / sum(counts.values()) for seconds, counts in sides]

        def follows_its_calls(function: FunctionKey) -> bool:
            parts = self._edited[function].edit.parts if function in self._edited else ()
            if len({each.header for each in parts if each}) > 1:  # it may have lost a cache
                return False
            counts = self._execution.of(function).counts
            fewer, more = counts if self._case.is_worse else counts[::-1]
            if not (fewer and more):
                return fewer != more
            before, after = (max(1, samples[side][function]) * seconds_a_sample[side] for side in (0, 1))
            return more > _MORE_CALLS * fewer and 2 * math.log(more / fewer) > abs(math.log(after / before))

        return set(filter(follows_its_calls, samples[0] | samples[1]))


def _line_of_one_side(owner: Passage) -> str:
    """The text of its line, if its own edit adds or removes that."""
    line, suspect = line_of(owner.frame), owner.suspect
    return line if owner.function in suspect.functions and not suspect.edit.keeps(line) else ""


def _is_hidden(suspect: Suspect) -> bool:
    """Whether no stack shows it, since it is a value, is inlined or runs elsewhere."""
    return all(suspect.edit.parts) or suspect.edit.part.is_function
