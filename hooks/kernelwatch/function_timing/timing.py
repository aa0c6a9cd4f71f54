"""Timing one function, or two against each other."""

import gc
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any, cast

from kernelwatch.function_timing.agreement import Outcome, disagreements, outcome_of
from kernelwatch.function_timing.arguments import Arguments
from kernelwatch.function_timing.results import Compared, Measured
from kernelwatch.measuring.scheduler import block_order
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan, Sampling, Schedule
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import estimate
from kernelwatch.verdicts.stopping_rule import Rounds
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.arrays.nested import is_lazy, leaves_of, needs_a_wait, read_through, waited_for
from kernelwatch.worker.timers.compilations import RECOMPILED, compilations
from kernelwatch.worker.timers.sampler import take_block, warm_up
from kernelwatch.worker.timers.timer import CallTimer
from kernelwatch.worker.timers.waiter import Waiter

Function = Callable[..., Any]

_ALONE = Plan(
    sampling=Sampling(warmup=1, iters=None, block_seconds=0.04),
    schedule=Schedule(blocks=3, most_blocks=12, trial_seconds=5.0),
)
_PAIRED = Plan(  # one such trial counts as one of the gate's pairs
    sampling=Sampling(warmup=1, warmup_seconds=0.04, sample_seconds=0.0003, iters=None, block_seconds=0.003),
    schedule=Schedule(blocks=2, precision=0, trial_seconds=0.1, shortest_trial_seconds=0.1),
)
_CALLS_TO_SHOW_RANDOMNESS = 4  # extra calls of f, to see whether a difference from g is random


