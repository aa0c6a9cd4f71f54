"""Work that a plain benchmark only describes: coroutines, generators and other lazy iterators.

asv would time only their creation. Like `asv_runner_patches`, this runs in any Python that asv supports.
"""

from __future__ import annotations

import collections
import inspect
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from .unused_iterators import IteratorWatch, is_lazy_iterator

_OPT_OUT = "drains_iterators"
_MOST_ITEMS = 10**7  # an iterator that has more is taken to be endless, as `itertools.cycle` is
_ASV_TIMEOUT = 60.0
_SHORT_CONTAINER = 16  # in a longer container, the first item decides whether the rest are examined


def finish_lazy_functions(benchmark: Any) -> None:
    """Wraps a benchmark's coroutine and generator functions, so that a call runs them to completion."""

    def finishing_if_lazy(function: Any, drains: bool = False) -> Any:
        layers = (function, inspect.unwrap(function))
        kinds: list[Callable[[Any], bool]] = [inspect.iscoroutinefunction]
        if drains:
            kinds += [inspect.isgeneratorfunction, inspect.isasyncgenfunction]
        return (
            _finishing(function, drains) if any(kind(each) for kind in kinds for each in layers) else function
        )

    benchmark.func = finishing_if_lazy(benchmark.func, drains_iterators(benchmark))
    benchmark._setup_cache = finishing_if_lazy(benchmark._setup_cache)
    for hooks in (benchmark._setups, benchmark._teardowns):
        hooks[:] = map(finishing_if_lazy, hooks)


@contextmanager
def finding_lazy_results(benchmark: Any, suite_dir: str | None = None) -> Iterator[list[str]]:
    """Wraps one call. If that returns something lazy, every later call runs its result to completion.

    Given `suite_dir`, the yielded list is filled with descriptions of the iterators that were never run.
    """
    original, drains = benchmark.func, drains_iterators(benchmark)
    unused: list[str] = []
    benchmark.func = finishing = _finishing(original, drains)
    if suite_dir and drains:
        defined = filter(inspect.isroutine, benchmark._attr_sources)
        benchmark.func = IteratorWatch(suite_dir + os.sep, next(defined, original), unused).around(finishing)
    try:
        yield unused
    finally:
        if hasattr(finishing, "is_endless"):
            unused.append("the endless iterator that is returned")
        is_needed = hasattr(finishing, "has_finished") and not hasattr(finishing, "is_endless")
        benchmark.func = finishing if is_needed else original


def run_whole(run: Callable[[], Any], benchmark: Any) -> Any:
    """Runs asv's measurement, and again if one more call shows a lazy result.

    That call comes afterwards, since any of asv's calls may be a sample.
    """
    original, started = benchmark.func, time.monotonic()
    result = run()
    has_time = time.monotonic() - started < (benchmark.timeout or _ASV_TIMEOUT) / 3
    if has_time and drains_iterators(benchmark):
        try:
            with finding_lazy_results(benchmark):
                benchmark._redo_setup_next = True
                benchmark.redo_setup()
                benchmark.func(*getattr(benchmark, "_build_params", lambda: benchmark._current_params)())
        except Exception:  # the benchmark may not support an extra call
            return result
    return result if benchmark.func is original else run()


def drains_iterators(benchmark: Any) -> bool:
    """Whether to exhaust returned iterators. Other kinds of benchmark return a value, or source to time."""
    choices = [getattr(each, _OPT_OUT) for each in benchmark._attr_sources if hasattr(each, _OPT_OUT)]
    return type(benchmark).__name__ in ("TimeBenchmark", "PeakMemBenchmark") and all(choices[:1])


def _finishing(function: Callable[..., Any], drains: bool) -> Callable[..., Any]:
    """Wraps `function` to await its result and, if `drains`, to exhaust any lazy iterators in it."""

    def call(*arguments: Any) -> Any:
        result = function(*arguments)
        while inspect.isawaitable(result):
            vars(call)["has_finished"], result = True, _loop().run_until_complete(result)
        for each in filter(is_lazy_iterator, _parts_of(result) if drains else ()):
            vars(call)["has_finished"], result = True, None
            if inspect.isawaitable(each) or isinstance(each, AsyncIterator):
                _loop().run_until_complete(each if inspect.isawaitable(each) else _drained(each))
            else:
                collections.deque(itertools.islice(each, _MOST_ITEMS), maxlen=0)
                for _ in itertools.islice(each, 1):
                    vars(call)["is_endless"] = True
        return result

    # asv calls a setup that is no method, and takes no arguments, before setup_cache too.
    vars(call)["__signature__"] = inspect.signature(
        (lambda _: None) if inspect.ismethod(function) else function
    )
    return call


def _parts_of(result: Any) -> list[Any]:
    if type(result) not in (tuple, list, dict):
        return [result]
    values = result.values() if type(result) is dict else result
    return list(values) if len(result) <= _SHORT_CONTAINER or is_lazy_iterator(next(iter(values))) else []


async def _drained(iterator: AsyncIterator[Any]) -> None:
    async for _ in iterator:
        pass


@lru_cache(maxsize=1)  # one for the process, since what a setup creates is bound to its loop
def _loop() -> Any:
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop
