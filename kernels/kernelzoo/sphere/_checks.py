"""The refusals that the spherical operators share."""

from collections.abc import Collection
from numbers import Integral

from kernelzoo import _arguments
from kernelzoo.device import Array

STORAGE_DTYPES = ("float16", "bfloat16", "float32", "float64")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from: {', '.join(choices)}")


def check_flag(name: str, value: object) -> None:
    """Text such as "false" would count as true."""
    if value not in (False, True):
        raise ValueError(f"{name} is {value!r}; expected True or False")


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} is {value!r}; expected a whole number of 1 or more")


def check_divides(name: str, count: int, **channels: int) -> None:
    check_count(name, count)
    for owner, total in channels.items():
        if total % count:
            raise ValueError(f"{name} is {count}, which does not divide the {total} channels of {owner}")


def check_rows(name: str, field: Array) -> None:
    if field.shape[-2] < 2:
        raise ValueError(f"{name} has shape {field.shape}; a grid has at least 2 rows")


def check_fields(**fields: Array) -> None:
    """Each is (batch, channels, rows, columns), with the dtype and the batch of the first."""
    first = next(iter(fields.values()))
    for name, field in fields.items():
        _arguments.check_dtype(name, field, STORAGE_DTYPES)
        _arguments.check_dimensions(name, field, 4)
        _arguments.check_matching((first.shape[0], *field.shape[1:]), first.dtype, **{name: field})
        check_rows(name, field)


def check_columns_divide(name: str, field: Array, other_name: str, other: Array) -> None:
    if other.shape[-1] % field.shape[-1]:
        raise ValueError(
            f"{name} has shape {field.shape}; "
            f"its {field.shape[-1]} columns must divide the {other.shape[-1]} of {other_name}"
        )
