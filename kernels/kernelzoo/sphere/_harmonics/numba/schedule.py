"""Sharing the two stages of a pass among threads."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array
from kernelzoo.sphere._shares import share_out

BLOCKS, ORDERS = range(2)  # the stages, named for what they loop over


class Task(NamedTuple):
    stage: int
    field: int
    spectrum: int
    first: int
    end: int


def schedule(fields: int, threads: int, costs: dict[int, NDArray[Any]]) -> list[tuple[Array, Array]]:
    """Rounds, between which all threads wait: where each thread's tasks start, and the tasks.

    `costs` has those of each stage's items, in the order of the stages. A thread takes whole fields while
    there are enough, so that their spectra stay in its cache. The rest are shared, one stage a round.
    """
    each, rest = divmod(fields, threads)
    rounds = [[_whole(thread, each, costs) for thread in range(threads)]] if each else []
    for stage, items in costs.items() if rest else ():
        shares = share_out(np.tile(items, rest), threads).tolist()
        rounds.append([_part(stage, fields - rest, len(items), *share) for share in pairwise(shares)])
    return [
        (np.cumsum([0, *map(len, tasks)]), np.array([task for share in tasks for task in share], np.int64))
        for tasks in rounds
    ]


def _whole(thread: int, each: int, costs: dict[int, NDArray[Any]]) -> list[Task]:
    fields = range(thread * each, (thread + 1) * each)
    return [Task(stage, field, thread, 0, len(items)) for field in fields for stage, items in costs.items()]


def _part(stage: int, done: int, items: int, first: int, end: int) -> list[Task]:
    return [
        Task(stage, done + field, field, max(first - field * items, 0), min(end - field * items, items))
        for field in range(first // items, ceil_div(end, items))
    ]
