"""Which of a commit's functions one case ran."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath

from kernelwatch.explain.edits import Edits
from kernelwatch.explain.parts import UNNAMED, SourcePart, bare_name
from kernelwatch.model.profiles import Calls
from kernelwatch.model.traces import Code, Reach

FunctionKey = tuple[str, str]  # its file, and its name there; a module's own code is `UNNAMED`


class SourceMap:
    """Says which function of a commit a line is in. An edited file goes by its path in the repository."""

    def __init__(self, edits: Edits) -> None:
        self.edits = edits
        self.name_of, self._by_line = cache(self._name_of), cache(self._functions_by_line)

    def file_of(self, name: str) -> str:
        sources = self.edits.sources_of(name) if name.endswith(".py") else []
        return sources[0] if sources else name

    def function_at(self, side: int, name: str, line: int) -> FunctionKey | None:
        """A nested function counts as the one around it."""
        function = self._by_line(side, name).get(line)
        return (self.file_of(name), function) if function else None

    def _name_of(self, side: int, path: str) -> str | None:
        change = self.edits.change
        names = change.files[side].names_in_commit([os.path.realpath(path)] if path.startswith("/") else [])
        return next((each for each in names if not change.is_a_dependency(each)), None)

    def _functions_by_line(self, side: int, name: str) -> dict[int, str]:
        parts = (self.edits.parts_in(side, name) or {}).values()
        return {line: each.name for each in parts if each.is_function for line in each.lines}


@dataclass
class Sighting:
    """How one function was seen, on either side."""

    is_traced: bool = False  # in the first pair, with its imports and its setup
    is_timed: bool = False  # in a profiled call
    is_compiled: bool = False  # by Numba or Triton
    counts: list[int] = field(default_factory=lambda: [0, 0])  # its calls in the timed one, on each side
    added_weight: float = 0.0  # how much more it costs on head, roughly
    sides: set[int] = field(default_factory=set)  # on which it was seen


class Execution:
    """What the first pair's traces show, and any profiles. A file is parsed only once it is asked about."""

    def __init__(
        self,
        source_map: SourceMap,
        reach: Reach,
        calls: Sequence[dict[Code, Calls]] = (),
        sources: Sequence[Iterable[Code]] = (),
    ) -> None:
        """`sources` holds, for each side, the code from which the timed call's programs were compiled."""
        self.source_map, self.reach, self.has_calls = source_map, reach, bool(calls)
        traces = list(filter(None, reach.traces))
        self.lacks_a_side = len(traces) < 2
        self.is_partial = self.lacks_a_side or reach.is_borrowed or any(each.is_partial for each in traces)
        self.has_compiled = any(each.compiled for each in traces)
        self.loaded: set[tuple[int, str]] = set()  # each side's files, by their names
        self._seen = defaultdict[str, list[tuple[int, str, Code, Sighting]]](list)
        self._sightings_in, self._parts_that_name = cache(self._sightings), cache(self._mentions_of)
        self.sides_loading = cache(self._sides_loading)
        for side, trace in enumerate(reach.traces):
            if trace:
                weights = {} if calls or self.lacks_a_side else trace.weights
                for code in trace.ran:
                    self._add(side, code, Sighting(is_traced=True, added_weight=weights.get(code, 0.0)))
                for code in trace.compiled:
                    self._add(side, code, Sighting(is_compiled=True))
                self.loaded |= {
                    (side, name) for each in trace.loaded if (name := source_map.name_of(side, each))
                }
        for side, counted in enumerate(calls):
            for code, each in counted.items():
                self._add(side, code, Sighting(False, True, False, [each.count] * 2, each.weight))
        for side, codes in enumerate(sources):
            for code in codes:
                self._add(side, code, Sighting(is_timed=True))

    def of(self, function: FunctionKey) -> Sighting:
        return self._sightings_in(function[0]).get(function[1]) or Sighting()

    def _sides_loading(self, path: str) -> set[int]:
        return {side for side, name in self.loaded if path in self.source_map.edits.sources_of(name)}

    def _add(self, side: int, code: Code, sighting: Sighting) -> None:
        if name := self.source_map.name_of(side, code.file):
            self.loaded.add((side, name))
            self._seen[self.source_map.file_of(name)].append((side, name, code, sighting))

    def _sightings(self, file: str) -> dict[str, Sighting]:
        totals = defaultdict[str, Sighting](Sighting)
        for side, name, code, seen in self._seen[file]:
            is_the_module = code.name == "<module>"
            if (
                function := (file, UNNAMED)
                if is_the_module
                else self.source_map.function_at(side, name, code.line)
            ):
                total = totals[function[1]]
                total.sides.add(side)
                total.is_traced |= seen.is_traced
                total.is_timed |= seen.is_timed
                total.is_compiled |= seen.is_compiled
                total.added_weight += seen.added_weight if side else -seen.added_weight
                if code.name == bare_name(function[1]):  # and not one nested in it
                    total.counts[side] += seen.counts[side]
        return totals

    def users_of(self, function: FunctionKey, part: SourcePart) -> dict[FunctionKey, SourcePart]:
        """The parts that name this one, and not another of the same name."""
        candidates = self._parts_that_name(part.word).items()
        return {
            key: user
            for key, (user, module) in candidates
            if self._may_mean(function[0], part, key[0], user, module)
        }

    def _may_mean(
        self, file: str, part: SourcePart, users_file: str, user: SourcePart, module: Mapping[str, SourcePart]
    ) -> bool:
        if (
            part.owner and part.word != part.owner
        ):  # any object may have the attribute, so its class must be in use
            methods = (name for name in self._sightings_in(file) if part.owner in name.split(".")[:-1])
            subclass = module.get(user.owner)
            return (
                part.owner in user.mentions
                or any(methods)
                or bool(subclass and part.owner in subclass.mentions)
            )
        if users_file == file:
            return True
        path = PurePath(file)
        names = {path.parent.name if path.stem == "__init__" else path.stem}
        if any(each.name == "*" for each, _ in self._parts_that_name(*names).values()):
            names.update(path.parts[:-1])  # its packages may offer all that it defines
        binding = user if user.is_import else module.get(part.word)
        if binding and binding.is_import and (binding.mentions & names or not binding.is_from_a_module):
            return True
        imports = (each for each in module.values() if each.is_import and each.mentions & names)
        through_an_import = any(
            each.name in user.mentions or (each.name == "*" and not binding) for each in imports
        )
        return through_an_import or not names.isdisjoint(user.mentions)

    def _mentions_of(self, word: str) -> dict[FunctionKey, tuple[SourcePart, dict[str, SourcePart]]]:
        """Each with all the parts of its module."""
        edits, users = self.source_map.edits, {}
        for side, name in sorted(self.loaded):
            if name.endswith(".py") and word in edits.words_in(side, name):
                for part in (module := edits.parts_in(side, name) or {}).values():
                    # A class's bases and special attributes act on its methods, which need not name them.
                    if word in part.mentions or (part.is_function and word == part.owner):
                        users[self.source_map.file_of(name), part.name] = part, module
        return users
