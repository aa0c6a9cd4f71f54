"""A log of the frames that Dynamo compiles. Dynamo itself keeps no link from their code to a graph break."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

from kernelwatch.model.profiles import CompilerEvent, Frame
from kernelwatch.worker.import_hooks import AfterImport

_CONVERT_FRAME = "torch._dynamo.convert_frame"
_LIMIT = re.compile(r"(recompile|cache_size)[_ ]limit")
_RESUMED = re.compile(r"torch_dynamo_resume_in_(.*)_at_\d+")  # the rest of a function, after a graph break


class CompiledFrame(NamedTuple):
    code: CodeType  # Dynamo's, which runs in place of the function's own
    traced: list[CodeType]
    has_graph: bool
    graph_break: CompilerEvent | None


class DynamoLog:
    """Its dicts are by a code object's identity, since those of two compilations can be equal."""

    def __init__(self) -> None:
        self.compiled: dict[int, CompiledFrame] = {}
        self.refused: dict[int, tuple[CodeType, CompilerEvent]] = {}
        self.compilations: list[CompilerEvent] = []
        self.error: Exception | None = None  # kept for the profile, since the case must not fail for it
        self._output: Any = None

    def attach(self, convert_frame: Any) -> None:
        try:
            graph_class = sys.modules["torch._dynamo.output_graph"].OutputGraph
            compile_frame, end_graph = convert_frame._compile, graph_class.compile_subgraph
        except (AttributeError, KeyError) as error:
            self.error = error
            return

        def ending_graph(output: Any, *arguments: Any, **options: Any) -> Any:
            self._output = output
            return end_graph(output, *arguments, **options)

        def compiling(code: CodeType, *arguments: Any, **options: Any) -> Any:
            try:
                result = compile_frame(code, *arguments, **options)
            except Exception as refusal:
                self._note(code, refusal)
                raise
            self._note(code, result)
            return result

        convert_frame._compile, graph_class.compile_subgraph = compiling, ending_graph

    def _note(self, code: CodeType, outcome: Any) -> None:
        output, self._output = self._output, None
        try:
            if isinstance(outcome, Exception):
                is_at_the_limit = bool(_LIMIT.search(_first_line(outcome)))
                reason = _failed_guard() if is_at_the_limit else _first_line(outcome)
                stack = _stack(getattr(outcome, "real_stack", ()))
                self.refused[id(code)] = code, CompilerEvent(stack, reason, is_at_the_limit=is_at_the_limit)
            elif guarded := getattr(outcome, "guarded_code", outcome):
                end = output.compile_subgraph_reason
                graph_break = CompilerEvent(_stack(end.user_stack), _first_line(end.reason))
                self.compiled[id(guarded.code)] = CompiledFrame(
                    guarded.code,
                    [code, *output.tracing_context.traced_code],
                    output.count_calls() > 0,
                    graph_break if end.graph_break else None,
                )
                frame = frame_of(code)
                self.compilations.append(CompilerEvent((frame,), _failed_guard(), frame.function))
        except Exception as error:
            self.error = error


@cache
def dynamo_log() -> DynamoLog:
    """This process's log, which starts now or when Dynamo is imported."""
    log = DynamoLog()
    if _CONVERT_FRAME in sys.modules:
        log.attach(sys.modules[_CONVERT_FRAME])
    else:
        sys.meta_path.insert(0, AfterImport({_CONVERT_FRAME: log.attach}))
    return log


def frame_of(code: CodeType) -> Frame:
    name = getattr(code, "co_qualname", code.co_name)  # from Python 3.11 on
    return Frame(function_named(name), code.co_filename, code.co_firstlineno)


def function_named(name: str) -> str:
    return _RESUMED.sub(r"\1", name)


def _stack(summaries: Iterable[Any] | None) -> tuple[Frame, ...]:
    return tuple(
        Frame(function_named(each.name), each.filename, each.lineno or 0) for each in summaries or ()
    )


def _first_line(reason: object) -> str:
    line = str(reason).strip().partition("\n")[0]
    # Dynamo has the second name for it only within an inlined function.
    return "Data-dependent branching" if line.startswith("generic_jump") else line


def _failed_guard() -> str:
    """Why the latest frame was compiled again, if it was."""
    metrics = sys.modules["torch._dynamo.utils"].get_compilation_metrics()
    reason = getattr(metrics[-1], "recompile_reason", None) if metrics else None
    return re.sub(r"^\d+/\d+: | +#.*", "", _first_line(reason or ""))
