import os
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelwatch.worker.timers.pinning import Pinning

DATA = bytes(2**24)
CORES = os.sched_getaffinity(0)
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def work(*_):
    zlib.crc32(DATA)  # releases the GIL
    return frozenset(os.sched_getaffinity(0))


def test_a_pools_threads_get_a_core_each_until_released():
    meeting, pinning = threading.Barrier(2), Pinning()

    def task(_):
        meeting.wait()
        return work()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(task, range(2)))
        pinning.pin(lambda: list(pool.map(task, range(2))), first_core=0)
        pinned = set(pool.map(task, range(2)))
        pinning.release()
        assert pinned == {frozenset([core]) for core in sorted(CORES)[:2]}
        assert set(pool.map(task, range(2))) == {frozenset(CORES)}


def test_a_call_that_starts_its_own_threads_keeps_every_core():
    def call():
        with ThreadPoolExecutor(2) as pool:
            return set(pool.map(work, range(4)))

    pinning = Pinning()
    pinning.pin(call, first_core=0)
    try:
        assert call() == {frozenset(CORES)}
    finally:
        pinning.release()
