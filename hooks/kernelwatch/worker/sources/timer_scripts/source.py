"""Each call of a timer in a script is a case. The script runs up to that call, and no other is timed."""

import ast
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.errors import Skip
from kernelwatch.model.existing_suites import Locator, SuiteEntry
from kernelwatch.model.sources import TIMER_SCRIPTS
from kernelwatch.worker.gpu_use import finish_queued_work
from kernelwatch.worker.sources.timed_calls.call import BenchmarkError, Stop, TimedCall, variables_of
from kernelwatch.worker.sources.timed_calls.inline_code import InlineCode, definitions_of
from kernelwatch.worker.sources.timed_calls.source import OurTimer, TimedCallSource, catalogue_of
from kernelwatch.worker.sources.timer_scripts.naming import TimerCall, describe_call, distinct_names
from kernelwatch.worker.sources.timer_scripts.script import Script
from kernelwatch.worker.sources.timer_scripts.timers import USUAL_SECONDS, Labels, replace_timers
from kernelwatch.worker.suite_package import SuitePackage

_TUNERS = ("triton.runtime.", "torch._inductor.")
_MOST_CALLS = 10_000


class TimerScripts(TimedCallSource):
    def __init__(self, suite: SuitePackage, scratch: Path) -> None:
        super().__init__(suite, scratch)
        self._script: Script | None = None
        self._is_listening, self._point = False, ""
        self._timer: OurTimer | None = None  # None while it lists
        self._is_over = self._has_a_failed_point = False
        replace_timers(self)

    def list_entry(self, entry: SuiteEntry) -> Catalogue:
        for needs_calls in (False, True):  # a script may read what a timed function leaves behind
            self._wanted, failure = Locator(entry, entry.path, needs_earlier_calls=needs_calls), None
            try:
                self._run_script()
            except (BenchmarkError, Skip) as error:
                failure = error
            if not (self._listed and (failure or self._has_a_failed_point)):
                break
        if failure:
            return Catalogue(unlisted={str(entry): f"{entry} does not run: {failure}"})
        names = distinct_names([call for call, _, _ in self._listed])
        return catalogue_of(
            (Case(f"{entry}::{name}", 0, source=TIMER_SCRIPTS, locator=locator), code, code)
            for name, (_, locator, code) in zip(names, self._listed, strict=True)
        )

    def load(self, locator: Locator) -> Script:
        self._script = self._script or Script(self.root, locator.file, locator.entry.arguments)
        return self._script

    def run(self, case: Case, timer: OurTimer) -> None:
        assert case.locator
        self._wanted, self._timer = case.locator, timer
        self._run_script()

    def needs_everything(self) -> bool:
        return self._wanted.needs_earlier_calls

    def is_listening(self) -> bool:
        modules = (str(frame.f_globals.get("__name__")) for frame in _frames())
        return self._is_listening and not any(
            each.startswith(_TUNERS) or "autotun" in each for each in modules
        )

    def timer_called(self, labels: Labels, function: Any, make_call: Callable[[], TimedCall]) -> float:
        if self._is_over and not self._point:
            raise Stop
        frames = [each for each in _frames() if self._is_the_suites(each)][::-1]
        described = describe_call(
            frames, function, labels.title, labels.details, labels.code, labels.env
        )._replace(point=self._point)
        key = self._point, "" if self._point else described.name
        here = self._wanted._replace(point=key[0], title=key[1], occurrence=self._counts[key])
        self._counts[key] += 1
        if not self._timer:
            self._listed.append((described, here, self._timed_code(frames, labels, function)))
            if len(self._listed) > _MOST_CALLS:
                raise SystemExit(f"it calls a timer more than {_MOST_CALLS} times")
        with self._not_listening():
            if self._timer and here == self._wanted:
                self._is_over, call = True, make_call()
                call.nearby = [*call.nearby, *(frames[-1].f_locals.values() if frames else ())]
                self._timer(call)
                if not self._point:  # a point may go on to check its result
                    raise Stop
            elif self._wanted.needs_earlier_calls:
                call, started = make_call(), time.perf_counter()
                call.function()
                finish_queued_work()
                return time.perf_counter() - started
        return USUAL_SECONDS * (1 + self._counts.total() / 1000)  # it may divide by the difference of two

    def point_reached(self, name: str, run: Callable[[], Any]) -> Any:
        if self._is_over:
            raise Stop
        if self._timer and name != self._wanted.point:
            return None
        self._point, listed = name, len(self._listed)
        try:
            result = run()
        except Exception:
            if self._timer:
                raise
            self._has_a_failed_point = True  # its own case says how, and the other points still run
            if len(self._listed) == listed:
                self._listed.append((TimerCall(name, "", (), {}), self._wanted._replace(point=name), ""))
            return None
        finally:
            self._point = ""
        if self._is_over:
            raise Stop
        return result

    def _timed_code(self, frames: list[FrameType], labels: Labels, function: Any) -> str:
        """`function` is the timed one, or the variables of a timed statement."""
        inline = InlineCode(self.suite_prefixes, [each.f_code for each in frames], with_closures=True)
        own: list[ast.AST] = []
        if isinstance(function, dict):
            inline.add_values(function.values())
            with suppress(SyntaxError):  # it is in C++
                inline.add_code(vars(sys.modules["__main__"]), ast.parse(f"{labels.setup}\n{labels.code}"))
            for each in function.values():
                own += self._add_closure(inline, each)
        else:
            inline.add_values([function])
            own += self._add_closure(inline, function)
        return "\n\n".join(filter(None, [labels.code, *map(ast.unparse, own), str(inline)]))

    def _add_closure(self, inline: InlineCode, function: Any) -> Sequence[ast.AST]:
        if not (
            isinstance(function, FunctionType)
            and function.__code__.co_filename.startswith(self.suite_prefixes)
        ):
            return []
        inline.add_values(variables_of(function).values())
        for node in (definitions := definitions_of(function.__code__)):
            inline.add_code(function.__globals__, node)
        return definitions

    def _run_script(self) -> None:
        self._counts = Counter[tuple[str, str]]()
        self._listed: list[tuple[TimerCall, Locator, str]] = []
        self._is_over = self._has_a_failed_point = False
        try:
            script = self.load(self._wanted)
            self._is_listening = True
            script.run()
        except Stop:
            return
        except Skip:
            raise
        except SystemExit as ending:
            said = f"with status {ending.code}" if isinstance(ending.code, int) else f"saying: {ending.code}"
            advice = "; if it needs arguments, give them after its path" if ending.code == 2 else ""
            raise BenchmarkError(f"it exits {said}{advice}") from None
        except Exception as error:
            traceback.print_exc()
            raise self.failure_of(error) from None

    def _is_the_suites(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self.suite_prefixes)

    @contextmanager
    def _not_listening(self) -> Iterator[None]:
        self._is_listening = False
        try:
            yield
        finally:
            self._is_listening = True


def _frames() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(sys._getframe()))


SOURCE = TimerScripts
