"""It notes what `torch.compile` had built, and whether it timed any configurations."""

import sys
from typing import Any

import torch
from torch._dynamo.utils import counters

from .doubling import Doubling


class Inductor(Doubling):
    params = (["cpu/torch", "cuda/torch"], ["float32"], ["65536"])

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        builds: list[str] = []

        def listen(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "subprocess.Popen" and "-o" in (command := list(map(str, arguments[1]))):
                builds.extend(word for word in command if word.endswith((".ptx", ".cpp")))

        sys.addaudithook(listen)
        self.doubled = torch.compile(lambda x: x + x)
        self.doubled(self.x)
        is_tuned = any(name.startswith("benchmarking.") for name in counters["inductor"])
        self.planted.note(builds=len(builds), is_tuned=is_tuned)

    def time_forward(self, *_: str) -> Any:
        return self.doubled(self.x)
