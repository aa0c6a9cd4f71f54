"""The profiler of compiled programs, with the real libraries. Its findings show what it recorded."""

import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kernelwatch.explain.findings.compiled_programs import compiled_program_findings
from kernelwatch.model.profiles import COMPILED_PROGRAMS, Frame
from kernelwatch.worker.profilers.compiled_programs.dynamo import DynamoLog
from kernelwatch.worker.profilers.compiled_programs.hlo import read_hlo
from kernelwatch.worker.profilers.compiled_programs.inductor import kernels_in, operations_in
from support.projects import ROOT, write
from tests.support.profiles import profiled

JAX = """{above}import os, jax, jax.numpy as jnp
def rows(table, ids):
    return {rows}
def embed(table, ids):
    return jnp.tanh(rows(table, ids))
jax.config.update("jax_compilation_cache_dir", os.path.dirname(__file__) + "/../cache")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
table, ids, jitted = jnp.ones((1024, 64)), jnp.arange(512), jax.jit(embed)
jax.jit(jnp.sort)(table)
def call():
    return {call}
{below}
"""
ONE_HOT = "jax.nn.one_hot(ids, 1024) @ table"
# A later profiler must find JAX launching from C++ again.
IS_FAST_AGAIN = """
def afterwards():
    from unittest.mock import patch
    with patch("jax._src.pjit._infer_params", side_effect=AssertionError):
        call()
"""
TORCH = """import torch
def rows(table, ids):
    {rows}
def embed(table, ids):
    return rows(table * 2, ids).tanh()
table, ids, compiled, label = torch.ones(1024, 64), torch.arange(512), torch.compile(embed, {options}), ""
def call():
    globals()["label"] += "a"
    return {call}
{below}
"""


def with_jax(rows="table[ids]", call="jitted(table, ids)", above="", below=""):
    return JAX.format(rows=rows, call=call, above=above, below=below)


def with_torch(rows="return table[ids]", options="backend='eager'", call="compiled(table, ids)", below=""):
    return TORCH.format(rows=rows, options=options, call=call, below=below)


