"""Makes PyTorch say that it has a GPU of some architecture, and that every tensor is on it.

The tensors stay on the host. Code that asks about the device then takes the path that it takes on that GPU.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import wraps
from types import BuiltinFunctionType, FrameType, MethodDescriptorType, SimpleNamespace
from typing import Any

import torch
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_map_only

from kernelwatch.model import architectures
from kernelwatch.model.devices import GPU_CACHE_BYTES
from kernelwatch.model.errors import Skip

GPU = torch.device("cuda", 0)
# An A100's figures, for the performance models that prune an autotuner's configurations.
CLOCK_KHZ, MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS = 1_410_000, 1_593_000, 5120
_MEMORY_BYTES = 80 * 2**30
_CUDA_VERSION = "12.8"  # for a build of PyTorch that has none
_ANSWERS = {
    torch.Tensor.device.__get__: GPU,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
    torch.Tensor.record_stream: None,
}
_UNINITIALISED = {
    torch.empty,
    torch.empty_like,
    torch.empty_strided,
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}
_SWAPPED_KEYS = {"CUDA": "CPU", "CPU": "CUDA", "CompositeExplicitAutograd": "CompositeExplicitAutograd"}


def refuse_to_time(*_: object, **__: object) -> Any:
    """Skips code that times kernels: a made-up time might be stored, and choose a real job's kernel."""
    raise Skip("the code times kernels itself, which needs a GPU")


def pretend_to_have(architecture: str) -> None:
    """Patches PyTorch to report a GPU of this architecture, for the rest of this process."""
    # Inductor would compile for the host. The Triton kernels that a compiled function calls are still seen.
    os.environ["TORCHDYNAMO_DISABLE"] = os.environ["TORCH_COMPILE_DISABLE"] = "1"
    torch.version.cuda, torch.version.hip = torch.version.cuda or _CUDA_VERSION, None
    for name, answer in _answers_of_cuda(architecture).items():
        setattr(torch.cuda, name, _giving(answer))
    vars(torch.cuda).update(Stream=_Stream, Event=_Event, device=_Scope, device_of=_Scope, stream=_Scope)
    vars(torch.cuda.nvtx).update(dict.fromkeys(("range_push", "range_pop", "mark"), _giving(0)))
    torch.Generator, torch.cuda.default_generators = _Generator, (_DefaultGenerator(),)
    torch._C._cuda_getCurrentRawStream = _giving(_Stream.cuda_stream)
    for name in ("synchronize", "current_stream", "device_count", "is_available"):
        setattr(torch.accelerator, name, _giving(getattr(torch.cuda, name)()))
    vars(torch.accelerator).update(
        current_accelerator=_giving(torch.device("cuda")),
        current_device_index=_giving(0),
        device_index=_Scope,
    )
    # PyTorch disables a mode inside each call that it intercepts, and these two call back into Python.
    torch.autograd._engine_run_backward = _as_on_a_gpu(torch.autograd._engine_run_backward)
    torch.library.Library.impl = _registering_for_the_host(torch.library.Library.impl)
    threading.Thread.start = _starting_as_on_a_gpu(threading.Thread.start)  # type: ignore[method-assign]
    _OnTheHost().__enter__()


