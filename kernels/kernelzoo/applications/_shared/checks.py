"""The refusals that the applications share."""

from numbers import Integral

import numpy as np

from kernelzoo import _arguments
from kernelzoo.device import Array


def check_points(name: str, points: Array, like: Array) -> None:
    """Any number of points, with the dimensions and dtype of `like`."""
    _arguments.check_dimensions(name, points, 2)
    _arguments.check_matching((points.shape[0], like.shape[1]), like.dtype, **{name: points})


def check_integers(length: int, beside: Array, **arrays: Array) -> None:
    _arguments.check_matching((length,), np.dtype(f"i{beside.dtype.itemsize}"), **arrays)


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} is {value!r}; expected a whole number of 1 or more")
