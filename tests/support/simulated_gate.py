"""The gate's rounds over a simulated device, with no processes."""

from kernelwatch.measuring.scheduler import block_order
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan, Sampling, Schedule
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds
from kernelwatch.worker.timers.sampler import take_block, warm_up

CASE = Case("a.b", 0)
RUN = Sampling(warmup=1, warmup_seconds=0)
GATE = Plan(
    sampling=Sampling(warmup=0, warmup_seconds=0, sample_seconds=0.0003, iters=None, block_seconds=0.001),
    schedule=Schedule(precision=0.01),
)


def compared(make, base, head, blocks=1):
    """`make` gives a device. `base` and `head` make a kernel's call for it."""
    evidence = Evidence(CASE, 0.05)
    rounds = Rounds({CASE: evidence})
    for _ in rounds:
        timers = [(device := make()).timer(kernel(device)) for kernel in (base, head)]
        timings = [warm_up(timer, GATE) for timer in timers]
        slower = max(timings, key=lambda each: each.host_seconds)
        for side in block_order(dict(enumerate(timings)), Schedule(blocks=blocks)):
            timings[side].number = slower.number
            timings[side].extend(take_block(timers[side], GATE, slower.number, slower.host_seconds))
        evidence.add(*(Measurement(CASE, "ok", timing=each) for each in timings))
    return rounds.comparisons()[0]
