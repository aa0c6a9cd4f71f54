"""The findings in compiled programs, on made-up profiles."""

from collections import Counter

import pytest

from kernelwatch.explain.findings.compiled_programs import compiled_program_findings
from kernelwatch.model.profiles import (
    COMPILED_PROGRAMS,
    CompiledOperation,
    CompiledPrograms,
    CompilerEvent,
    Frame,
    ProfilerFailure,
)
from tests.support.profiles import profiled


def at(function, line=3, folder="own"):
    """A stack that ends in a library."""
    return Frame("outer", f"/{folder}/ops.py", 1), Frame(function, f"/{folder}/ops.py", line), LIBRARY


LIBRARY = Frame("dense", "/site/layers.py", 9)
GATHER = CompiledOperation("gather", "f32[512,64]", 1, 1e5, at("look_up"))
DOT = CompiledOperation("dot", "f32[512,4096], f32[4096,64]", 1, 1e7, at("look_up"))
TANH = CompiledOperation("tanh", "f32[512,64]", 1, 1e5, at("activate", 7))
COMPARE = CompiledOperation("compare", "pred[512,4096]", 1, 1e6, at("look_up"))
BREAK = CompilerEvent(at("clip", 5), "Data-dependent branching")
CLIP = Frame("clip", "/own/ops.py", 4)


def program(*operations, **more):
    more = {"launches": Counter({(): 1}), "sources": {CLIP}, "fusions": 10} | more
    return CompiledPrograms(operations=list(operations), **more)


def found(base, head, ratio=2.0):
    case = profiled(COMPILED_PROGRAMS, [base], [head], ratio)
    case.is_own = lambda path: path.startswith("/own")
    return [(each.kind, each.text, each.is_worse) for each in compiled_program_findings(case)]


def test_the_costliest_new_operation_is_named_first_with_the_projects_own_line():
    text = (
        "In the compiled program, `dot` of `f32[512,4096], f32[4096,64]` appeared in `look_up` "
        "at `ops.py:3`; `gather` went away."
    )
    assert found(program(GATHER, TANH), program(COMPARE, DOT, TANH)) == [("operations", text, None)]


@pytest.mark.parametrize(
    ("head", "change"),
    [
        (
            [TANH._replace(runs=8)],
            "`tanh` rose from 1 to 8 a call, most of all with `f32[512,64]` in `activate`",
        ),
        ([TANH._replace(arrays="f64[512,64]", work=2e5)], "changed from `f32[512,64]` to `f64[512,64]`"),
        ([TANH._replace(arrays="bf16[512,64]")], "changed from `f32[512,64]` to `bf16[512,64]`"),
        ([TANH, TANH._replace(is_counted=False)], "`tanh` rose from 1 to 2 instructions"),
        ([TANH, TANH._replace(stack=at("again", 9))], "with `f32[512,64]` in `again` at `ops.py:9`."),
        ([TANH, DOT._replace(stack=at("look_up", 0))], "appeared in `look_up`."),
        ([TANH, DOT._replace(stack=at("look_up.<locals>.<lambda>"))], "appeared in `look_up` at"),
        ([TANH, DOT._replace(stack=at("<lambda>"))], "appeared in `outer` at `ops.py:1`."),
        ([TANH, DOT._replace(stack=(LIBRARY,))], "f32[4096,64]` appeared."),
    ],
)
def test_how_an_operation_changed(head, change):
    ((kind, text, _),) = found(program(TANH), program(*head))
    assert kind == "operations" and change in text


def test_the_same_program_from_other_lines_or_with_a_trifle_more_gives_no_finding():
    events = {"graph_breaks": Counter([BREAK]), "compilations": Counter([BREAK])}
    base, shifted = program(DOT, **events), DOT._replace(stack=at("renamed", 30, "own/head"))
    assert found(base, program(shifted, **events)) == []
    assert found(base, program(DOT, TANH, fusions=11, **events)) == []


def test_a_side_without_a_profile_gives_no_finding():
    assert found(program(DOT), ProfilerFailure("Another version.")) == []


def test_a_lost_jit_is_reported_without_its_symptoms():
    launches = Counter({at("gelu"): 7, at("gelu", 4): 1, at("other"): 1})
    head = program(TANH, GATHER._replace(name="copy", work=2e4), launches=launches, fusions=30)
    text = "Compiled programs rose from 1 to 9 a call, 8 of them launched by `gelu`."
    assert found(program(TANH), head) == [("fusions", text, None)]


def test_a_call_that_was_recorded_in_part_has_its_operations_left_out():
    head = program(DOT, launches=Counter({at("rows"): 2000}), is_complete=False)
    text = "Compiled programs rose from 1 to at least 2000 a call, in `rows`."
    assert found(program(TANH), head) == [("fusions", text, None)]


def test_more_kernels_for_the_same_operations():
    text = "In the compiled program, fused kernels rose from 10 to 25 a call."
    assert found(program(TANH), program(TANH, fusions=25)) == [("fusions", text, None)]


def test_the_new_graph_break_is_named_and_not_the_old_one():
    old = CompilerEvent(at("log"), "print")
    base, head = (program(TANH, graph_breaks=Counter(each)) for each in ([old], [old, BREAK]))
    text = (
        "Graph breaks rose from 1 to 2 a call: torch.compile stops in `clip` at `ops.py:5`, "
        "because of `Data-dependent branching`."
    )
    assert found(base, head) == [("graph_breaks", text, True)]
    assert found(head, base, 0.5)[0][2] is False


def test_compiling_or_only_tracing_on_every_call():
    events = Counter([CompilerEvent(at("scale"), subject="jit(f)")])
    text = "Compilations rose from 0 to 1 a call: `jit(f)` is compiled again in `scale` at `ops.py:3`."
    assert found(program(), program(compilations=events, traces=events)) == [("recompilations", text, True)]
    text = "JAX now traces code again on every call in `scale` at `ops.py:3`."
    assert found(program(), program(traces=events)) == [("recompilations", text, True)]


@pytest.mark.parametrize(
    ("refusal", "kind", "ending", "is_worse"),
    [
        (None, "graph_breaks", "", None),
        (
            BREAK,
            "graph_breaks",
            ": torch.compile gave up in `clip` at `ops.py:5`, because of `Data-dependent branching`",
            True,
        ),
        (
            CompilerEvent((), "step == 7", is_at_the_limit=True),
            "recompilations",
            ": torch.compile reached its limit of recompilations, because the guard `step == 7` failed",
            True,
        ),
    ],
)
def test_falling_back_to_eager_code(refusal, kind, ending, is_worse):
    head = CompiledPrograms(eager={CLIP._replace(file="/own/head/ops.py"): refusal})
    assert found(program(TANH), head) == [(kind, f"`clip` now runs as eager code{ending}.", is_worse)]
    assert found(head, head) == []


def test_a_function_that_falls_back_does_not_hide_a_much_costlier_program():
    head = program(TANH, DOT, sources={LIBRARY}, eager={CLIP: BREAK})
    assert [kind for kind, *_ in found(program(TANH), head)] == ["graph_breaks", "operations"]
