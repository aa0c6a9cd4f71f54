"""A change as edits, each to one function, to one global name, or to one file that is not code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import CHECKOUT, differ
from kernelwatch.explain.parts import Part, is_compiled, parts_of
from kernelwatch.system.git import git

_MOST_COMMITS_READ = 12  # of one file; with more, all count for each of its edits


class Commit(NamedTuple):
    hash: str
    subject: str


@dataclass(frozen=True, eq=False)
class Edit:
    paths: Sequence[str]  # in the repository, on base and on head; they differ if a function moved
    parts: Sequence[Part | None]  # None on the side that lacks it
    is_whole_file: bool = False

    @property
    def part(self) -> Part:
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
    def label(self) -> str:
        return f"{self.path}::{self.part.name}" if self.part.name else self.path


class Edits:
    """Reads a file only once a case has used it, since a change may edit thousands."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self.parts_in, self.sources_of = cache(self._parts_in), cache(change.sources_of)
        self.to_file, self.commits_of = cache(self._to_file), cache(self._commits_of)
        self._to_parts, self._parts_of_blob = cache(self._compared), cache(self._parsed_blob)
        self.words_in = cache(self._words_in)
        self.to_statements = cache(self._to_statements)
        self._log_of, self._moves = cache(self._log), dict[tuple[Edit, Edit], Edit]()

    def to_parts_of(self, paths: Sequence[str]) -> list[Edit]:
        """What only moved from one of these files to another is no edit."""
        edits = [each for path in paths for each in self._to_parts(path)]
        one_sided = [each for each in edits if each.part.is_function and not all(each.parts)]
        removed = {each.part.name: each for each in one_sided if each.parts[0]}
        for new in (each for each in one_sided if each.parts[1] and each.part.name in removed):
            old = removed.pop(new.part.name)
            edits = [each for each in edits if each not in (old, new)]
            if old.part.code != new.part.code:
                moved = Edit((old.path, new.path), (old.part, new.part))
                edits.append(self._moves.setdefault((old, new), moved))
        return edits

    def exists(self, side: int, path: str) -> bool:
        return self.change.files[side].path_of(f"{CHECKOUT}/{path}").exists()

    def text_of(self, side: int, name: str) -> str:
        return self.change.files[side].text_of(name).decode("utf-8-sig", "replace")

    def _parts_in(self, side: int, name: str) -> dict[str, Part] | None:
        if side and not differ(self.change.files, name):
            return self.parts_in(0, name)
        return parts_of(name, self.text_of(side, name))

    def _words_in(self, side: int, name: str) -> set[str]:
        return set(re.findall(r"\w+", self.text_of(side, name)))

    def _to_file(self, path: str) -> Edit:
        texts = (self.text_of(side, f"{CHECKOUT}/{path}") for side in (0, 1))
        parts = (Part("", False, dict(enumerate(text.splitlines(), 1)), text) for text in texts)
        return Edit(
            (path, path), [each if self.exists(side, path) else None for side, each in enumerate(parts)], True
        )

    def _to_statements(self, path: str) -> Edit:
        """All the edits outside the file's functions, as one."""
        statements = [each for each in self._to_parts(path) if not each.part.is_function]
        parts = [Part("", False), Part("", False)]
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
        return [Edit((path, path), pair) for pair in pairs if _code_of(pair[0]) != _code_of(pair[1])]

    def _commits_of(self, edit: Edit) -> list[Commit]:
        """The commits that make this edit, and not just any to its file. The newest comes first."""
        return list(dict.fromkeys(each for path in set(edit.paths) for each in self._making(edit, path)))

    def _making(self, edit: Edit, path: str) -> Iterator[Commit]:
        log = self._log_of(path)
        for commit, *blobs in log:
            if edit.is_whole_file or not 1 < len(log) <= _MOST_COMMITS_READ:
                yield commit
                continue
            before, after = (self._parts_of_blob(path, each) for each in blobs)
            name = edit.part.name
            if before is None or after is None or _code_of(before.get(name)) != _code_of(after.get(name)):
                yield commit

    def _log(self, path: str) -> list[tuple[Commit, str, str]]:
        """Each commit of the change that edits the file, with the file's blob before and after."""
        options = "--no-merges", "--no-renames", "--no-show-signature", "--raw", "--no-abbrev", "--root"
        span, literally = "..".join(self.change.commits), f":(top,literal){path}"
        log = git(
            self.change.repository, "log", *options, "--format=%x00%H %s", span, "--", literally, check=False
        )
        entries = (each.strip().split("\n") for each in log.split("\0")[1:])
        return [
            (Commit(lines[0][:10], lines[0].partition(" ")[2]), *lines[-1].split()[2:4])  # type: ignore[misc]
            for lines in entries
            if len(lines) > 1
        ]

    def _parsed_blob(self, path: str, blob: str) -> dict[str, Part] | None:
        text = git(self.change.repository, "cat-file", "blob", blob, check=False)
        return parts_of(path, text.removeprefix("\ufeff"))


def _without_a_reimport(*parts: Part | None) -> list[Part | None]:
    """A function that is now imported from elsewhere has left its file."""
    has_a_function = any(each and each.is_function for each in parts)
    return [
        None if has_a_function and each and each.is_import and not each.is_function else each
        for each in parts
    ]


def _code_of(part: Part | None) -> str | None:
    return part.code if part else None
