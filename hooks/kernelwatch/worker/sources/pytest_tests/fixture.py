"""The `benchmark` fixture, with the members that pytest-benchmark's and pytest-codspeed's have."""

import inspect
import statistics
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from kernelwatch.worker.sources.timed_calls.call import PrescribedRounds, TimedCall
from kernelwatch.worker.sources.timed_calls.source import OurTimer


class Stats(dict[str, Any]):
    """Read as `stats["mean"]`, `stats.mean` or `stats.stats.mean`."""

    def __init__(self, seconds: Sequence[float]) -> None:
        data, mean = sorted(seconds), statistics.fmean(seconds)
        low, median, high = statistics.quantiles(data) if len(data) > 1 else data * 3
        super().__init__(min=data[0], max=data[-1], mean=mean, stddev=statistics.pstdev(data), median=median)
        self.update(q1=low, q3=high, iqr=high - low, ops=1 / mean, total=sum(data), rounds=len(data))
        beyond_one = sum(abs(each - mean) > self["stddev"] for each in data)
        within = [each for each in data if low - 1.5 * self["iqr"] <= each <= high + 1.5 * self["iqr"]]
        self.update(stddev_outliers=beyond_one, iqr_outliers=len(data) - len(within))
        self.update(outliers=f"{beyond_one};{len(data) - len(within)}", ld15iqr=within[0], hd15iqr=within[-1])
        self.update(iterations=1, data=list(seconds), sorted_data=data, stats=self, has_error=False)

    def as_dict(self, *_: object, **__: object) -> dict[str, Any]:
        numbers = {name: each for name, each in self.items() if name != "stats"}
        return numbers | {"stats": numbers}

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Fixture:
    enabled, disabled, skipped, has_error = True, False, False, False

    def __init__(self, item: Any, timer: OurTimer, stands_for: type | None, cleanups: ExitStack) -> None:
        """`stands_for` is pytest-benchmark's class, if this is its fixture. It checks for that class."""
        self._item, self._take_samples, self._stands_for, self._cleanups = item, timer, stands_for, cleanups
        self.name, self.fullname = item.name, item.nodeid
        callspec, mark = getattr(item, "callspec", None), item.get_closest_marker("benchmark")
        self.param, self.params = getattr(callspec, "id", None), getattr(callspec, "params", None)
        self.group = mark and mark.kwargs.get("group")
        self.extra_info: dict[str, Any] = {}
        self.stats: Stats | None = None
        self._is_used = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._stands_for or Fixture

    def __call__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._time(TimedCall(function, args, kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        if setup and iterations > 1:
            raise ValueError("a setup allows only one iteration")
        kwargs = kwargs or {}
        if setup and _accepts(setup, args, kwargs) and not (self._stands_for and _accepts(setup, (), {})):
            setup = partial(setup, *args, **kwargs)  # as pytest-codspeed calls it
        prescribed = PrescribedRounds(warmup_rounds, max(1, rounds), iterations)
        return self._time(
            TimedCall(
                target, args, kwargs, setup, teardown, prescribed, prescribed == (0, 1, 1) and not setup
            )
        )

    def weave(self, target: Any, **options: Any) -> None:
        """Times the call that the test's code makes of `target`."""
        woven = import_module("aspectlib").weave(
            target, lambda function: lambda *a, **k: self(function, *a, **k), **options
        )
        self._cleanups.callback(woven.rollback)

    patch = weave

    def _time(self, call: TimedCall) -> Any:
        if self._is_used:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        self._is_used = True
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        test = next((each for each in frames if each.f_code.co_filename == str(self._item.path)), None)
        call.nearby = [*self._item.funcargs.values(), *(test.f_locals.values() if test else ())]
        call.nearby = [each for each in call.nearby if each is not self]
        result = self._take_samples(call)
        self.stats = Stats(call.seconds)
        return result


def _accepts(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except (TypeError, ValueError):
        return False
    return True
