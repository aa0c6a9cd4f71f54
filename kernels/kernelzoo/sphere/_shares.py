"""Dividing uneven work among a CPU's threads."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def share_out(costs: ArrayLike, threads: int) -> NDArray[np.int64]:
    """Thread i takes the tasks from element i of the result up to the next. Their costs are about equal."""
    ends = np.cumsum(costs)
    middles = ends - np.asarray(costs) / 2
    return np.searchsorted(middles, np.linspace(0, ends[-1], min(threads, len(ends)) + 1)).astype(np.int64)
