"""The workers of one interpreter: one for each runtime, of which only one is awake."""

from collections.abc import Mapping
from pathlib import Path

from kernelwatch.engine.process import Worker

# These bring a thread pool or a compiler of their own, which would compete with their device's usual one.
_OWN_RUNTIME = ("numba",)


def runtime_of(device: str) -> str:
    kind, _, variant = device.partition("/")
    family = variant.partition("-")[0]
    return f"{kind}/{family}" if family in _OWN_RUNTIME else kind


class Pool:
    def __init__(self, python: str, variables: Mapping[str, str], suite_dir: Path, scratch: Path) -> None:
        self._arguments = python, variables, suite_dir, scratch
        self._workers: dict[str, Worker] = {}
        self._awake: str | None = None

    def wake(self, runtime: str) -> Worker:
        if self._awake != runtime:
            self.suspend()
            if runtime in self._workers:
                self._workers[runtime].resume()
            else:
                self._workers[runtime] = Worker(*self._arguments)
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
        for runtime in list(self._workers):
            self.retire(runtime)
