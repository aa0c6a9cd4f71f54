"""OpenCL suites on a real device."""

import json
import shutil

import pytest
import yaml

from support.projects import ROOT, kernelwatch, write
from tests.kernels.devices import open_or_skip

pytestmark = pytest.mark.slow

EXAMPLE = ROOT.parent / "shared/data/opencl-suite/bench_add.yaml"
KERNELS = """
#include "offset.h"
typedef float real;
#define I get_global_id(0)
__kernel void add(__global const float *a, __global const real *b, int n, __global float *out) {
#if FAULT == 1
    if (I < n) out[I] = a[I];
#elif FAULT == 2
    if (I < n - 1) out[I] = a[I] + b[I];
#elif FAULT == 3
    if (I < n) { out[I] = a[I] + b[I]; ((__global float *)a)[I] = 0; }
#elif FAULT == 4
    ((__global volatile float *)(ulong)(n - 100))[0] = 1;
#elif FAULT == 5
    out[I] = undeclared;
#elif FAULT == 6
    out[I] = a[I] + b[I];
#elif FAULT == 7
    if (I < n) out[I] += a[I] + b[I];
#else
    if (I < n) out[I] = a[I] + b[I] + OFFSET;
#endif
}
__kernel void count(__global int *launches, int step, __local int *shared, unsigned int unused) {
    shared[get_local_id(0)] = step;
    if (I == 0 && (launches[0] -= shared[0]) > 3) printf("not restored");
    if (I == 0 && launches[0] == 3) printf("third in a row\\n");
}
"""
REFERENCES = """
def add(a, b, n, out):
    return {"out": a + b}

def count(launches, step, unused):
    return {0: launches - step}

def nothing(*arguments):
    return arguments[0]
"""
ARRAY = {"type": "array", "shape": [100]}
ADD = [
    ARRAY | {"name": "a", "value": {"method": "random"}},
    ARRAY | {"name": "b"},
    {"type": "int", "value": {"value": 100}},
    ARRAY | {"name": "out"},
]
COUNT = [
    {"type": "array", "dtype": "int32"},
    {"type": "int", "value": {"value": -1}},
    {"type": "local", "dtype": "int32"},
    {"type": "int"},
]


def changed(arguments, position, **keys):
    return [each | keys if index == position else each for index, each in enumerate(arguments)]


# By suffix: what differs from a right `add`, then the status and part of the reason.
ENTRIES = {
    "right": ({}, "ok", None),
    "unchecked": ({"reference": None}, "ok", "unchecked"),
    "copies": ({"definition": "-DFAULT=1"}, "wrong", "on a second input, out is wrong"),
    "short": ({"definition": "-DFAULT=2"}, "wrong", "at [99]"),
    "spoils": ({"definition": "-DFAULT=3"}, "wrong", "changed its input a"),
    "crashes": ({"definition": "-DFAULT=4"}, "failed", "SIGSEGV"),
    "broken": ({"definition": "-DFAULT=5"}, "failed", "k.cl:15:14: use of undeclared identifier"),
    "unbounded": ({"definition": "-DFAULT=6"}, "wrong", "out of bounds, after out"),
    "stray": ({"definition": "-DFAULT=6", "reference": None}, "wrong", "out of bounds, after out"),
    "zeroed": ({"definition": "-DFAULT=7"}, "ok", None),
    "unzeroed": (
        {"definition": "-DFAULT=7", "args": changed(ADD, 3, value={"method": "random"})},
        "wrong",
        "out is wrong",
    ),
    "misnamed": ({"name": "ad"}, "failed", "has no kernel ad; did you mean 'add'?"),
    "few": (
        {"args": ADD[:3]},
        "failed",
        "args: there are 3, but the kernel is add(float* a, real* b, int n, float* out)",
    ),
    "long": (
        {"args": changed(ADD, 2, type="long")},
        "failed",
        "args[2]: this is long, but the kernel takes int n",
    ),
    "scalar": (
        {"args": changed(ADD, 3, type="float")},
        "failed",
        "this is float, but the kernel takes float* out",
    ),
    "ints": (
        {"args": changed(ADD, 3, dtype="int32")},
        "failed",
        "this is array of int32, but the kernel takes float*",
    ),
    "typedef": (
        {"args": changed(ADD, 1, dtype="float64")},
        "failed",
        "array of float64, but the kernel takes real* b",
    ),
    "unusable": (
        {"reference": "answers.nothing"},
        "failed",
        "must return a dict of some of the arrays a, b, out",
    ),
    "vast": ({"args": changed(ADD, 1, shape=[10**6, 10**6])}, "skipped", "GB"),
    "wide": (
        {"global_work_size": [10**6], "local_work_size": [10**6]},
        "skipped",
        "1,000,000 work items a group",
    ),
    "counts": ({"name": "count", "args": COUNT, "reference": "answers:count"}, "ok", None),
    "negative": (
        {"name": "count", "args": changed(COUNT, 3, value={"value": -1})},
        "failed",
        "takes uint unused",
    ),
}


