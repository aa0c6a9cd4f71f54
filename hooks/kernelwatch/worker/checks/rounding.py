"""What rounding alone may do to a result. Derived tolerances and probes both rest on it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelwatch.model.checks import SINGLE_EPSILON
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact

_MOST_VARIED_INPUTS = 2
_ROOM_FOR_A_FUNCTION = 16  # epsilons: a few operations, each from a library that is off by a few


def accumulator_epsilon(dtype: np.dtype[Any]) -> float:
    """The epsilon of the dtype in which sums are taken. Narrow formats are summed in float32."""
    return min(epsilon_of(dtype), SINGLE_EPSILON)


def most_terms(inputs: Mapping[str, Host], output_size: int) -> int:
    """About the longest sum that an element of an output may be: along an axis, or over its share of all."""
    return max(
        [fewest_terms(inputs, output_size), *(axis for each in inputs.values() for axis in each.shape)]
    )


def fewest_terms(inputs: Mapping[str, Host], output_size: int) -> int:
    """The terms that each element of an output has if it sums its share of an input."""
    return max([1, *(each.size // max(1, output_size) for each in inputs.values())])


def measured_terms(
    inputs: Mapping[str, Host],
    outputs: Mapping[str, Host],
    call: Callable[[dict[str, Host]], Mapping[str, Host]],
) -> int:
    """The terms of the longest sum, from how many elements change with one element of an input."""
    floats, terms = (
        [name for name, values in inputs.items() if not is_exact(values.dtype) and values.size > 1],
        1,
    )
    for name in sorted(floats, key=lambda name: -inputs[name].size)[:_MOST_VARIED_INPUTS]:
        values = inputs[name].copy()
        values.flat[np.abs(values).argmax()] /= 2
        for output, after in call({**inputs, name: values}).items():
            if (before := outputs[output]).size and after.shape == before.shape:
                changed = np.count_nonzero((after != before) & (before == before))
                terms = max(terms, int(changed) * values.size // before.size)
    return terms


def room_for_sums(dtype: np.dtype[Any], terms: int) -> float:
    """The relative error that any order of summation stays within. Roundings add up as a random walk."""
    return max(_ROOM_FOR_A_FUNCTION, 2 * math.sqrt(terms)) * accumulator_epsilon(dtype)


def perturbed(
    inputs: Mapping[str, Host], epsilons: Callable[[np.dtype[Any]], float], draw: int
) -> dict[str, Host]:
    """The inputs in double precision, with each float moved by about `epsilons` of its dtype's.

    Draws come in pairs that move opposite ways, so each pair crosses any threshold that an input is near.
    """
    generator, direction = np.random.default_rng(draw // 2), -1 if draw % 2 else 1
    moved = dict(inputs)
    for name, values in inputs.items():
        if not is_exact(values.dtype):
            steps = generator.uniform(-0.5, 0.5, values.shape)
            steps += np.copysign(0.5, steps)  # a smaller one might be rounded away
            step = direction * epsilons(values.dtype) * epsilon_of(values.dtype)
            with np.errstate(all="ignore"):
                moved[name] = np.asarray(in_double(values) * (1 + step * steps))
    return moved