def measure(f: Function, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Measured:
    """Times `f(*args, **kwargs)` in this process.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).random(100_000)
    >>> time = measure(np.sort, (x,))
    >>> time.low <= time.seconds <= time.high
    True

    The first call is not timed, so what it compiles does not count. The time includes a wait for any device
    that holds the result or an argument, and the reading of a lazy result. An argument that `f` changes in
    place, or donates to JAX, is restored before every call, and at the end. Measuring takes about a second,
    and longer for a slow function.

    Returns:
        A `Measured`, with the `seconds` of one call, the ends `low` and `high` of their 99% interval, and
        `notes`. On a CUDA device it also has `device_seconds` and `host_seconds`.

    Raises:
        TypeError: If `f` returns an iterator or a coroutine, whose work a call does not do.
    """
    arguments, waiter = Arguments(args, kwargs, f), Waiter()
    with _restoring(arguments):
        call, _ = _first_call(f, arguments, waiter)
        timer = CallTimer(cast(Any, waiter), call, arguments.preparations)
        timing, compiled = warm_up(timer, _ALONE), compilations()
        _take_blocks([timer], [timing], _ALONE)
    seconds = estimate([math.log(median(block)) for block in timing.blocks])
    assert seconds
    notes = (*timing.clock_notes, *timing.notes, *_recompilation_notes(compiled))
    return Measured(seconds.ratio, seconds.low, seconds.high, notes, timing.device_time, timing.host_time)


def compare(
    f: Function,
    g: Function,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    threshold: float = 0.05,
    rtol: float | None = None,
    atol: float | None = None,
) -> Compared:
    """Says whether `g` gives the same result as `f`, and whether it is slower or faster.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).random(100_000)
    >>> compare(lambda: 2 * x, lambda: 3 * x).verdict
    'wrong'

    Both are called with `*args` and `**kwargs`, and timed as `measure` does, in short blocks of random order.
    Their results, and any argument that they change, must agree in structure, shape, dtype and value. What
    differs between two calls of `f` itself is not compared, and a note says so. Both run in this process, so
    a difference of a few per cent may be due to where their arrays lie in memory.

    Args:
        threshold: The smallest change of time that counts, as a fraction.
        rtol, atol: Limits for each element, in place of the dtype's default. Floats may then differ in dtype.

    Returns:
        A `Compared`. Its `verdict` on `g` is `wrong`, `slower`, `faster`, `unchanged` or `inconclusive`, with
        a `reason` or None. `ratio` is `g_seconds` over `f_seconds`, with the 99% interval `low` to `high`.
        It also has `notes`, and on a CUDA device the two `clocks`.

    Raises:
        ValueError: If `threshold` is not between 0 and 1.
        TypeError: If a function returns an iterator or a coroutine.
    """
    if not 0 < threshold < 1:
        raise ValueError(f"threshold is {threshold}; give a fraction, such as 0.05 for 5%")
    arguments, waiter = Arguments(args, kwargs, f, g), Waiter()
    with _restoring(arguments):
        # g goes first, or it could pass by leaving f's result in a buffer that they share.
        (call_g, actual), (call_f, expected) = (_first_call(each, arguments, waiter) for each in (g, f))
        if expected.get("result", True) is not None:
            arguments.forget_the_shared(actual, expected)
        untouched = {path: on_host(arguments.original(path)) for path in arguments.changed}
        actual, expected = untouched | actual, untouched | expected
        differences = {} if f is g else disagreements(expected, actual, rtol, atol, waiter.has_events)
        notes = _excuse_randomness(
            differences,
            lambda: disagreements(expected, untouched | _first_call(f, arguments, waiter)[1], rtol, atol),
        )
        wrong = next(iter(differences.values()), None)
        if not wrong and all(value is None for value in expected.values()):
            notes = ["the results were not compared, since f returns nothing and changes no argument"]
        timers = [CallTimer(cast(Any, waiter), call, arguments.preparations) for call in (call_f, call_g)]
        warmed, compiled = [warm_up(timer, _PAIRED) for timer in timers], compilations()
        evidence = Evidence(Case("g", 0), threshold)
        for _ in (rounds := Rounds({evidence.case: evidence})):
            timings = _paired_trial(timers, warmed)
            evidence.add(*(Measurement(evidence.case, "ok", timing=timing) for timing in timings))
    (times,) = rounds.comparisons()
    assert times.ratio and times.low is not None and times.high and times.base_value and times.head_value
    return Compared(
        verdict="wrong" if wrong else times.verdict,
        ratio=times.ratio,
        low=times.low,
        high=times.high,
        reason=wrong or times.reason,
        f_seconds=times.base_value,
        g_seconds=times.head_value,
        notes=(*notes, *times.notes, *_recompilation_notes(compiled)),
        clocks=times.clocks,
    )


def _first_call(function: Function, arguments: Arguments, waiter: Waiter) -> tuple[Function, Outcome]:
    """The call to time, and what it gives: its result, and the arguments that it changes."""
    if not callable(function):
        raise TypeError(f"pass a function, such as `lambda: f(x)`, and not {type(function).__name__}")
    arguments.restore()
    call = partial(function, *arguments.args, **arguments.kwargs)
    result = waited_for(call())
    for _, leaf in leaves_of(result):
        if any(hasattr(type(leaf), method) for method in ("__await__", "__next__", "__anext__")):
            raise TypeError(f"the function returns {type(leaf).__name__}, whose work a call does not do")
    waiter.notice([result, arguments.args, arguments.kwargs])
    waiter.sync()
    arguments.notice_changes()
    outcome = outcome_of(result) | {path: on_host(value) for path, value in arguments.values().items()}
    if is_lazy(result):
        return (lambda: waited_for(read_through(call()))), outcome
    return (lambda: waited_for(call())) if needs_a_wait(result) else call, outcome


def _excuse_randomness(
    differences: dict[tuple[str, str], str], differences_within_f: Callable[[], Mapping[tuple[str, str], str]]
) -> list[str]:
    """Removes the differences that two calls of f show too, and returns a note for each."""
    notes = []
    for _ in range(_CALLS_TO_SHOW_RANDOMNESS):
        if differences:
            for path, aspect in differences.keys() & differences_within_f().keys():
                del differences[path, aspect]
                notes.append(f"the {aspect} of {path} went unchecked, since f does not agree with itself")
    return notes


def _paired_trial(timers: Sequence[CallTimer], warmed: Sequence[Timing]) -> list[Timing]:
    numbers = [timing.number for timing in warmed]
    if max(numbers) <= 2 * min(numbers):  # functions of similar speed make equally many calls a sample
        numbers = [min(numbers)] * 2
    timings = [Timing(number, timing.host_seconds) for timing, number in zip(warmed, numbers, strict=True)]
    _take_blocks(timers, timings, _PAIRED)
    return timings


def _take_blocks(timers: Sequence[CallTimer], timings: Sequence[Timing], plan: Plan) -> None:
    for side in block_order(dict(enumerate(timings)), plan.schedule):
        timing = timings[side]
        timing.extend(take_block(timers[side], plan, timing.number, timing.host_seconds))


def _recompilation_notes(compilations_before: int) -> list[str]:
    return [RECOMPILED] if compilations() > compilations_before else []


@contextmanager
def _restoring(arguments: Arguments) -> Iterator[None]:
    """Leaves the arguments and the garbage collector as the caller had them."""
    was_collecting = gc.isenabled()
    try:
        yield
    finally:
        arguments.restore()
        (gc.enable if was_collecting else gc.disable)()