def run(folder, file, *flags):
    open_or_skip("opencl/kernel")
    result = kernelwatch(folder, "suite", file, "--iters", "3", "--save-json", "out.json", *flags)
    return result, {record["name"]: record for record in json.loads((folder / "out.json").read_text())}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    write(folder / "suite/k.cl", KERNELS)
    write(folder / "suite/offset.h", "#define OFFSET 0")
    write(folder / "suite/answers.py", REFERENCES)
    right = {
        "name": "add",
        "global_work_size": [100],
        "local_work_size": [8],
        "args": ADD,
        "reference": "answers:add",
    }
    kernels = [right | keys | {"suffix": suffix} for suffix, (keys, _, _) in ENTRIES.items()]
    suite = {"suite_name": "s", "kernel_file": "k.cl", "kernels": kernels, "timer": {"repeat": 3}}
    write(folder / "suite/s.yaml", yaml.safe_dump([suite]))
    result, records = run(folder, "suite/s.yaml")
    return result, {name.partition(".")[2]: record for name, record in records.items()}


@pytest.mark.parametrize("suffix", ENTRIES)
def test_each_case_has_its_own_outcome(outcome, suffix):
    record, (_, status, reason) = outcome[1][suffix], ENTRIES[suffix]
    assert record["status"] == status, record["reason"]
    assert reason in record["reason"] if reason else record["reason"] is None
    assert (record["fwd_ms"] is not None) == (status == "ok")


def test_a_failure_shows_the_compilers_log_and_an_unchecked_case_says_so(outcome):
    result, records = outcome
    assert result.returncode == 1
    assert "undeclared" in result.stderr.partition("--- output of add.broken")[2]
    assert "add.unchecked: unchecked" in result.stdout
    assert (records["unchecked"]["ref_error"], records["right"]["ref_error"] < 2e-7) == (None, True)


def test_a_sample_is_repeat_launches_from_restored_buffers(outcome):
    assert "third in a row" in outcome[1]["counts"]["notes"]
    assert "not restored" not in outcome[1]["counts"]["notes"]


@pytest.mark.skipif(not EXAMPLE.exists(), reason="the example of oclk's manual is not at hand")
def test_the_manuals_example_runs_as_it_is(tmp_path):
    (tmp_path / "examples").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "examples")
    refused = kernelwatch(tmp_path, "suite", "examples/bench_add.yaml")
    assert (refused.returncode, ":2: [0].kernel_file: there is no examples/add.cl" in refused.stderr) == (
        2,
        True,
    )
    write(
        tmp_path / "examples/add.cl",
        """
        #define ADD(name, second, index, value, batch) \\
            kernel void name(global float *a, second, index length, global float *out) { \\
                for (long i = get_global_id(0) * batch, end = min(i + batch, (long)length); i < end; i++) \\
                    out[i] = a[i] + value; \\
            }
        #ifndef BATCH_SIZE
        #define BATCH_SIZE 4
        #endif
        ADD(add, global float *b, int, b[i], 1)
        ADD(add_constant, float x, long, x, 1)
        ADD(add_batch, global float *b, long, b[i], BATCH_SIZE)
        """,
    )
    result, records = run(tmp_path, "examples/bench_add.yaml")
    assert result.returncode == 0
    assert list(records) == ["bench_add.add", "bench_add.add_constant", "bench_add.add_batch"]


def test_a_file_in_the_suites_folder_has_history_and_a_gate_on_each_commits_own_kernel(repo):
    open_or_skip("opencl/kernel")
    repo.configure("")
    write(
        repo.folder / "benchmarks/suites/__init__.py",
        "from kernelwatch import load_suites\nload_suites(__name__)",
    )
    write(repo.folder / "benchmarks/suites/answers.py", "def same(x, y):\n    return {'y': x / 3}")
    arguments = [ARRAY | {"name": "x", "value": {"method": "random"}}, ARRAY | {"name": "y"}]
    common = {"global_work_size": [100], "local_work_size": [4], "args": arguments}
    kernels = [common | {"name": "rounds"}, common | {"name": "drifts"}]
    kernels.append(common | {"name": "drifts", "suffix": "checked", "reference": "answers:same"})
    suite = [{"suite_name": "s", "kernel_file": "kernels/third.cl", "kernels": kernels}]
    write(repo.folder / "benchmarks/suites/own.yaml", yaml.safe_dump(suite))

    def source(**expressions):
        body = "kernel void {}(global float *x, global float *y) {{ int i = get_global_id(0); y[i] = {}; }}\n"
        write(repo.folder / "kernels/third.cl", "".join(body.format(*each) for each in expressions.items()))

    source(rounds="x[i] / 3", drifts="x[i] / 3")
    base = repo.commit()
    source(rounds="x[i] * 0.33333334f", drifts="x[i] * 0.333f")
    head = repo.commit()
    source(rounds="does not build")

    repo.asv("continuous", "--quick", base, head, expect=1)
    assert repo.verdicts() == {
        "own.rounds": "inconclusive",
        "own.drifts": "wrong",
        "own.drifts.checked": "wrong",
    }
    assert "elements of `y (argument 1)` are wrong" in str(repo.report()["cases"])
    assert repo.report()["notes"] == []

    repo.asv("run", f"{base}^!")
    result = repo.results()[base]
    values = {
        name: result.get_result_value(name, result.get_result_params(name))[0]
        for name in result.get_all_result_keys()
    }
    assert [value > 0 for name, value in values.items() if "time_" in name] == [True] * 3
    assert sorted(str(value) == "nan" for name, value in values.items() if "track_" in name) == [
        False,
        True,
        True,
    ]
