"""The graphs that one call runs from torch.compile, their breaks, and the functions that run uncompiled.

`cProfile` shows which code ran. It is written in C, whereas Dynamo would try to compile a Python hook.
"""

import cProfile
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any, NamedTuple
from unittest.mock import patch

from kernelwatch.model.profiles import CompiledPrograms, CompilerEvent
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.profilers.compiled_programs.dynamo import DynamoLog, frame_of
from kernelwatch.worker.profilers.compiled_programs.inductor import kernels_in, operations_in


class _Graph(NamedTuple):
    operations: str
    wrapper: str
    inputs: tuple[int | None, ...]


def add_torch_graphs(programs: CompiledPrograms, target: ProfiledCall, log: DynamoLog) -> None:
    codes, graphs, compilations = _one_call(target, log)
    if compilations:  # only a second call shows whether each one compiles
        codes, graphs, compilations = _one_call(target, log)
    if log.error:
        raise log.error
    programs.compilations.update(compilations)
    launches = _add_frames(programs, codes, log)
    if graphs.total() > launches:  # those of a backward pass have no frame
        programs.launches[()] += graphs.total() - launches
    for graph, runs in graphs.items():
        fusions, library_calls = kernels_in(graph.wrapper)
        programs.fusions += runs * fusions
        programs.library_calls += runs * library_calls
        for operation in operations_in(graph.operations, graph.inputs):
            programs.operations.append(operation._replace(runs=runs))
            programs.sources.update(operation.stack)


def _one_call(
    target: ProfiledCall, log: DynamoLog
) -> tuple[list[tuple[CodeType, int]], Counter[_Graph], list[CompilerEvent]]:
    target.prepare()
    earlier, profile = len(log.compilations), cProfile.Profile(subcalls=False, builtins=False)
    with _recording_graphs() as graphs:
        profile.runcall(target.profiled_calls, 1)
    codes = [(each.code, each.callcount) for each in profile.getstats() if isinstance(each.code, CodeType)]
    return codes, graphs, log.compilations[earlier:]


@contextmanager
def _recording_graphs() -> Iterator[Counter[_Graph]]:
    graphs = Counter[_Graph]()
    if "torch._inductor.compile_fx" not in sys.modules:
        yield graphs
        return
    graph_class = sys.modules["torch._inductor.output_code"].CompiledFxGraph
    run = graph_class.__call__

    def running(graph: Any, inputs: Sequence[Any]) -> Any:
        integers = tuple(each if isinstance(each, int) else None for each in inputs)
        graphs[_Graph(graph.inductor_post_grad_graph_str, graph.source_code, integers)] += 1
        return run(graph, inputs)

    with patch.object(graph_class, "__call__", running):
        yield graphs


def _add_frames(programs: CompiledPrograms, codes: list[tuple[CodeType, int]], log: DynamoLog) -> int:
    """Adds what the code that ran tells of Dynamo's work, and returns how many graphs that code ran."""
    originals = getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", {})
    launches, breaks = 0, Counter[CompilerEvent]()
    for code, calls in codes:
        if compiled := log.compiled.get(id(code)):
            programs.sources.update(map(frame_of, compiled.traced))
            if compiled.graph_break:
                breaks[compiled.graph_break] += calls
            if compiled.has_graph:
                programs.launches[(frame_of(code),)] += calls
                launches += calls
        elif code in originals:  # compiled before the log began, as its module was imported
            programs.sources.add(frame_of(code))
        else:
            refusal = log.refused.get(id(code))
            programs.eager[frame_of(code)] = refusal[1] if refusal else None
    # A break in an inlined function ends its caller's graph, and then the function's own.
    programs.graph_breaks.update(
        {
            each: count
            for each, count in breaks.items()
            if not any(_ends_with(other, each) for other in breaks)
        }
    )
    return launches


def _ends_with(outer: CompilerEvent, inner: CompilerEvent) -> bool:
    return len(outer.stack) > len(inner.stack) and outer.stack[-len(inner.stack) :] == inner.stack
