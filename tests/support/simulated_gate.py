"""The gate's rounds over a simulated device, with no processes."""

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds
from kernelwatch.worker.timers.sampler import take_block, warm_up

CASE = Case("a.b", 0)
RUN = Plan(warmup=1, warmup_seconds=0)
GATE = Plan(
    warmup=0, warmup_seconds=0, sample_seconds=0.0003, iters=None, block_seconds=0.001, precision=0.01
)


def compared(make, base, head, turns=1):
    """`make` gives a device. `base` and `head` make a kernel's call for it."""
    evidence = Evidence(CASE, 0.05)
    rounds = Rounds({CASE: evidence})
    for _ in rounds:
        stopwatches = [(device := make()).timer(kernel(device)) for kernel in (base, head)]
        timings = [warm_up(each, GATE) for each in stopwatches]
        slower = max(timings, key=lambda each: each.host_seconds)
        for timer, timing in zip(stopwatches, timings, strict=True):
            timing.number = slower.number
            for _ in range(turns):
                timing.extend(take_block(timer, GATE, slower.number, slower.host_seconds))
        evidence.add(*(Measurement(CASE, "ok", timing=each) for each in timings))
    return rounds.comparisons()[0]
