"""Scripts around the real timers of Triton and PyTorch, on the CPU."""

import pytest

from support.existing import Unconfigured
from support.projects import kernelwatch

pytestmark = pytest.mark.slow

TRITON = """
import os, pathlib, time
import triton
from triton.testing import do_bench
import ops

def noted(name):
    with open(os.environ["CALLS"], "a") as log:
        print(name, file=log)

def kernel(seconds):
    time.sleep(seconds)
    return 1

@triton.testing.perf_report(triton.testing.Benchmark(
    x_names=["n"], x_vals=[1, 2], line_arg="provider", line_vals=["ours", "lacking"], line_names=["a", "b"],
    plot_name="naps", args={},
))
def report(n, provider):
    if provider == "lacking":
        return float("nan")
    median, low, high = triton.testing.do_bench(lambda: ops.nap(n), quantiles=[0.5, 0.2, 0.8])
    return n / median, n / low, n / high

def alone(seconds):
    return do_bench(lambda: kernel(seconds))

if __name__ == "__main__":
    report.run(print_data=True, show_plots=True, save_path="plots")
    for index, name in enumerate(["first", "second"]):
        ms = do_bench(lambda: noted(name))
    1 / (alone(0.002) - alone(0.003))
    try:
        do_bench(ops.unsupported)
    except NotImplementedError:
        pass
    pathlib.Path(__file__).with_name("table.csv").write_text(str(ms))
"""
OPS = """
import time
def nap(n):
    time.sleep(0.002 * n)
    return n
def unsupported():
    raise NotImplementedError
"""
TORCH = """
import torch
from torch.utils.benchmark import Compare, Timer

results, out = [], torch.zeros(3)
for threads in (1, 2):
    results.append(Timer(
        "assert torch.get_num_threads() == threads; sleep(0.002); out.add_(one)",
        setup="from time import sleep; one = 1",
        globals={"threads": threads, "out": out},
        label="add", sub_label="small", description="eager", num_threads=threads,
    ).blocked_autorange())
assert out[0] > 0
Compare(results).print()
items = iter(range(7))
for n in (2,):
    measure = lambda f: Timer("f(x)", globals={"f": f, "x": torch.ones(n)}).blocked_autorange()
    measure(torch.relu), measure(torch.tanh)
print(Timer("next(items)", globals={"items": items}).timeit(5).median)
"""


@pytest.fixture
def environment(libraries_python):
    return "-E", f"existing:{libraries_python}"


def test_each_call_of_do_bench_is_a_case_and_no_other_is_timed(tmp_path, environment):
    repo, calls = (
        Unconfigured(tmp_path, {"bench.py": TRITON, "ops.py": OPS, "table.csv": "old"}),
        tmp_path / "calls",
    )
    names = [name.removeprefix("bench.py::") for name in repo.names("--script", "bench.py", *environment)]
    assert names == [
        *("naps[n=1,provider=ours]", "naps[n=2,provider=ours]", "noted[name=first]", "noted[name=second]"),
        *("kernel[seconds=0.002]", "kernel[seconds=0.003]", "unsupported"),
    ]
    repo.edit({"bench.py": "# A line more, and a point less.\n" + TRITON.replace('"first", ', "")})
    repo.commit_all()
    records = repo.records("--script", "bench.py", *environment, CALLS=calls)
    assert [*records] == [name for name in names if "first" not in name]
    assert records["naps[n=2,provider=ours]"]["fwd_ms"] >= 4
    assert records["unsupported"]["status"] == "skipped"

    calls.unlink()
    repo.records("--script", "bench.py", "--name", "seconds=0.003", *environment, CALLS=calls)
    assert not calls.exists()
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_each_call_of_a_torch_timer_is_a_case(tmp_path, environment):
    records = Unconfigured(tmp_path, {"benchmarks/add.py": TORCH}).records(
        "--script", "benchmarks", *environment
    )
    assert {name: each["status"] for name, each in records.items()} == dict.fromkeys(
        ["add[small,eager]", "add[small,eager,threads=2]", "f[n=2,f=relu]", "f[n=2,f=tanh]", "next"], "ok"
    )
    assert records["add[small,eager]"]["fwd_ms"] >= 2


