"""Follows a script's timer calls across a change that renames them, which could else hide a slower kernel."""

import re
from collections import defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import product

from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMER_SCRIPTS

_LEAST_LIKENESS = 0.6  # difflib's own bound for a close match

_Point = tuple[str, str]  # a script, and the values in a name's brackets


def renamed_calls(before: Mapping[str, Case], after: Mapping[str, Case]) -> dict[str, Case]:
    """By its old name, each call that is gone, where its point has a new one to take its place."""
    gone, new = _only_in(before, after), _only_in(after, before)
    return {old: after[name] for point in gone for old, name in _paired(gone[point], new[point]).items()}


def _only_in(cases: Mapping[str, Case], others: Mapping[str, Case]) -> defaultdict[_Point, list[str]]:
    points = defaultdict[_Point, list[str]](list)
    for name, case in cases.items():
        if case.source == TIMER_SCRIPTS and name not in others:
            script, _, call = name.partition("::")
            points[script, re.sub(r"\w+=", "", call.partition("[")[2])].append(name)
    return points


def _paired(gone: list[str], new: list[str]) -> dict[str, str]:
    """The most alike first. The rest pair off in the script's order, if there are as many on each side."""
    likeness = {(a, b): SequenceMatcher(None, _title(a), _title(b)).ratio() for a, b in product(gone, new)}
    pairs: dict[str, str] = {}
    for old, name in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[old, name] >= _LEAST_LIKENESS and old not in pairs and name not in pairs.values():
            pairs[old] = name
    if len(gone) == len(new):
        left = [name for name in new if name not in pairs.values()]
        pairs |= zip([old for old in gone if old not in pairs], left, strict=True)
    return pairs


def _title(name: str) -> str:
    return name.partition("::")[2].partition("[")[0]
