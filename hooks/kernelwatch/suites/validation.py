"""A document against its format's model: errors with their line, and the nearest valid word."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError
from pydantic_core import ErrorDetails

from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.document import Document
from kernelwatch.suites.entries import Location

_WRONG_SHAPE = {"model_type": "must be a map of keys", "list_type": "must be a list"}


def validate(document: Document, model: type[BaseModel]) -> Any:
    try:
        return model.model_validate(document.data)
    except ValidationError as invalid:
        problem = _most_specific(document, invalid.errors())
        raise BadInputError(f"{document.where(problem['loc'])}: {_describe(document, problem)}") from None


def unknown_keys(value: Any, data: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """A warning for each key of `data` that was ignored when `value` was validated from it."""
    if isinstance(value, RootModel):
        yield from unknown_keys(value.root, data, location)
    elif isinstance(value, BaseModel) and isinstance(data, dict):
        known = type(value).model_fields
        for key, member in data.items():
            if key in known:
                yield from unknown_keys(getattr(value, key), member, (*location, key))
            else:
                yield (*location, key), f"this key is unknown, and ignored{suggestion(key, known)}"
    elif isinstance(value, list) and isinstance(data, list):
        for position, pair in enumerate(zip(value, data, strict=False)):
            yield from unknown_keys(*pair, (*location, position))


def nearest(word: object, words: Iterable[str], cutoff: float) -> str | None:
    folded = {each.casefold(): each for each in reversed(list(words))}
    return next((folded[each] for each in get_close_matches(str(word).casefold(), folded, 1, cutoff)), None)


def suggestion(word: object, words: Iterable[str], cutoff: float = 0.6) -> str:
    closest = nearest(word, words, cutoff)
    return f"; did you mean {closest!r}?" if closest else ""


def _most_specific(document: Document, problems: list[ErrorDetails]) -> ErrorDetails:
    """pydantic reports a fault once for each member of a union. This picks the member that got furthest."""
    if problems[0]["type"] == "missing":
        return problems[0]
    first = document.resolve(problems[0]["loc"])
    while first and isinstance(first[-1], int) and len(problems[0]["loc"]) > len(first):
        first = first[:-1]  # the members may stumble on different items of one list
    related = [each for each in problems if document.resolve(each["loc"])[: len(first)] == first]
    return max(
        related, key=lambda each: (len(document.resolve(each["loc"])), not each["type"].endswith("_type"))
    )


def _describe(document: Document, problem: ErrorDetails) -> str:
    value, context = problem["input"], problem.get("ctx", {})
    if problem["type"] == "missing":
        key = problem["loc"][-1]
        if isinstance(value, dict) and (typed := nearest(key, value, cutoff=0.7)):
            line = document.line_of((*document.resolve(problem["loc"]), typed))
            return f"{key} is missing; did you mean it by {typed!r}, on line {line}?"
        return f"{key} is missing"
    if listed := context.get("expected"):
        words = re.findall(r"'([^']*)'", str(listed))
        hint = suggestion(value, words, cutoff=0.4) or "."
        return f"{_shown(value)} is unknown{hint} The choices are: {', '.join(words)}"
    if problem["type"] in _WRONG_SHAPE:
        return f"{_WRONG_SHAPE[problem['type']]}, not {_shown(value)}"
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    message = message.partition(", unable to")[0]
    return message if problem["type"] == "value_error" else f"{message}, not {_shown(value)}"


def _shown(value: object) -> str:
    return {dict: "a map", list: "a list", type(None): "nothing"}.get(type(value)) or repr(value)[:80]
