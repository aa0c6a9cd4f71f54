"""Findings in what a call asks of its device, or of PyTorch."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.profiles import ProfiledCase, duration
from kernelwatch.formatting.sentences import listed, moved, quoted
from kernelwatch.model.profiles import DEVICE_ACTIVITY, OPERATORS, Operator

# CUDA's and HIP's functions, as PyTorch's profiler names them.
_CUDA_CALLS = {"launches": "Launch", "transfers": "Memcpy", "waits": "Synchronize"}
_TITLES = {"launches": "Kernel launches", "transfers": "Transfers", "waits": "Waits for the device"}
_COPIES = re.compile(r"aten::(clone|contiguous|copy_|_to_copy|to|cat|reshape)")
_LEAST_SHARE = 0.2  # of the change
_STILL = 0.25


def activity_findings(case: ProfiledCase) -> Iterator[Finding]:
    operators = case.pair_of(OPERATORS)
    counts = [Counter(each) for each in case.pair_of(DEVICE_ACTIVITY) or [{}, {}]]
    for side_counts, side_operators in zip(counts, operators, strict=False):
        for what, word in _CUDA_CALLS.items():
            side_counts[what] += sum(
                each.count
                for name, each in side_operators.items()
                if name.startswith(("cu", "hip")) and word in name
            )
    for what in ("transfers", "waits", "launches"):
        if (before := counts[0][what]) != (after := counts[1][what]):
            text = f"{_TITLES[what]} {moved(before, after)} from {before} to {after} a call."
            yield Finding(what, text, after > before)
    if operators:
        yield from _operators(case, *operators)
    yield from _clocks(case)


def _operators(case: ProfiledCase, base: dict[str, Operator], head: dict[str, Operator]) -> Iterator[Finding]:
    is_worse, nothing = case.is_worse is not False, Operator(0, 0.0)
    fewer, more = (base, head) if is_worse else (head, base)
    added = {
        name: each.seconds - fewer.get(name, nothing).seconds
        for name, each in more.items()
        if name.startswith("aten::") and each.count > fewer.get(name, nothing).count
    }
    least = _LEAST_SHARE * abs(case.seconds[1] - case.seconds[0])
    names = sorted((name for name in added if added[name] > least), key=lambda name: -added[name])
    if names:
        numbers = [(name, base.get(name, nothing).count, head.get(name, nothing).count) for name in names]
        counts = [f"{quoted(name)} went from {before} to {after}" for name, before, after in numbers]
        is_copy = bool(_COPIES.fullmatch(names[0]))
        opening = "It copies more" if is_worse else "It copies less"
        opening = opening if is_copy else f"It runs {'more' if is_worse else 'fewer'} operators"
        text = f"{opening}: in one call, {listed(counts)}."
        yield Finding("copy" if is_copy else "operators", text, is_worse)


def _clocks(case: ProfiledCase) -> Iterator[Finding]:
    if case.is_hidden_by_the_host:
        text = (
            f"The time moved on the device: its own went from {' to '.join(map(duration, case.seconds))}, "
            f"while the host takes {duration(case.verdict.clocks['host'].head)} to issue a call."
        )
        yield Finding("clocks", text, case.is_worse)
        return
    timings = [each.timing for each in case.measurements if each.timing and each.timing.has_device_time]
    if len(timings) < 2 or case.is_worse is None:
        return
    host = [median(map(min, each.host_blocks)) for each in timings]
    device = [median(map(min, each.event_blocks)) for each in timings]
    change = host[1] - host[0]
    if (change > 0) != case.is_worse or abs(change) < abs(case.seconds[1] - case.seconds[0]) / 2:
        return
    share = (device[1] - device[0]) / change
    if not _STILL < share < 1 - _STILL:
        text = (
            f"The time moved on the {'host' if share <= _STILL else 'device'}: the device's own went from "
            f"{' to '.join(map(duration, device))}, and the call's from {' to '.join(map(duration, host))}."
        )
        yield Finding("clocks", text, case.is_worse)
