"""A case that is set up, and perhaps called, only to learn which CUDA kernels it would launch."""

import linecache
import os
import sys
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.compiled import Recording
from kernelwatch.model.errors import Skip, one_line
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.sources.timing_classes.open_case import arguments_of, set_up
from kernelwatch.worker.suite_package import SuitePackage


def record_cuda(suite: SuitePackage, case: Case) -> Recording:
    recording = Recording()
    try:
        # Ahead of the suite's imports, which may ask about the device.
        if case.arrays and (triton := _stub_the_gpu()):
            triton.start(recording)
        device: Any = open_device("cuda", case.arrays)
        device.recording = recording
        _call(suite.class_of(case.benchmark), case, recording)
    except Exception as error:
        recording.obstacle = str(error) if isinstance(error, Skip) else one_line(error) + _call_behind(error)
    return recording


def _call_behind(error: Exception) -> str:
    """The measured code's last line in the traceback, without its number, which differs between commits."""
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        line = linecache.getline(frame.f_code.co_filename, number).strip()
        if line and package not in ("torch", "triton", "kernelwatch", *sys.stdlib_module_names):
            return f" (at `{line}` in {frame.f_code.co_name})"
    return ""


def _call(owner: type[Benchmark], case: Case, recording: Recording) -> None:
    benchmark, params = owner(), arguments_of(owner, case)
    try:
        set_up(benchmark, case.method, params)
        if not any(recording.sources.values()):  # a call would do the work of any array library on the host
            if benchmark._backward:
                benchmark._backward.run_forward()
            getattr(benchmark, case.method)(*params)
    finally:
        with suppress(Exception):
            benchmark.teardown(*params)


@cache
def _stub_the_gpu() -> Any:
    """Fakes a GPU, and returns Triton's recorder if there is a Triton. Missing PyTorch is reported later."""
    os.environ.pop("TRITON_INTERPRET", None)  # which Triton reads as it is imported
    if not find_spec("torch"):
        return None
    from kernelwatch.worker.devices.torch_stub import pretend_to_have

    triton = find_spec("triton") and import_module("triton")
    if triton and not hasattr(triton, "knobs"):
        raise Skip(f"compiling without a GPU needs Triton 3.4 or later, not {triton.__version__}")
    pretend_to_have(architecture := Options.from_environment().recorded_for)
    if not triton:
        return None
    from kernelwatch.worker.devices.triton_recorder import TritonRecorder

    return TritonRecorder(architecture)
