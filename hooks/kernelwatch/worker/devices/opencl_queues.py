"""The queues that the code under test makes. OpenCL has no call that waits for a whole device."""

from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from kernelwatch.worker.arrays.pyopencl_arrays import ClassProxy

_Queue: Any = cl.CommandQueue
_alive: WeakValueDictionary[int, Any] = WeakValueDictionary()
_new: list[Any] = []  # kept until the next wait, since a queue that is dropped still does its work


class _WatchedQueue(_Queue):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        _alive[id(self)] = self
        _new.append(self)

    def __exit__(self, *error: object) -> None:
        _alive.pop(id(self), None)  # pyopencl waits for it here, and warns of any later use
        super().__exit__(*error)


def watch() -> None:
    vars(cl)["CommandQueue"] = ClassProxy(_WatchedQueue, ())  # pyopencl offers no hook


def finish_all() -> None:
    if _alive:
        for queue in list(_alive.values()):
            queue.finish()
    _new.clear()
