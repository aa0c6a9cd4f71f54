"""The chains of operations that an entry's `pre_operations` and `post_operations` stand for."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kernelwatch.suites.entries import Location, SuiteError, Warn
from kernelwatch.suites.gemm.models import Entry, OperationEntry, Parameters, as_list
from kernelwatch.suites.gemm.spec import Chain, Operand, Operation, canonical_type

MOST_OPERATIONS = 32  # of one entry


class _Slot(NamedTuple):
    """An operand, and the parameters that describe it: `<key>_len`, `<key>_type` and perhaps `<key>`."""

    role: str
    key: str
    lengths: str = "1"  # the allowed lengths, one character each
    scalar: float | None = None  # its value at length 1, unless that is random
    takes_value: bool = False
    optional: bool = False
    type: str = "f32"

    @property
    def keys(self) -> list[str]:
        length = [f"{self.key}_len"] if self.lengths != "1" else []
        value = [self.key] if self.takes_value else []
        return [f"{self.key}_type", *length, *value]


def _scale(default: float, optional: bool = True) -> _Slot:
    return _Slot("scale", "scale_factor", "1mn", default, takes_value=True, optional=optional)


def _scalar(role: str, key: str, default: float) -> _Slot:
    return _Slot(role, key, scalar=default, takes_value=True)


_SLOTS = {
    "Elementwise-PRELU": [_scalar("alpha", "alpha", 0.1)],
    "Elementwise-SWISH": [_scalar("alpha", "alpha", 2.0)],
    "Elementwise-CLIP": [_scalar("low", "alpha", -1.0), _scalar("high", "beta", 6.0)],
    "Bias": [
        _Slot("bias", "bias", scalar=2.5),
        _scale(2.5),
        _Slot("zero", "zero_point", "1mn", 10.0, takes_value=True, optional=True),
    ],
    "Scale": [_scale(2.5, optional=False), _Slot("zero", "zero_point", "1mn", 2.0, optional=True, type="s8")],
    "Matrix-Add": [_Slot("matrix", "matrix"), _scale(0.8)],
    "Matrix-Mul": [_Slot("matrix", "matrix"), _scale(1.2)],
    "A_Quant": [_Slot("scale", "a_quant_sf", "1m"), _Slot("zero", "a_quant_zp", "1m", optional=True)],
    "WOQ": [_Slot("scale", "scale_factor", "1n"), _Slot("zero", "zero_point", "1n", optional=True)],
    "GroupScale": [_Slot("a_scale", "a_scale", "1m"), _Slot("b_scale", "b_scale", "1n")],
}
_OTHER_KEYS = {"Bias": ["bias_dim"], "Scale": ["is_power_of_2"], "GroupScale": ["group_size"]}


class Chains:
    """The variants of an entry: counted without being made, and made one at a time."""

    def __init__(self, entry: Entry, location: Location, warn: Warn) -> None:
        all_blocks = {"pre_operations": entry.pre_operations, "post_operations": entry.post_operations}
        blocks = {key: block for key, block in all_blocks.items() if block}
        self.location = (*location, *list(blocks)[-1:])
        self._permutes = len(blocks) == 1 and any(block.cartesian for block in blocks.values())
        if len(blocks) == 2 and any(block.cartesian for block in blocks.values()):
            warn(self.location, "`cartesian` is ignored in an entry with both blocks of operations")
        self._operations: list[tuple[str, dict[str, list[Any]]]] = []
        for key, block in blocks.items():
            for index, operation in enumerate(block.operations or []):
                lists = _parameter_lists(operation, (*location, key, "operations", index, "params"), warn)
                self._operations.append((operation.type, lists))
        if len(self._operations) > MOST_OPERATIONS:
            raise SuiteError(self.location, f"an entry may have at most {MOST_OPERATIONS} operations")
        self.is_empty_list = bool(blocks) and not self._operations

    @property
    def count(self) -> int:
        counts = [math.prod(map(len, lists.values())) for _, lists in self._operations]
        if not self._permutes:
            return math.prod(counts)
        by_size = [1]  # the variants of all subsets of each size, in one order
        for count in counts:
            by_size = [a + count * b for a, b in zip([*by_size, 0], [0, *by_size], strict=True)]
        return sum(math.factorial(size) * total for size, total in enumerate(by_size))

    def __iter__(self) -> Iterator[Chain]:
        for chain in self._orders():
            for values in itertools.product(*(items for _, lists in chain for items in lists.values())):
                chosen = iter(values)
                yield tuple(_resolve(name, {key: next(chosen) for key in lists}) for name, lists in chain)

    def _orders(self) -> Iterator[tuple[tuple[str, dict[str, list[Any]]], ...]]:
        if not self._permutes:
            yield tuple(self._operations)
            return
        for size in range(len(self._operations) + 1):
            yield from itertools.permutations(self._operations, size)


def _parameter_lists(operation: OperationEntry, location: Location, warn: Warn) -> dict[str, list[Any]]:
    name, slots = operation.type, _SLOTS.get(operation.type, [])
    lists = {key: as_list(value) for key, value in sorted(operation.params) if value is not None}
    known = [*(key for slot in slots for key in slot.keys), *_OTHER_KEYS.get(name, [])]
    for key, items in lists.items():
        if not items:
            raise SuiteError((*location, key), "the list is empty")
        if key in Parameters.model_fields and key not in known:
            warn((*location, key), f"{name} ignores {key}; it takes {', '.join(sorted(known)) or 'nothing'}")
    for slot in slots:
        key = f"{slot.key}_len"
        if key in known and not set(lists.get(key, [])) <= set(slot.lengths):
            raise SuiteError((*location, key), f"{name} takes a length of {' or '.join(slot.lengths)}")
    if name == "Bias" and not set(lists.get("bias_dim", [])) <= {"1", "n"}:
        warn((*location, "bias_dim"), "only `n` gives a bias for each column; this gives the scalar 2.5")
    if name == "GroupScale" and min(lists.get("group_size", [0])) < 0:
        raise SuiteError((*location, "group_size"), "a group cannot have a negative size")
    if name == "Elementwise-SWISH" and "alpha" in lists:
        used = lists["alpha"][0] if "alpha_type" in lists else 2.0
        if set(lists["alpha"]) != {used}:
            warn((*location, "alpha"), f"alpha is {used:g}: SWISH reads one item, and only with alpha_type")
        lists["alpha"] = [used] * len(lists["alpha"])
    return lists


def _resolve(name: str, parameters: Mapping[str, Any]) -> Operation:
    slots = (slot for slot in _SLOTS.get(name, []) if not slot.optional or parameters.keys() & slot.keys)
    operands = tuple(_operand(name, slot, parameters) for slot in slots)
    if name == "GroupScale":
        return Operation("group_scale", operands, parameters.get("group_size", 0))
    return Operation(name.removeprefix("Elementwise-").lower().replace("-", "_"), operands)


def _operand(name: str, slot: _Slot, parameters: Mapping[str, Any]) -> Operand:
    length = parameters.get(f"{slot.key}_len", "1") if slot.lengths != "1" else "1"
    if slot.role == "matrix":
        length = "mn"
    elif slot.role == "bias" and parameters.get("bias_dim") == "n":
        length = "n"
    powers_of_2 = (name, slot.role) == ("Scale", "scale") and parameters.get("is_power_of_2", False)
    value = None if length != "1" else 2.0 if powers_of_2 else slot.scalar
    if slot.takes_value:
        value = parameters.get(slot.key, value)
    kind = canonical_type(parameters.get(f"{slot.key}_type", slot.type))
    return Operand(slot.role, length, kind, value, powers_of_2 and value is None)
