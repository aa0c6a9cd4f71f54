from contextlib import nullcontext

import torch
from torch._dynamo.utils import counters

from kernelwatch.worker.devices.cuda_events import TorchEvents


class Event:
    queries = 0

    def __init__(self, enable_timing):
        pass

    def record(self, stream):
        pass

    def query(self):
        Event.queries += 1
        return False

    def elapsed_time(self, end):
        return 1.0


def test_dynamo_does_not_compile_the_tracer_that_renews_a_hold(monkeypatch):
    monkeypatch.setattr(torch.cuda, "Event", Event)
    for name in ("current_stream", "synchronize", "_sleep", "is_current_stream_capturing"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: None)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)

    @torch.compile(backend="eager")
    def waits(x):
        return x.sin() if x.sum().item() > 0 else x.cos()

    x = torch.ones(4)
    waits(x)
    frames = counters["frames"]["total"]
    TorchEvents(torch, 0).read_in_parts(lambda: waits(x), 1, 0.0)
    assert Event.queries and counters["frames"]["total"] == frames
