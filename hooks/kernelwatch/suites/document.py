"""A YAML file as plain data that remembers its lines.

Every scalar stays text, for the format's model to convert. So `1e-3` and `"64"` are numbers where a number
belongs, and `1.10` and `on` are names where a name does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.entries import Location

LARGEST_BYTES = 1_000_000
MOST_VALUES = 500_000  # with every alias written out
DEEPEST = 32
_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"


@dataclass(frozen=True)
class _Node:
    content: str | list["_Node"] | dict[str, "_Node"] | None
    line: int
    values: int = 1
    depth: int = 0


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                content = file.read(LARGEST_BYTES + 1)
        except OSError as error:
            raise BadInputError(f"cannot read {path}: {error.strerror}") from None
        if len(content) > LARGEST_BYTES:
            raise BadInputError(f"{path} is larger than a suite may be, {LARGEST_BYTES // 10**6} MB")
        self._anchors: dict[str, _Node] = {}
        self._root = self._parse(content)
        self.data = _plain(self._root)

    def resolve(self, location: Location) -> Location:
        """The steps of a location that exist. pydantic adds others, to name the members of a union."""
        return self._follow(location)[0]

    def line_of(self, location: Location) -> int:
        return self._follow(location)[1].line

    def where(self, location: Location) -> str:
        steps, node = self._follow(location)
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
        return f"{self.path}:{node.line}" + (f": {key}" if key else "")

    def _follow(self, location: Location) -> tuple[Location, _Node]:
        steps, node = [], self._root
        for step in location:
            members: Any = node.content if isinstance(node.content, list | dict) else {}
            if step in (range(len(members)) if isinstance(members, list) else members):
                steps.append(step)
                node = members[step]
        return tuple(steps), node

    def _parse(self, content: bytes) -> _Node:
        events = iter(yaml.parse(content, yaml.CSafeLoader))
        try:
            starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
            nodes = (self._node(next(events), events, 0) for _ in starts)
            roots = [root for root in nodes if root.content is not None]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            if (place := content.find("\N{NO-BREAK SPACE}".encode())) >= 0 and (
                (space_line := content[:place].count(b"\n") + 1) in (line - 1, line)
            ):
                raise self._fault(space_line, "this line has a no-break space; type a plain one") from None
            problem = " ".join(filter(None, [error.problem, error.context]))
            if "cannot start any token" in problem:  # the parser does not say which character it means
                problem = "a tab, backtick, @ or % cannot stand here; indent with spaces, and quote such text"
            raise self._fault(line, problem) from None
        except yaml.reader.ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise self._fault(line, f"{error.reason}; save the file as UTF-8") from None
        if len(roots) > 1:
            raise self._fault(roots[1].line, "a second document starts here; a file holds one")
        if not roots:
            raise BadInputError(f"{self.path} is empty")
        return roots[0]

    def _node(self, event: Any, events: Iterator[Any], level: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(line, f"*{event.anchor} has no finished anchor &{event.anchor} before it")
            return self._anchors[str(event.anchor)]
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(None if not event.style and event.value in _NULLS else event.value, line)
        else:
            node = self._collection(event, events, level)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, events: Iterator[Any], level: int) -> _Node:
        line, members = start.start_mark.line + 1, []
        while level < DEEPEST and not isinstance(event := next(events), yaml.CollectionEndEvent):
            members.append(self._node(event, events, level + 1))
        depth = 1 + max((member.depth for member in members), default=0)
        if level + depth > DEEPEST:
            raise self._fault(line, f"this is nested more than {DEEPEST} deep")
        values = 1 + sum(member.values for member in members)
        if values > MOST_VALUES:
            problem = f"with its aliases written out this holds more than {MOST_VALUES:,} values"
            raise self._fault(line, problem)
        content = members if isinstance(start, yaml.SequenceStartEvent) else self._mapping(members)
        return _Node(content, line, values, depth)

    def _mapping(self, members: list[_Node]) -> dict[str, _Node]:
        entries: dict[str, _Node] = {}
        merged: dict[str, _Node] = {}
        for key, value in zip(members[::2], members[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self._fault(key.line, "a key must be a word")
            if key.content == _MERGE:
                for source in value.content if isinstance(value.content, list) else [value]:
                    if not isinstance(source.content, dict):
                        raise self._fault(key.line, f"{_MERGE} takes a map, or a list of maps")
                    merged = source.content | merged
            elif key.content in entries and _plain(entries[key.content]) != _plain(value):
                # The original programs disagree on which of the two counts.
                earlier = entries[key.content].line
                raise self._fault(key.line, f"{key.content} is already given, on line {earlier}")
            else:
                entries[key.content] = _Node(value.content, key.line, value.values, value.depth)
        return merged | entries

    def _fault(self, line: int, problem: str) -> BadInputError:
        return BadInputError(f"{self.path}:{line}: {problem}")


def _plain(node: _Node) -> Any:
    """The node as plain dicts, lists and strings. A key without a value is left out."""
    if isinstance(node.content, dict):
        return {key: _plain(value) for key, value in node.content.items() if value.content is not None}
    if isinstance(node.content, list):
        return [*map(_plain, node.content)]
    return node.content
