"""Makes PyTorch's build for the CPU pose as one for ROCm, whose GPU does each piece of work at once."""

import time
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import torch

MOST_ELEMENTS = 2**22  # too few for a GPU's ceilings, which would take a CPU minutes


class Event:
    def __init__(self, **_):
        self.record()

    def record(self, stream=None):
        self.at = time.perf_counter()

    def elapsed_time(self, end):
        return 1e3 * (end.at - self.at)

    def query(self):
        return True

    def synchronize(self):
        pass


class OnTheHost(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.empty and np.prod(args[0]) > MOST_ELEMENTS:
            raise torch.OutOfMemoryError("HIP out of memory")
        return function(*args, **kwargs | ({"device": "cpu"} if "cuda" in str(kwargs.get("device")) else {}))


def sleep(cycles):
    end = time.perf_counter() + cycles / 2e9
    while time.perf_counter() < end:
        pass


def stream(*_):
    return SimpleNamespace(synchronize=lambda: None, wait_stream=lambda other: None, query=lambda: True)


GPU = SimpleNamespace(
    name="AMD Instinct MI210", gcnArchName="gfx90a:sramecc+:xnack-", multi_processor_count=104
)
torch.version.hip = "6.4.43482"
vars(torch.cuda).update(
    dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), lambda: 0),
    **dict.fromkeys(("synchronize", "empty_cache", "reset_peak_memory_stats"), lambda *_: None),
    is_available=lambda: True,
    is_current_stream_capturing=lambda: False,
    get_device_properties=lambda index: GPU,
    mem_get_info=lambda: (2**26, 2**26),
    current_stream=stream,
    Stream=stream,
    stream=nullcontext,
    Event=Event,
    _sleep=sleep,
)
OnTheHost().__enter__()
