"""Outputs that have no reference. The gate compares head's with base's."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.checks import SavedOutput
from kernelwatch.worker.checks.deviation import Deviation


def keep(values: NDArray[Any], tolerance: float, is_steady: bool) -> SavedOutput:
    """Saves an output, which may be large, in the worker's temporary folder. That goes when the run ends."""
    with tempfile.NamedTemporaryFile(suffix=".npy", delete=False) as file:
        np.save(file, values)
    return SavedOutput(file.name, tolerance, is_steady)


def difference(earlier: NDArray[Any], later: NDArray[Any]) -> float:
    """The largest difference, relative to `earlier`'s largest value. NaNs and infinities must match."""
    finite = np.isfinite(earlier)
    if finite.all():
        return Deviation(later, earlier).error
    if not np.array_equal(earlier[~finite], later[~finite], equal_nan=True):
        return math.inf
    return Deviation(later[finite], earlier[finite]).error


def changed_output(base: Mapping[str, SavedOutput], head: Mapping[str, SavedOutput]) -> str | None:
    """What changed beyond rounding, if anything did. The files are removed."""
    try:
        for name in {**base, **head}:
            if name not in base or name not in head:
                return f"{name} is written only on {'base' if name in base else 'head'}"
            if base[name].is_steady:
                before, after = (np.load(side[name].path, mmap_mode="r") for side in (base, head))
                if (change := difference(before, after)) > (tolerance := base[name].tolerance):
                    return f"{name} differs from base's (by {change:.2g}, tolerance {tolerance:.2g})"
        return None
    finally:
        for output in (*base.values(), *head.values()):
            Path(output.path).unlink()
