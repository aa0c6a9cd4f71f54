"""Which of base's kernels each of head's takes the place of. The order of the launches plays no part."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from operator import attrgetter, ne
from typing import NamedTuple

from kernelwatch.model.compiled import Compiled, Figures

Pairs = dict[str, tuple[Figures | None, Figures]]  # by head's names


class _Kernel(NamedTuple):
    name: str
    architecture: str
    label: str  # with its template arguments or its configuration, but without its number
    function: str
    arguments: frozenset[str]  # such as "BLOCK=64"
    figures: Figures


def paired(base: Compiled, head: Compiled) -> Pairs:
    """Matches head's kernels to base's one to one, so one spilling kernel cannot excuse several new ones."""
    gone, new = ({each.name: each for each in _kernels_of(side)} for side in (base, head))
    kept = {(each.architecture, each.function) for each in new.values()}
    former: dict[str, Figures] = {}

    def pair(olds: Iterable[_Kernel], *alike: str) -> None:
        candidates = _sharing(attrgetter("architecture", *alike), olds, new.values())
        for old, kernel in sorted(candidates, key=lambda each: _distance(*each)):
            if old.name in gone and kernel.name in new:
                former[new.pop(kernel.name).name] = gone.pop(old.name).figures

    for field in ("label", "function", "figures"):
        pair(gone.values(), field)
    # A function that was both renamed and edited is recognised only if no other has disappeared.
    removed = [each for each in gone.values() if (each.architecture, each.function) not in kept]
    for architecture in {each.architecture for each in removed}:
        on_architecture = [each for each in removed if each.architecture == architecture]
        if len({each.function for each in on_architecture}) == 1:
            pair(on_architecture)
    return {name: (former.get(name), figures) for name, figures in head.kernels.items()}


def architecture_of(name: str) -> str:
    return name.rpartition(" for ")[2].partition(" ")[0]


def _kernels_of(side: Compiled) -> Iterator[_Kernel]:
    for name, figures in side.kernels.items():
        label = re.sub(r" #\d+$|\(anonymous namespace\)", "", name.rpartition(" for ")[0])
        function, *words = re.split(r"[<>(), ]+", label)
        named = {each if "=" in each else f"{place}={each}" for place, each in enumerate(words) if each}
        arguments = frozenset({*named, *side.specialisations.get(name, ())})
        yield _Kernel(name, architecture_of(name), label, function, arguments, figures)


def _sharing(
    key: Callable[[_Kernel], object], olds: Iterable[_Kernel], news: Iterable[_Kernel]
) -> Iterator[tuple[_Kernel, _Kernel]]:
    groups: dict[object, tuple[list[_Kernel], list[_Kernel]]] = defaultdict(lambda: ([], []))
    for side, kernels in enumerate((olds, news)):
        for each in kernels:
            groups[key(each)][side].append(each)
    for group in groups.values():
        yield from product(*group)


def _distance(old: _Kernel, new: _Kernel) -> tuple[int, ...]:
    """A sort key for pairs: the most shared arguments first, then those whose spills do not rise."""
    rise, differing = new.figures.spills - old.figures.spills, sum(map(ne, old.figures, new.figures))
    return -len(old.arguments & new.arguments), rise > 0, abs(rise), differing
