"""The commits that made an edit."""

from collections.abc import Iterator
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from kernelwatch.explain.edits import Edit, Edits, code_in
from kernelwatch.explain.parts import SourcePart
from kernelwatch.formatting.sentences import quoted
from kernelwatch.system.git import git


class EditingCommit(NamedTuple):
    hash: str
    subject: str

    def __str__(self) -> str:
        return f"{self.hash[:10]} ({quoted(self.subject)})"


class Commits:
    def __init__(self, edits: Edits) -> None:
        self._edits, self._change = edits, edits.change
        self._log_of, self._parts_of = cache(self._log), cache(self._parsed)

    def making(self, edit: Edit) -> list[EditingCommit]:
        """Those of head's that make this edit, and not just any to its file. The newest comes first."""
        return self._within("..".join(self._change.commits), edit)

    def missing_from_head(self, edit: Edit) -> list[EditingCommit]:
        """Those that made it the other way round, on base, since head's branch left it."""
        return self._within("..".join(self._change.commits[::-1]), edit)

    def _within(self, span: str, edit: Edit) -> list[EditingCommit]:
        steps: dict[EditingCommit, list[set[object]]] = {}
        for commit, side, version in self._versions(span, edit):
            steps.setdefault(commit, [set(), set()])[side].update([version] if version else [])
        return [commit for commit, (before, after) in steps.items() if before != after]

    def _versions(self, span: str, edit: Edit) -> Iterator[tuple[EditingCommit, int, object]]:
        """What was edited, before (0) and after (1) each commit. A move between its files changes nothing."""
        for path in dict.fromkeys(edit.paths):
            for commit, blobs in self._log_of(span, path):
                for side, blob in enumerate(blobs):
                    parts = None if edit.is_whole_file else self._parts_of(path, blob)
                    part = parts and parts.get(edit.part.name)
                    is_elsewhere = part and part.is_import and not edit.part.is_import
                    yield (
                        commit,
                        side,
                        blob if parts is None else None if is_elsewhere else code_in(part or None),
                    )

    def _log(self, span: str, path: str) -> list[tuple[EditingCommit, list[str]]]:
        """Each commit that edits the file, with the file's blob before and after."""
        self._edits.check_the_time()
        options = "--no-merges", "--no-renames", "--no-show-signature", "--raw", "--no-abbrev", "--root"
        arguments = "--format=%x00%H %s", span, "--", f":(top,literal){path}"
        log = git(self._change.repository, "log", *options, *arguments, check=False)
        entries = (each.strip().split("\n") for each in log.split("\0")[1:])
        return [
            (EditingCommit(lines[0][:10], lines[0].partition(" ")[2]), lines[-1].split()[2:4])
            for lines in entries
            if len(lines) > 1
        ]

    def _parsed(self, path: str, blob: str) -> dict[str, SourcePart] | None:
        self._edits.check_the_time()
        text = git(self._change.repository, "cat-file", "blob", blob, check=False)
        return self._edits.parse(PurePath(path).name, text.removeprefix("\ufeff"))
