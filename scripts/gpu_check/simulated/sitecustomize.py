"""Makes PyTorch pose as a build for ROCm. Its tensors stay on the host, and only a spin takes device time."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace
from typing import Any

_CYCLES_A_SECOND, _LAUNCH_SECONDS = 2e9, 1e-6
_MEMORY_BYTES, _WORKSPACE_BYTES = 2**30, 2**25
_MOST_ELEMENTS = 2**22  # too few for a GPU's ceilings, which would take a CPU minutes
_PROPERTIES = SimpleNamespace(
    name="AMD Instinct MI210", gcnArchName="gfx90a:sramecc+:xnack-", multi_processor_count=104
)


class _Stream:
    def wait_event(self, event: object) -> None:
        """All streams share one queue, so it waits anyway."""

    def query(self) -> bool:
        return time.perf_counter() >= _GPU.busy_until


class _Gpu:
    """Its streams share one queue. Its memory holds only a workspace for each that has multiplied."""

    def __init__(self) -> None:
        self.busy_until, self.stream, self.workspaces = 0.0, _Stream(), set[_Stream]()

    @contextmanager
    def on_stream(self, stream: _Stream) -> Iterator[None]:
        earlier, self.stream = self.stream, stream
        yield
        self.stream = earlier

    def queue(self, seconds: float) -> float:
        self.busy_until = max(self.busy_until, time.perf_counter()) + seconds
        return self.busy_until

    def synchronize(self, *_: object) -> None:
        while time.perf_counter() < self.busy_until:
            pass


_GPU = _Gpu()


class _Event:
    def __init__(self, enable_timing: bool) -> None:
        self.at = 0.0

    def record(self, stream: object = None) -> None:
        self.at = _GPU.queue(0.0)

    def query(self) -> bool:
        return time.perf_counter() >= self.at

    def elapsed_time(self, end: "_Event") -> float:
        return 1e3 * (end.at - self.at)


def _pose(torch: Any) -> None:
    class OnTheHost(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function is torch.empty and torch.tensor(args[0]).prod() > _MOST_ELEMENTS:
                raise torch.OutOfMemoryError("HIP out of memory")
            if function in (torch.mm, torch.nn.functional.linear):
                _GPU.workspaces.add(_GPU.stream)
            if kwargs and "cuda" in str(kwargs.get("device")):
                kwargs = kwargs | {"device": "cpu"}
            return function(*args, **kwargs or {})

    torch.version.hip = "6.4.43482"
    vars(torch.cuda).update(
        dict.fromkeys(
            ("memory_allocated", "max_memory_allocated", "memory_reserved"),
            lambda: _WORKSPACE_BYTES * len(_GPU.workspaces),
        ),
        **dict.fromkeys(("empty_cache", "reset_peak_memory_stats"), lambda: None),
        **dict.fromkeys(("is_available", "is_initialized"), lambda: True),
        synchronize=_GPU.synchronize,
        get_device_properties=lambda index: _PROPERTIES,
        mem_get_info=lambda: (_MEMORY_BYTES, _MEMORY_BYTES),
        current_stream=lambda *_: _GPU.stream,
        current_device=lambda: 0,
        device=nullcontext,
        Stream=_Stream,
        is_current_stream_capturing=lambda: False,
        stream=_GPU.on_stream,
        Event=_Event,
        _sleep=lambda cycles: _GPU.queue(_LAUNCH_SECONDS + cycles / _CYCLES_A_SECOND),
    )
    OnTheHost().__enter__()


with suppress(ModuleNotFoundError):  # the runner's Python may have no PyTorch
    _pose(__import__("torch"))
