"""Replacing the timers of Triton and PyTorch as they are imported, so that a script calls ours."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial, wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kernelwatch.model.errors import Skip
from kernelwatch.worker.import_hooks import AfterImport
from kernelwatch.worker.sources.timed_calls.call import PrescribedRounds, TimedCall, names_in
from kernelwatch.worker.sources.timer_scripts.naming import text_of
from kernelwatch.worker.sources.timer_scripts.statement import statement_call

USUAL_SECONDS = 1e-3  # what a script is told that a call takes
_SAMPLES = 5
_TRITON_TIMERS = ("do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton")
_TORCH_TIMERS = ("timeit", "blocked_autorange", "adaptive_autorange")
_MOST_ROUNDS = 10**5


class Labels(NamedTuple):
    """What a script has told its timer about a call."""

    title: str = ""
    details: tuple[str, ...] = ()
    code: str = ""  # of a timed statement
    setup: str = ""
    env: str = ""  # often a version, so it is in a name only where that needs it


class Listener(Protocol):
    def is_listening(self) -> bool:
        """Whether the present call of a timer is the script's. An autotuner's needs real times."""

    def needs_everything(self) -> bool:
        """Whether the script has failed without the calls and the files that its timers leave behind."""

    def timer_called(self, labels: Labels, function: Any, make_call: Callable[[], TimedCall]) -> float:
        """Returns the seconds to tell the script."""

    def point_reached(self, name: str, run: Callable[[], Any]) -> Any:
        """`run` is the script's function for one point of a `perf_report`."""


def replace_timers(listener: Listener) -> None:
    adapters = {"triton.testing": _adapt_triton, "torch.utils.benchmark.utils.timer": _adapt_torch}
    sys.meta_path.insert(0, AfterImport({name: partial(each, listener) for name, each in adapters.items()}))


