"""The operators that one call runs in PyTorch, and on a GPU its calls of CUDA, by PyTorch's own profiler."""

import sys

from kernelwatch.model.profiles import Operator
from kernelwatch.worker.profilers import ProfiledCall, Profiler


class Operators(Profiler):
    def profile(self, target: ProfiledCall) -> dict[str, Operator] | None:
        if not (torch := sys.modules.get("torch")):
            return None
        target.prepare()
        on_gpu = {"use_device": "cuda", "use_kineto": True} if torch.cuda.is_initialized() else {}
        with torch.autograd.profiler.profile(**on_gpu) as profile:
            target.call()
        target.wait()
        operators: dict[str, Operator] = {}
        for event in profile.function_events:
            is_inner = event.cpu_parent is not None and event.cpu_parent.name.startswith("aten::")
            if event.name.startswith(("cuda", "cuLaunch", "hip")) or (
                event.name.startswith("aten::") and not is_inner
            ):
                count, seconds = operators.get(event.name, (0, 0.0))
                microseconds = event.device_time_total if on_gpu else event.cpu_time_total
                operators[event.name] = Operator(count + 1, seconds + 1e-6 * microseconds)
        return operators


PROFILER = Operators
