"""The workers of one side: one for each runtime, of which only one is awake."""

from collections.abc import Callable, Iterable
from weakref import WeakSet

from kernelwatch.measuring.worker_process import Worker

_pools: WeakSet["Pool"] = WeakSet()  # of all sides, since they share the machine's devices


class Pool:
    def __init__(self, start_worker: Callable[[str], Worker], gpu_is_exclusive: bool) -> None:
        self._start_worker, self._gpu_is_exclusive = start_worker, gpu_is_exclusive
        self._workers: dict[str, Worker] = {}
        self._awake: str | None = None
        _pools.add(self)

    def wake(self, runtime: str) -> Worker:
        if self._awake != runtime:
            self.suspend()
            if runtime in self._workers:
                self._workers[runtime].resume()
            else:
                if self._gpu_is_exclusive:  # a worker keeps such a GPU even while it is suspended
                    self.close()
                self._workers[runtime] = self._start_worker(runtime)
            self._awake = runtime
        return self._workers[runtime]

    def suspend(self) -> None:
        if self._awake is not None:
            self._workers[self._awake].suspend()
            self._awake = None

    def retire(self, runtime: str) -> None:
        if self._awake == runtime:
            self._awake = None
        if worker := self._workers.pop(runtime, None):
            worker.kill()

    def close(self) -> None:
        """The next case starts fresh workers, which load whatever is installed by then."""
        for runtime in list(self._workers):
            self.retire(runtime)

    def cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds() for worker in self._workers.values())


def pools_with_workers() -> set[Pool]:
    return {pool for pool in _pools if pool._workers}


def close_pools(pools: Iterable[Pool]) -> None:
    """Kills their workers, since a suspended one still holds its locks, ports and device memory."""
    for pool in pools:
        pool.close()