def _adapt_triton(listener: Listener, testing: Any) -> None:
    for name in filter(partial(hasattr, testing), _TRITON_TIMERS):
        setattr(testing, name, _triton_timer(listener, getattr(testing, name)))
    original = testing.Mark.run

    @wraps(original)
    def run(mark: Any, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(original).bind(mark, *args, **kwargs).arguments
        further = given.get("kwargs", {})
        benches = (
            [mark.benchmarks] if isinstance(mark.benchmarks, testing.Benchmark) else list(mark.benchmarks)
        )
        passed = {name: each for name, each in further.items() if name not in ("diff_col", "save_precision")}
        tables, folder = [], given.get("save_path", "") if listener.needs_everything() else ""
        if folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
        for bench in benches:
            at_point = partial(
                _at_point, listener, mark.fn, bench, _telling_arguments(bench, benches), passed
            )
            # Only these need Matplotlib and pandas, which take seconds to import.
            if given.get("return_df") or (folder and find_spec("matplotlib") and find_spec("pandas")):
                tables.append(
                    original(testing.Mark(at_point, bench), save_path=folder, return_df=True, **further)
                )
            else:
                for arguments in _points_of(bench):
                    at_point(**arguments, **bench.args, **passed)
        return (tables[0] if mark.benchmarks is benches[0] else tables) if tables else None

    testing.Mark.run = run


def _points_of(bench: Any) -> Iterator[dict[str, Any]]:
    for x in bench.x_vals:
        values = x if isinstance(x, list | tuple) else [x] * len(bench.x_names)
        for line in bench.line_vals:
            yield {**dict(zip(bench.x_names, values, strict=True)), bench.line_arg: line}


def _telling_arguments(bench: Any, benches: list[Any]) -> list[str]:
    """The fixed arguments that set it apart from the others with its name."""
    namesakes = [each for each in benches if each.plot_name == bench.plot_name]
    return [name for name in bench.args if len({text_of(each.args.get(name)) for each in namesakes}) > 1]


def _at_point(
    listener: Listener,
    function: Any,
    bench: Any,
    telling: list[str],
    passed: Mapping[str, Any],
    /,
    **given: Any,
) -> Any:
    names = (*telling, *bench.x_names, bench.line_arg, *passed)
    details = ",".join(f"{name}={text}" for name in names if (text := text_of(given[name])) is not None)
    result = listener.point_reached(
        f"{bench.plot_name or function.__name__}[{details}]", partial(function, **given)
    )
    return 1e3 * USUAL_SECONDS if result is None else result


def _triton_timer(listener: Listener, original: Any) -> Any:
    @wraps(original)
    def timer(*args: Any, **kwargs: Any) -> Any:
        if not listener.is_listening():
            return original(*args, **kwargs)
        given = inspect.signature(original).bind(*args, **kwargs).arguments
        flushes = original.__name__ != "do_bench_cudagraph"
        make_call = partial(_triton_call, given["fn"], given.get("grad_to_none") or (), flushes)
        milliseconds = 1e3 * listener.timer_called(Labels(), given["fn"], make_call)
        count = len(given.get("quantiles") or ())
        count = count or (_SAMPLES if given.get("return_mode") == "all" else 1)
        return [milliseconds] * count if count > 1 else milliseconds

    return timer


def _triton_call(function: Any, grad_to_none: Any, flushes: bool) -> TimedCall:
    """Like `do_bench`, it empties a GPU's cache before each call."""
    torch = sys.modules.get("torch")
    is_on_a_gpu = flushes and torch and torch.cuda.is_initialized()
    eviction = torch.empty(2**28, dtype=torch.int8, device="cuda") if torch and is_on_a_gpu else None

    def setup() -> None:
        for tensor in grad_to_none:
            tensor.grad = None
        if eviction is not None:
            eviction.zero_()

    return TimedCall(
        function, setup=setup if len(grad_to_none) or is_on_a_gpu else None, nearby=list(grad_to_none)
    )


def _adapt_torch(listener: Listener, module: Any) -> None:
    construct = module.Timer.__init__

    @wraps(construct)
    def keeping_globals(timer: Any, *args: Any, **kwargs: Any) -> None:
        construct(timer, *args, **kwargs)
        timer._globals = module.valgrind_timer_interface.CopyIfCallgrind.unwrap_all(timer._globals)

    module.Timer.__init__ = keeping_globals
    for name in _TORCH_TIMERS:
        setattr(module.Timer, name, _torch_timer(listener, getattr(module.Timer, name), module.common))


def _torch_timer(listener: Listener, original: Any, common: Any) -> Any:
    @wraps(original)
    def measure(timer: Any, *args: Any, **kwargs: Any) -> Any:
        if not listener.is_listening():
            return original(timer, *args, **kwargs)
        task = timer._task_spec
        threads = f"threads={task.num_threads}" if task.num_threads != 1 else None
        details = tuple(
            " ".join(str(each).split()) for each in (task.sub_label, task.description, threads) if each
        )
        labels = Labels(str(task.label or ""), details, task.stmt, task.setup, str(task.env or ""))
        is_python = timer._language.name == "PYTHON"
        names = names_in(compile(f"{task.setup}\n{task.stmt}", "<timed>", "exec")) if is_python else ()
        variables = {name: timer._globals[name] for name in names if name in timer._globals}
        number = next(iter((*args, *kwargs.values())), None) if original.__name__ == "timeit" else None
        rounds = (
            PrescribedRounds(max(number // 100, 2), number, 1) if number and number <= _MOST_ROUNDS else None
        )

        def make_call() -> TimedCall:
            if not is_python:
                raise Skip("a statement in C++ is not timed")
            return statement_call(task.setup, task.stmt, timer._globals, variables, rounds)

        with common.set_torch_threads(task.num_threads):
            seconds = listener.timer_called(labels, variables, make_call)
        return common.Measurement(number_per_run=1, raw_times=[seconds] * _SAMPLES, task_spec=task)

    return measure
