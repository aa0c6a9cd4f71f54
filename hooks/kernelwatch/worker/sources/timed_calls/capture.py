"""Running a test or a script up to its timer, for the results of the timed call."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from kernelwatch.model.cases import Case
from kernelwatch.model.results import Capture
from kernelwatch.worker.results.capturer import Capturer, folder_texts
from kernelwatch.worker.results.perturbation import Perturber
from kernelwatch.worker.sources.plain.call_recorder import CallRecorder, is_a_launch
from kernelwatch.worker.sources.timed_calls.call import TimedCall

if TYPE_CHECKING:
    from kernelwatch.worker.sources.timed_calls.source import TimedCallSource


class CallCapturer(Capturer):
    def __init__(self, source: "TimedCallSource", case: Case) -> None:
        self._source = source
        source.import_case(case)
        super().__init__()

    def _run(self, case: Case, cache_dir: str | None, perturber: Perturber | None) -> Capture:
        source = self._source

        def record(call: TimedCall) -> Capture:
            recorder = CallRecorder(source.suite_prefixes, source.seeder, perturber)
            call.prepare()
            function, last = _with_its_last_value(call)
            results = recorder.record_given(
                function, call.args, call.kwargs, call.inputs(), call.leaves() | last
            )
            call.finish()
            return Capture(results, (*folder_texts([source.root]), *recorder.project.side_texts()))

        return source.at_the_timer(case, record)


def _with_its_last_value(call: TimedCall) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Its function, and for a statement such as `y = f(x); synchronize()` a list that will hold `y`."""
    if not call.noting_values:
        return call.function, {}
    last: list[Any] = []

    def note(value: Any) -> Any:
        if value is not None and not is_a_launch(value):
            last[:] = [value]
        return value

    return partial(call.noting_values, note), {"its last value": last}