class _OnTheHost(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if function in _ANSWERS and _is_measured(sys._getframe(1)) and args[0].is_cpu:
            return _ANSWERS[function]
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is torch.Tensor.to:
            args = [args[0], *map(_host_for, args[1:2]), *args[2:]]
        if "device" in kwargs or function in _device_constructors():  # the default device may be the GPU
            kwargs["device"] = _host_for(kwargs.get("device") or GPU)
        kwargs.pop("pin_memory", None)
        try:
            result = function(*args, **kwargs)
        except NotImplementedError:
            if not _is_pytorchs(function):
                raise
            return _zeros_in_place_of(function, args, kwargs)
        if function in _UNINITIALISED and result.is_cpu:
            # No kernel will fill it, and what the code reads from it may choose the next kernel.
            result.untyped_storage().fill_(0)
        return result


def _is_measured(caller: FrameType) -> bool:
    """Whether the caller is measured code, which is told that its tensors are on the GPU.

    PyTorch's own code gets the real device, since it also asks outside any mode and compares the answers.
    """
    return caller.f_globals.get("__name__", "").partition(".")[0] not in ("torch", "kernelwatch")


def _host_for(place: object) -> object:
    names_a_device = isinstance(place, int | str | torch.device)
    return "cpu" if names_a_device and str(place) != "meta" else place


def _is_pytorchs(function: Any) -> bool:
    """Whether the function is PyTorch's own. Other code may launch kernels, which must not be missed."""
    return isinstance(function, BuiltinFunctionType | MethodDescriptorType) or str(function).startswith(
        "aten."
    )


def _zeros_in_place_of(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Zeros in the shapes of the result, for an operation that PyTorch implements only on a GPU."""
    args, kwargs = tree_map_only(torch.Tensor, lambda each: each.to("meta"), (args, kwargs))
    shapes = function(*args, **kwargs)
    return tree_map_only(torch.Tensor, lambda each: torch.zeros_like(each, device="cpu"), shapes)


def _as_on_a_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*args: object, **kwargs: object) -> Any:
        with _OnTheHost():
            return function(*args, **kwargs)

    return call


def _starting_as_on_a_gpu(start: Callable[[Any], None]) -> Callable[..., None]:
    """Wraps `Thread.start` to enter the mode in each new thread, since modes are thread-local."""

    def start_thread(thread: Any) -> None:
        thread.run = _as_on_a_gpu(thread.run)
        start(thread)

    return start_thread


def _registering_for_the_host(register: Callable[..., None]) -> Callable[..., None]:
    """Wraps `Library.impl` to swap the CPU and CUDA keys, so host tensors reach an operator's CUDA code."""

    def impl(library: Any, op_name: object, fn: Any, dispatch_key: str = "", **kwargs: object) -> None:
        key = dispatch_key or library.dispatch_key
        if key in _SWAPPED_KEYS and library.ns != "aten" and fn is not torch.library.fallthrough_kernel:
            fn, dispatch_key = _as_on_a_gpu(fn), _SWAPPED_KEYS[key]
        register(library, op_name, fn, dispatch_key, **kwargs)

    return impl


def _answers_of_cuda(architecture: str) -> dict[str, object]:
    major, minor = divmod(architectures.capability_of(architecture), 10)
    limits = architectures.multiprocessor_of(architecture)
    properties = SimpleNamespace(
        name=f"NVIDIA {architecture}",
        major=major,
        minor=minor,
        total_memory=_MEMORY_BYTES,
        L2_cache_size=GPU_CACHE_BYTES,
        multi_processor_count=architectures.MULTIPROCESSORS,
        warp_size=architectures.WARP,
        regs_per_multiprocessor=architectures.REGISTERS,
        max_threads_per_block=architectures.MOST_THREADS,
        max_threads_per_multi_processor=limits.threads,
        shared_memory_per_block=48 * 1024,
        shared_memory_per_block_optin=architectures.most_shared_bytes(architecture),
        shared_memory_per_multiprocessor=limits.shared_kib * 1024,
        clock_rate=CLOCK_KHZ,
        memory_clock_rate=MEMORY_CLOCK_KHZ,
        memory_bus_width=MEMORY_BUS_BITS,
    )
    return {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": properties.name,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "is_bf16_supported": major >= 8,
        "is_current_stream_capturing": False,
        "mem_get_info": (_MEMORY_BYTES, _MEMORY_BYTES),
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        **dict.fromkeys(("init", "set_device", "set_stream", "synchronize")),
        "get_rng_state": _DefaultGenerator().get_state(),
        "get_rng_state_all": [_DefaultGenerator().get_state()],
        "initial_seed": 0,
        **dict.fromkeys(("set_rng_state", "set_rng_state_all", "reset_peak_memory_stats")),
        **dict.fromkeys(("reset_max_memory_allocated", "reset_accumulated_memory_stats")),
    }


def _giving(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


class _Generator(torch.Generator):  # type: ignore[misc]
    def __new__(cls, device: object = None) -> Any:
        return torch._C.Generator()


class _DefaultGenerator(torch.Generator):  # type: ignore[misc]
    """Kernels with dropout read its state, which on a GPU is a seed and an offset of 8 bytes each."""

    set_state = set_offset = _giving(None)
    initial_seed = get_offset = _giving(0)

    def get_state(self) -> Any:
        return torch.zeros(16, dtype=torch.uint8)


class _Scope(nullcontext[None]):
    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()


class _Event(_Scope):
    record = wait = synchronize = _giving(None)
    query, elapsed_time = _giving(True), refuse_to_time


class _Stream(_Scope):
    cuda_stream, device = 0, GPU
    wait_event = wait_stream = synchronize = _giving(None)
    query, is_capturing, record_event = _giving(True), _giving(False), _giving(_Event())
