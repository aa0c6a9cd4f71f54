"""The executables that one call launches in JAX, and what it traces and compiles again.

JAX launches from C++ once it has seen a function's arguments. For one call that path is closed, so that each
launch goes through Python, whose caches still hold every executable. A second call opens it again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

from jax._src import dispatch, monitoring, pjit
from jax._src.interpreters import partial_eval, pxla
from jax._src.lib import xla_client

from kernelwatch.model.profiles import CompiledPrograms, CompilerEvent, Stack
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.profilers.compiled_programs.hlo import read_hlo
from kernelwatch.worker.profilers.compiled_programs.jax_sources import ProgramSources, calling_stack

_MOST_LAUNCHES = 2000  # a launch through Python takes some hundred microseconds


def add_jax_programs(programs: CompiledPrograms, target: ProfiledCall) -> None:
    launches, first, second = _Launches(), _Compilations(), _Compilations()
    target.prepare()
    with launches.recording(), first.recording():
        target.profiled_calls(1)
    if not launches.counts and not first.traces:
        return
    target.prepare()
    with second.recording():
        target.profiled_calls(1)
    if first.compilations:
        programs.compilations += second.compilations
    if first.traces:
        programs.traces += second.traces
    programs.is_complete = not launches.is_full
    for executable, stacks in launches.counts.items():
        programs.launches += stacks
        _add_program(programs, executable, launches.jaxprs[executable], stacks)


def _add_program(programs: CompiledPrograms, executable: Any, jaxpr: Any, stacks: Counter[Stack]) -> None:
    for module in executable.xla_executable.hlo_modules():
        program = read_hlo(module.to_string())
        sources = ProgramSources(jaxpr, (metadata for _, metadata in program.operations))
        stack_of = cache(sources.stack_of)
        programs.sources |= sources.frames
        programs.fusions += stacks.total() * program.fusions
        programs.library_calls += stacks.total() * program.library_calls
        for operation, metadata in program.operations:
            for launcher, count in stacks.items():
                # A program without sources is one of JAX's own, for which the launcher's line stands.
                inner = stack_of(metadata)
                stack = (*launcher, *inner) if inner or not sources.frames else ()
                programs.operations.append(operation._replace(runs=count * operation.runs, stack=stack))


def _forget_fast_paths() -> None:
    """Clears only the C++ caches of `jax.clear_caches`. The shared ones outlive the jitted functions."""
    pjit._cpp_pjit_cache_fun_only.clear()
    pjit._cpp_pjit_cache_explicit_attributes.clear()
    xla_client._xla.PjitFunctionCache.clear_all()


class _Launches:
    def __init__(self) -> None:
        self.counts: dict[Any, Counter[Stack]] = {}  # by executable
        self.jaxprs: dict[Any, Any] = {}
        self._total, self._jaxpr = 0, None

    @property
    def is_full(self) -> bool:
        return self._total >= _MOST_LAUNCHES

    @contextmanager
    def recording(self) -> Iterator[None]:
        run_jaxpr, launch = pjit._pjit_call_impl_python, pxla.ExecuteReplicated.__call__
        fast_path = pjit._get_fastpath_data

        def running_jaxpr(*arguments: Any, **options: Any) -> Any:
            self._jaxpr = options.get("jaxpr")
            return run_jaxpr(*arguments, **options)

        def launching(executable: Any, *arguments: Any) -> Any:
            jaxpr, self._jaxpr = self._jaxpr, None
            if not self.is_full:
                self._total += 1
                self.counts.setdefault(executable, Counter())[calling_stack()] += 1
                self.jaxprs[executable] = jaxpr
                if jaxpr is None:  # a program that was compiled ahead of time sets up its own fast path
                    _forget_fast_paths()
            return launch(executable, *arguments)

        def closed_fast_path(*arguments: Any, **options: Any) -> Any:
            return fast_path(*arguments, **options) if self.is_full else None

        with (
            patch.object(pjit, "_pjit_call_impl_python", running_jaxpr),
            patch.object(pjit, "_get_fastpath_data", closed_fast_path),
            patch.object(pxla.ExecuteReplicated, "__call__", launching),
        ):
            _forget_fast_paths()
            try:
                yield
            finally:
                _forget_fast_paths()  # JAX remembers that a function had none


class _Compilations:
    def __init__(self) -> None:
        self.compilations, self.traces = Counter[CompilerEvent](), Counter[CompilerEvent]()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """JAX's own event for a trace is of no use here, since a hit in its cache of traces sends it too."""
        start_trace = partial_eval.DynamicJaxprTrace.__init__

        def tracing(*arguments: Any, **options: Any) -> None:
            self.traces[CompilerEvent(calling_stack())] += 1
            start_trace(*arguments, **options)

        def listen(event: str, _: float, fun_name: str = "", **__: object) -> None:
            if event == dispatch.BACKEND_COMPILE_EVENT:
                self.compilations[CompilerEvent(calling_stack(), subject=fun_name)] += 1

        listeners = [*monitoring.get_event_duration_listeners(), listen]
        with (
            patch.object(partial_eval.DynamicJaxprTrace, "__init__", tracing),
            patch.object(monitoring, "_event_duration_secs_listeners", listeners),
        ):
            yield