def test_the_gate_sees_an_edit_to_the_package_and_one_to_a_kernel_in_the_script(tmp_path, environment):
    repo = Unconfigured(tmp_path, {"bench.py": TRITON, "ops.py": OPS})
    repo.replace("ops.py", "return n", "return -n")
    repo.replace("bench.py", "time.sleep(seconds)", "time.sleep(4 * seconds)")
    repo.replace("bench.py", "kernel(", "renamed(")
    selected = "-b", "n=1", "-b", "0.002", "--threshold", "0.5"
    repo.kernelwatch("compare", "main", "--script", "bench.py", *selected, *environment, expect=1)
    assert {name: case["verdict"] for name, case in repo.cases().items()} == {
        "naps[n=1,provider=ours]": "wrong",
        "kernel[seconds=0.002]": "unchanged",
        "renamed[seconds=0.002]": "unchanged",
        "kernel[seconds=0.002] (as edited)": "slower",
    }


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("print(1)", "a.py calls no timer"),
        ("import absent", "a.py does not run: ModuleNotFoundError"),
        ("def f(:", "a.py does not run: SyntaxError"),
        (
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('n')\np.parse_args()",
            "after its path",
        ),
    ],
)
def test_a_script_without_a_case_is_refused_with_its_cause(tmp_path, script, message):
    result = kernelwatch(Unconfigured(tmp_path, {"a.py": script}).folder, "run", "--script", "a.py")
    assert result.returncode == 2
    assert message in result.stderr


def test_the_gradients_of_a_backward_pass_are_compared(tmp_path, environment):
    script = """
        import torch, ops
        from triton.testing import do_bench
        x = torch.randn(50, requires_grad=True)
        y = ops.scale(x).sum()
        do_bench(lambda: y.backward(retain_graph=True), grad_to_none=[x])
    """
    repo = Unconfigured(tmp_path, {"bench.py": script, "ops.py": "def scale(x):\n    return 2 * x"})
    repo.replace("ops.py", "2 * x", "x + x.detach()")
    repo.kernelwatch("compare", "main", "--script", "bench.py", *environment, expect=1)
    assert repo.cases()["y.backward"]["verdict"] == "wrong"


def test_a_statement_that_ends_without_a_value_is_still_compared(tmp_path, environment):
    script = """
        import torch, ops
        from torch.utils.benchmark import Timer
        x, tmp = torch.randn(50, requires_grad=True), torch.zeros(50)
        for label, statement in {
            "waits": "y = ops.scale(x); torch.cpu.synchronize()",
            "within": "with torch.no_grad(): ops.scale(x)",
            "gradient": "y = ops.shift(x); y.sum().backward()",
            "in_place": "ops.fill(tmp)",
            "right": "global y; y, z = ops.shift(x), 1",
        }.items():
            Timer(statement, label=label, globals=globals()).blocked_autorange()
    """
    ops = "def scale(x):\n    return 2 * x\ndef shift(x):\n    return x + 1"
    ops += "\ndef fill(x):\n    x.fill_(4)"
    repo = Unconfigured(tmp_path, {"bench.py": script, "ops.py": ops})
    repo.replace("ops.py", "2 * x", "3 * x")
    repo.replace("ops.py", "fill_(4)", "fill_(5)")
    repo.replace("ops.py", "x + 1", "x.detach() + 1 + 0 * x")
    repo.kernelwatch("compare", "main", "--script", "bench.py", "--threshold", "0.9", *environment, expect=1)
    wrong = {name for name, case in repo.cases().items() if case["verdict"] in ("wrong", "failed")}
    assert wrong == {"waits", "within", "gradient", "in_place"}
    assert "`its last value` after the timed call" in repo.cases()["waits"]["reason"]
    assert not any("could not be compared" in note for note in repo.report()["notes"])
