"""What `fill_value` and `fill_pattern` put into A, B and C."""

import math

from kernelwatch.suites.entries import Location, SuiteError
from kernelwatch.suites.gemm.models import Entry, FillPattern, FillValue, as_list
from kernelwatch.suites.gemm.spec import Fill

_LONGEST_PATTERN = 10_000


def fills_of(entry: Entry, location: Location) -> tuple[Fill, Fill, Fill]:
    fills = dict.fromkeys("ABC", _random(entry.fill_value or FillValue(), (*location, "fill_value")))
    for index, pattern in enumerate(as_list(entry.fill_pattern) if entry.fill_pattern else []):
        steps = ("fill_pattern", index) if isinstance(entry.fill_pattern, list) else ("fill_pattern",)
        values = _sequence(pattern, (*location, *steps))
        for matrix in as_list(pattern.apply_matrix):
            fills[matrix] = Fill(pattern=tuple(map(float, values)))
    return fills["A"], fills["B"], fills["C"]


def _random(fill: FillValue, location: Location) -> Fill:
    if fill.lb > fill.ub:
        raise SuiteError(location, f"lb ({fill.lb:g}) is above ub ({fill.ub:g})")
    whole = fill.force_int_distribution and fill.dist == "uniform"
    if whole and math.ceil(fill.lb) > fill.ub:
        problem = f"no whole number lies between {fill.lb:g} and {fill.ub:g}"
        raise SuiteError(location, f"{problem}; set force_int_distribution to false")
    return Fill(float(fill.lb), float(fill.ub), fill.dist, whole)


def _sequence(pattern: FillPattern, location: Location) -> list[float]:
    if pattern.type == "static":
        if pattern.values is None:
            raise SuiteError(location, "a static pattern needs `values`")
        return as_list(pattern.values)
    lb, ub, step = pattern.lb, pattern.ub, pattern.step
    if step <= 0 or lb >= ub:
        raise SuiteError(location, f"a {pattern.type} pattern needs a step above 0 and lb below ub")
    indices = range(max(1, math.ceil(round(min((ub - lb) / step, _LONGEST_PATTERN), 9))))
    if pattern.type == "modulo":
        return [*(lb + (i * step + pattern.offset) % (ub - lb) for i in indices), ub][:_LONGEST_PATTERN]
    if pattern.type == "linear":
        return [(lb + i * step) * pattern.multiplier + pattern.offset for i in indices]
    return [lb + i * step for i in indices]
