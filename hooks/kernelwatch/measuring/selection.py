"""Choosing cases. Every command selects through this."""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kernelwatch.model.cases import DEFAULT_PRESET, EVERYTHING, Axis, Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.shards import Shard

_MOST_CHOICES = 60


@dataclass(frozen=True, kw_only=True)
class Selection:
    name: str | None = None
    patterns: Sequence[str] = ()  # asv's --bench
    tags: Sequence[str] = ()
    devices: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    sizes: Sequence[str] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the values of further axes
    takes_unlisted: bool = False  # whether a size or such a value may be one that no class lists
    preset: str | None = None
    shard: str | None = None
    durations: Mapping[str, float] = field(default_factory=dict)  # by which shards are balanced

    def __post_init__(self) -> None:
        for text in self.patterns:
            try:
                re.compile(text)
            except re.error as error:
                raise BadInputError(f"{text!r} is no regular expression: {error}") from None

    def apply(self, cases: Sequence[Case]) -> list[Case]:
        return self.share(self.matching(cases))

    def matching(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that pass every filter, in all shards. A value that no case can take is a mistake."""
        filters: list[tuple[str, Sequence[str], Callable[[Case], Collection[str]]]] = [
            ("tag", self.tags, lambda case: case.tags),
            ("device", self.devices, lambda case: (case.kind, case.device)),
            ("dtype", self.dtypes, lambda case: (case.dtype,)),
            ("preset", [self.preset or DEFAULT_PRESET], lambda case: case.presets),
        ]
        needs_a_description = self.tags or self.devices or self.dtypes
        chosen = [case for case in cases if case.source.describes_cases or not needs_a_description]
        for label, wanted, values_of in filter(lambda each: each[1], filters):
            always = {DEFAULT_PRESET, EVERYTHING} if label == "preset" else set()
            _require_known(
                label, wanted, always | {each for case in cases for each in values_of(case) if each}
            )
            chosen = [
                case
                for case in chosen
                if not case.source.describes_cases or not set(wanted).isdisjoint(values_of(case))
            ]
        for axis in ["size", *self.where] if self.sizes else self.where:
            chosen = self._with_values(axis, chosen, cases)
        chosen = list(filter(self._is_named, chosen))
        if self.patterns and self.preset is None and not any(case.source.describes_cases for case in chosen):
            return replace(self, preset=EVERYTHING).matching(cases)  # the patterns ask for other presets
        return chosen

    def share(self, cases: Sequence[Case]) -> list[Case]:
        if not self.shard:
            return list(cases)
        in_this_shard = Shard.parse(self.shard).share((case.record_name for case in cases), self.durations)
        return [case for case in cases if case.record_name in in_this_shard]

    def _is_named(self, case: Case) -> bool:
        is_described = case.source.describes_cases
        if self.name and self.name not in (case.record_name if is_described else case.name):
            return False
        if not self.patterns:
            return True
        names = [case.name, case.asv_name, case.error_name] if is_described else [case.name]
        return any(re.search(pattern, name) for pattern in self.patterns for name in names)

    def _with_values(self, axis: str, left: list[Case], cases: Sequence[Case]) -> list[Case]:
        """The cases with the wanted values on one axis. `left` are those that passed the other filters.

        A listed size must be among `left`, but a value of a further axis need not be in the preset. A value
        that no class lists is given to the cases that can take it.
        """
        wanted = self.sizes if axis == "size" else self.where[axis]
        having = [case for case in cases if _text_on(case, axis) is not None]
        if not having and axis != "size":
            _require_known("axis", [axis], {each.name for case in cases for each in case.axes})
        models = {_identity_without(case, axis): case for case in left if _text_on(case, axis) is not None}
        within = [case for case in having if _identity_without(case, axis) in models]
        chosen = [case for case in (left if axis == "size" else within) if _text_on(case, axis) in wanted]
        listed = {_text_on(case, axis) for case in within if self._is_named(case)}
        for text in (text for text in dict.fromkeys(wanted) if text not in listed):
            able = [case for case in models.values() if case.source.takes_unlisted and self.takes_unlisted]
            able = _sized_like(text, able, within) if axis == "size" else able
            if not (made := [new for case in able if (new := with_value(case, axis, text))]):
                _require_known(axis, [text], {_text_on(case, axis) or "" for case in having}, listed)
            chosen += made
        distinct = {case.name: case for case in chosen}.values()
        order = list(dict.fromkeys(case.benchmark for case in cases))
        return sorted(distinct, key=lambda case: order.index(case.benchmark))


def with_value(case: Case, axis: str, text: str) -> Case | None:
    """The case with `text` on one axis, parsed as the type of its current value. None if that fails."""
    if axis in ("device", "dtype", "size"):
        return replace(case, index=None, **{axis: text})  # type: ignore[arg-type]
    with suppress(ValueError, SyntaxError, StopIteration):
        old = ast.literal_eval(next(each.spelled for each in case.axes if each.name == axis))
        literal = text.replace("x", ",") + "," if isinstance(old, tuple | list) else text
        new = text if isinstance(old, str) else ast.literal_eval(literal.capitalize())  # true is True
        if type(new) is type(old) or (type(old), type(new)) in ((float, int), (list, tuple)) or old is None:
            value = Axis.of(axis, new if old is None else type(old)(new))
            axes = tuple(value if each.name == axis else each for each in case.axes)
            return replace(case, index=None, axes=axes)
    return None


def _sized_like(size: str, able: list[Case], listed: list[Case]) -> list[Case]:
    """The cases whose classes list sizes written like this one. Another would misread `1e6` as 1."""

    def parts(text: str) -> set[str]:
        return set(re.sub(r"\d+((?<=[a-wyz]\d)\.\d+)?", "0", text).replace("_", " _").split())

    known = {(case.benchmark, part) for case in listed for part in parts(case.size)}
    return [case for case in able if size and all((case.benchmark, part) in known for part in parts(size))]


def _text_on(case: Case, axis: str) -> str | None:
    if axis == "size":
        return case.size or None
    return next((str(each.value) for each in case.axes if each.name == axis), None)


def _identity_without(case: Case, axis: str) -> tuple[object, ...]:
    further = (each for each in case.axes if each.name != axis)
    return case.benchmark, case.device, case.dtype, axis == "size" or case.size, *further


def _require_known(label: str, wanted: Iterable[str], known: set[str], left: Collection[object] = ()) -> None:
    """Raises for a value that is not `known`. If there are many choices, the message lists only `left`."""
    for value in wanted:
        if value not in known:
            choices = map(str, left if len(known) > _MOST_CHOICES and left else known)
            ordered = sorted(choices, key=lambda text: re.sub(r"\d+", lambda run: run[0].zfill(20), text))
            more = " and more; see `kernelwatch list --preset all`" if len(ordered) > _MOST_CHOICES else ""
            listed = ", ".join(ordered[:_MOST_CHOICES]) or "none"
            raise BadInputError(f"unknown {label} {value!r}; choose from: {listed}{more}")
