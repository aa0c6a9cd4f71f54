"""A change as edits, each to one function, to one global name, or to one file that is not code."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath

from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import CHECKOUT
from kernelwatch.explain.parts import SourcePart, is_compiled, parts_of


class OutOfTimeError(Exception):
    """Reading the change takes longer than the gate may."""


@dataclass(frozen=True, eq=False)
class Edit:
    paths: Sequence[str]  # in the repository, on base and on head; they differ if a function moved
    parts: Sequence[SourcePart | None]  # None on the side that lacks it
    is_whole_file: bool = False

    @property
    def part(self) -> SourcePart:
        part = self.parts[1] or self.parts[0]
        assert part
        return part

    @property
    def path(self) -> str:
        return self.paths[1]

    @property
    def is_compiled(self) -> bool:
        return is_compiled(self.path)

    @property
    def name(self) -> str:
        """What was edited: the part, the one function within it that differs, or else the file."""
        base, head = self.parts
        if base and head:
            for name, code in reversed(head.nested.items()):
                if name in base.nested and base.code.replace(base.nested[name], code) == head.code:
                    return f"{head.name}.{name}"
        return self.part.name or self.path

    @property
    def size(self) -> int:
        """About how many lines it adds or removes."""
        return sum(
            not self.keeps(line.strip()) for each in self.parts if each for line in each.lines.values()
        )

    def keeps(self, line: str) -> bool:
        """Whether both sides have this line, without its indentation."""
        return line in self._kept_lines

    @cached_property
    def _kept_lines(self) -> set[str]:
        base, head = (
            {line.strip() for line in each.lines.values()} if each else set() for each in self.parts
        )
        return base & head

    @property
    def label(self) -> str:
        return f"{self.path}::{self.part.name}" if self.part.name else self.path


class Edits:
    """Reads a file only once a case has used it, since a change may edit thousands."""

    def __init__(self, change: Change) -> None:
        self.change, self.deadline = change, math.inf
        self.parts_in, self.words_in, self.parse = (
            cache(self._parts_in),
            cache(self._words_in),
            cache(parts_of),
        )
        self.to_file, self.to_statements = cache(self._to_file), cache(self._to_statements)
        self.sources_of, self._to_parts = cache(change.sources_of), cache(self._compared)
        self._moves: dict[tuple[Edit, Edit], Edit] = {}

    def check_the_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTimeError

    def to_parts_of(self, paths: Sequence[str]) -> list[Edit]:
        """What only moved from one of these files to another is no edit."""
        edits = dict.fromkeys(each for path in paths for each in self._to_parts(path))
        movable = [
            each for each in edits if each.part.name and not each.part.is_import and not all(each.parts)
        ]
        removed = {each.part.name: each for each in movable if each.parts[0]}
        for new in (each for each in movable if each.parts[1] and each.part.name in removed):
            old = removed.pop(new.part.name)
            del edits[old], edits[new]
            if old.part.code != new.part.code:
                moved = Edit((old.path, new.path), (old.part, new.part))
                edits[self._moves.setdefault((old, new), moved)] = None
        return list(edits)

    def exists(self, side: int, path: str) -> bool:
        return self.change.files[side].path_of(f"{CHECKOUT}/{path}").exists()

    def text_of(self, side: int, name: str) -> str:
        return self.change.files[side].text_of(name).decode("utf-8-sig", "replace")

    def _parts_in(self, side: int, name: str) -> dict[str, SourcePart] | None:
        self.check_the_time()
        return self.parse(PurePath(name).name, self.text_of(side, name))

    def _words_in(self, side: int, name: str) -> set[str]:
        self.check_the_time()
        return set(re.findall(r"\w+", self.text_of(side, name)))

    def _to_file(self, path: str) -> Edit:
        texts = (self.text_of(side, f"{CHECKOUT}/{path}") for side in (0, 1))
        parts = (SourcePart("", False, dict(enumerate(text.splitlines(), 1)), text) for text in texts)
        return Edit(
            (path, path), [each if self.exists(side, path) else None for side, each in enumerate(parts)], True
        )

    def _to_statements(self, path: str) -> Edit:
        """All the edits outside the file's functions, as one."""
        statements = [each for each in self._to_parts(path) if not each.part.is_function]
        parts = [SourcePart("", False), SourcePart("", False)]
        for edit in statements:
            for merged, part in zip(parts, edit.parts, strict=True):
                merged.lines |= part.lines if part else {}
        return Edit((path, path), parts, True)

    def _compared(self, path: str) -> list[Edit]:
        base, head = (self.parts_in(side, f"{CHECKOUT}/{path}") for side in (0, 1))
        is_too_large = any(files.is_large(f"{CHECKOUT}/{path}") for files in self.change.files)
        if base is None or head is None or is_too_large:
            return [self.to_file(path)] if any(self.to_file(path).parts) else []
        pairs = (_without_a_reimport(base.get(name), head.get(name)) for name in head | base)
        return [Edit((path, path), pair) for pair in pairs if code_in(pair[0]) != code_in(pair[1])]


def _without_a_reimport(*parts: SourcePart | None) -> list[SourcePart | None]:
    """A function that is now imported from elsewhere has left its file."""
    has_a_function = any(each and each.is_function for each in parts)
    return [
        None if has_a_function and each and each.is_import and not each.is_function else each
        for each in parts
    ]


def code_in(part: SourcePart | None) -> str | None:
    return part.code if part else None