@pytest.fixture
def profile(tmp_path):
    """Profiles each text's `call`, all in one process."""

    def run(python, **texts):
        files = {tmp_path / name / "ops.py": text for name, text in texts.items()}
        for file, text in files.items():
            write(file, text)
        command = [python, ROOT / "tests/support/profile_programs.py", tmp_path / "profiles", *files]
        variables = {"PYTHONPATH": str(ROOT / "hooks"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor")}
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return SimpleNamespace(**pickle.loads((tmp_path / "profiles").read_bytes()))

    return run


def texts(base, head):
    case = profiled(COMPILED_PROGRAMS, [base], [head])
    case.is_own = lambda path: path.endswith("/ops.py")
    return [each.text for each in compiled_program_findings(case)]


def test_without_either_library_nothing_is_called_or_imported(profile):
    text = """
        import sys
        calls = []
        def call():
            calls.append(1)
        def afterwards():
            assert len(calls) == 1 and not {"jax", "torch"} & sys.modules.keys()
    """
    assert profile(sys.executable, plain=text).plain is None


def test_a_dynamo_with_other_insides_still_compiles(monkeypatch):
    graph_class = type("OutputGraph", (), {"compile_subgraph": None})
    monkeypatch.setitem(sys.modules, "torch._dynamo.output_graph", SimpleNamespace(OutputGraph=graph_class))
    log, convert_frame = DynamoLog(), SimpleNamespace(_compile=lambda code: "unknown result")
    log.attach(convert_frame)
    assert convert_frame._compile(texts.__code__) == "unknown result"
    assert isinstance(log.error, AttributeError)


HLO = """HloModule jit_f

%fused (a: f32[8,4]) -> f32[8,4] {
  %a = f32[8,4]{1,0} parameter(0)
  %two = f32[8,4]{1,0} broadcast(%a), dimensions={}
  ROOT %tanh = f32[8,4]{1,0} tanh(%two), metadata={op_name="jit(f)/tanh" source_file="a.py" source_line=3}
}

%body (b: f32[8,4]) -> f32[8,4] {
  %b = f32[8,4]{1,0} parameter(0)
  ROOT %fusion = f32[8,4]{1,0} fusion(%b), kind=kLoop, calls=%fused
}

ENTRY %main (c: f32[8,4]) -> f32[8,4] {
  %c = f32[8,4]{1,0} parameter(0)
  %ten = f32[8,4]{1,0} while(%c), body=%body, backend_config={"known_trip_count":{"n":"10"}}
  %open = f32[8,4]{1,0} while(%ten), body=%body
  ROOT %lu = (f32[8,4]{0,1}, /*index=1*/s32[]) custom-call(%open), custom_call_target="lapack_sgetrf_ffi"
}
"""


def test_hlo_is_counted_through_its_loops_and_fusions():
    program = read_hlo(HLO)
    assert [(each.name, each.arrays, each.runs, each.is_counted) for each, _ in program.operations] == [
        ("while", "10 steps", 1, True),
        ("tanh", "f32[8,4]", 10, True),
        ("while", "", 1, True),
        ("tanh", "f32[8,4]", 1, False),
        ("lapack_sgetrf_ffi", "f32[8,4]", 1, True),
    ]
    assert (program.fusions, program.library_calls) == (11, 1)
    assert program.operations[1][1].frame == Frame("", "a.py", 3)


GRAPH = """class GraphModule(torch.nn.Module):
    def forward(self, arg0: "Sym(s7)", arg1: "f32[s7, 64][64, 1]cpu", arg2: "f32[8, 64][64, 1]cpu"):
        # File: /own/ops.py:15 in torch_dynamo_resume_in_f_at_14, code: y = (x @ w.T).sort()
        permute: "f32[64, 8][1, 64]cpu" = torch.ops.aten.permute.default(arg2, [1, 0]);  arg2 = None
        mm: "f32[s7, 8][8, 1]cpu" = torch.ops.aten.mm.default(arg1, permute);  arg1 = permute = None
        # No stacktrace found for following nodes
        sort = torch.ops.aten.sort.default(mm);  mm = None
        getitem: "f32[s7, 8][8, 1]cpu" = sort[0]
        return (getitem,)
"""
WRAPPER = """cpp_fused_mul_0 = async_compile.cpp_pybinding(['float*'], r'''
def call(args):
    extern_kernels.mm(arg1, arg2, out=buf0)
    cpp_fused_mul_0(buf0)
    triton_poi_fused_add_1.run(buf0, 8, stream=stream0)
    buf1 = torch.ops.aten.sort.stable(buf0, dim=1)
    assert_size_stride(buf1, (32, 8), (8, 1), 'torch.ops.aten.sort.default')
"""


def test_an_inductor_graph_is_read_with_the_sizes_of_the_call():
    assert [(each.name, each.arrays, each.stack) for each in operations_in(GRAPH, [32, None, None])] == [
        ("aten.mm", "f32[32,64], f32[64,8]", (Frame("f", "/own/ops.py", 15),)),
        ("aten.sort", "f32[32,8]", ()),
    ]
    assert kernels_in(WRAPPER) == (2, 2)


@pytest.mark.slow
def test_jax(profile, libraries_python, tmp_path):
    got = profile(
        libraries_python,
        base=with_jax(below=IS_FAST_AGAIN),
        one_hot=with_jax(ONE_HOT),
        cached=with_jax(ONE_HOT, above="\n\n"),  # its executable has the lines of the one before
        ahead=with_jax(
            call="[ahead(table, ids) for _ in 'abc']", below="ahead = jitted.lower(table, ids).compile()"
        ),
        eager=with_jax(call="embed(table, ids)"),
        anew=with_jax(call="jax.jit(lambda: embed(table, ids))()"),
        gradient=with_jax(call="jax.grad(lambda table: jitted(table, ids).sum())(table)"),
    )
    assert "sort" not in {each.name for each in got.base.operations}  # the setup's
    dot = "`dot` of `f32[512,1024], f32[1024,64]` appeared in `rows`"
    assert (
        texts(got.base, got.one_hot)[0]
        == f"In the compiled program, {dot} at `ops.py:3`; `gather` went away."
    )
    assert f"{dot} at `ops.py:5`" in texts(got.base, got.cached)[0]
    assert texts(got.one_hot, got.cached) == []
    file = str(tmp_path / "cached/ops.py")
    assert got.cached.sources == {Frame("rows", file, 5), Frame("embed", file, 7)}
    assert got.ahead.launches.total() == 3
    assert texts(got.base, got.eager)[0].endswith("of them launched by `rows`.")
    assert texts(got.base, got.anew)[0] == (
        "Compilations rose from 0 to 1 a call: `jit(<lambda>)` is compiled again in `call` at `ops.py:11`."
    )
    assert texts(got.base, got.gradient)[0].startswith("JAX now traces code again on every call in `call`")
    assert "scatter" in {each.name for each in got.gradient.operations}


@pytest.mark.slow
def test_dynamo(profile, libraries_python):
    by_label = "return table[ids] * len(label)"
    got = profile(
        libraries_python,
        base=with_torch(),
        branch=with_torch("return table[ids] if table.sum() > 0 else ids"),
        loop=with_torch("for _ in 'ab': print(end='')\n    return table[ids]"),
        eager=with_torch(call="embed(table, ids)"),
        anew=with_torch(by_label),
        limit=with_torch(by_label, below="for _ in range(9): call()"),
    )
    assert {each.function for each in got.base.sources} == {"embed", "rows"}
    assert texts(got.base, got.branch) == [
        "Graph breaks rose from 0 to 1 a call: torch.compile stops in `rows` at `ops.py:3`, "
        "because of `Data-dependent branching`."
    ]
    assert texts(got.base, got.loop)[0].startswith(
        "`rows` now runs as eager code: torch.compile gave up in `rows` at `ops.py:3`, because of"
    )
    assert texts(got.base, got.eager) == ["`embed` and `rows` now run as eager code."]
    (anew,), (limit,) = texts(got.base, got.anew), texts(got.base, got.limit)
    assert anew.startswith("Compilations rose from 0 to 1 a call: `embed` is") and "label" in anew
    assert "`embed` now runs as eager code: torch.compile reached its limit" in limit and "label" in limit


@pytest.mark.slow
@pytest.mark.long
def test_inductor(profile, libraries_python):
    got = profile(
        libraries_python,
        base=with_torch(options=""),
        same=with_torch("\n    return table[ids]", options=""),
        one_hot=with_torch("return torch.nn.functional.one_hot(ids, 1024).float() @ table", "dynamic=True"),
    )
    assert (got.base.launches.total(), got.base.fusions, got.base.library_calls) == (1, 1, 0)
    assert texts(got.base, got.same) == []
    operations, kernels = texts(got.base, got.one_hot)
    assert "`aten.mm` of `f32[512,1024], f32[1024,64]` appeared in `rows` at `ops.py:3`" in operations
    assert "`aten.index` went away" in operations and "library calls rose from 0 to 1" in kernels
