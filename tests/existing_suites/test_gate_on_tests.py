"""The gate and the history, on a project's own tests."""

import json
import shlex
import sys

import pytest

from support.existing import PYPROJECT, Unconfigured

pytestmark = pytest.mark.slow

KERNELS = """
import time
import numpy as np

def nap():
    time.sleep(0.002)

def double(x):
    return 2 * x

def total(x):
    return x.sum()

def fill(x, out):
    out[...] = x + 1

class Model:
    def fit(self, n):
        self.weight = n / 4

def softmax(x):
    e = np.exp(x - x.max())
    return e / e.sum()

def flatten(x):
    return x.ravel().copy()
"""
IMPORTLIB = '[tool.pytest.ini_options]\naddopts = "--import-mode=importlib"\n'
TESTS = """
import numpy as np
import pytest
import toy

@pytest.fixture
def x():
    return np.random.default_rng().random((20, 30))

def test_nap(benchmark):
    assert "site-packages" in toy.__file__
    benchmark(toy.nap)

def test_double(benchmark, x):
    assert benchmark(toy.double, x)[0, 0] == 2 * x[0, 0]

def test_total(benchmark, x):
    @benchmark
    def dropping_the_result():
        toy.total(x)

def test_fill(benchmark, x):
    benchmark.pedantic(toy.fill, setup=lambda: ((x, np.empty_like(x)), {}))

def test_fit(benchmark):
    benchmark(toy.Model().fit, 3)

def test_softmax(benchmark, x):
    benchmark(toy.softmax, x)

def test_flatten(benchmark, x):
    benchmark(lambda: toy.flatten(x))
"""


def test_bases_tests_judge_heads_code_without_any_configuration(tmp_path):
    # The tests lie in the package, so head's build has head's version of them.
    files = {"toy/__init__.py": KERNELS, "toy/tests/__init__.py": "", "toy/tests/test_toy.py": TESTS}
    files = {
        f"python/{name}": text for name, text in {"pyproject.toml": PYPROJECT + IMPORTLIB, **files}.items()
    }
    repo = Unconfigured(tmp_path, files)
    for old, new in {
        "0.002": "0.008",
        "2 * x": "3 * x",
        "x.sum()": "x[1:].sum()",
        "x + 1": "x + 2",
        "n / 4": "n / 5",
        "x - x.max()": "x",
        "ravel()": "ravel('K')",
    }.items():
        repo.replace("python/toy/__init__.py", old, new)
    repo.replace("python/toy/tests/test_toy.py", "== 2 * x[0, 0]", "")
    repo.replace("python/toy/tests/test_toy.py", "benchmark(toy.nap)", "benchmark(int)")
    before = repo.git("status", "--porcelain")
    repo.kernelwatch("compare", "main", "--pytest", "python/toy/tests", expect=1)
    cases = repo.cases()
    assert {name: (case["verdict"], (case["probe"] or {}).get("kind")) for name, case in cases.items()} == {
        "test_nap": ("slower", None),
        "test_double": ("failed", None),
        "test_total": ("wrong", None),
        "test_fill": ("wrong", None),
        "test_fit": ("wrong", None),
        "test_softmax": ("wrong", "values"),
        "test_flatten": ("wrong", "strides"),
    }
    assert "`toy.total(x)`" in cases["test_total"]["reason"]
    assert shlex.split(cases["test_nap"]["reproduce"])[-2:] == ["--pytest", "python/toy/tests"]
    assert "site-packages/toy" in repo.report()["sources"]["head"][0]
    assert repo.git("status", "--porcelain") == before


def test_a_right_rewrite_passes_and_an_error_of_collection_never_does(tmp_path):
    kernel = "import time\ndef mean(x):\n    time.sleep(0.005)\n    return x.mean(axis=0)\n"
    tests = (
        "import numpy as np, ops\ndef test_mean(benchmark):\n    benchmark(ops.mean, np.random.rand(9, 9))\n"
    )
    repo = Unconfigured(tmp_path, {"ops/ops.py": kernel, "ops/test_ops.py": tests})
    repo.replace("ops/ops.py", "x.mean(axis=0)", "x[::-1].sum(axis=0) / len(x)")
    repo.kernelwatch("compare", "main", "--pytest", "ops", "--threshold", "0.5")
    (case,) = repo.cases().values()
    assert not case["identical"]  # the module beside the test is each commit's own
    assert case["probes_passed"] > 5

    repo.commit_all()
    repo.edit({"ops/test_new.py": "import absent"})
    output = repo.kernelwatch("compare", "main", "--pytest", "ops", "--threshold", "0.5", expect=1)
    assert "pytest cannot collect ops/test_new.py: ModuleNotFoundError" in output
    assert "calls no timer" in repo.kernelwatch("compare", "main", "--script", "ops/ops.py", expect=3)


def test_the_setting_gives_tests_a_history_and_a_site(tmp_path):
    long_name = "a/b (c)" + "d" * 300
    tests = f"""
        import pytest, toy
        @pytest.mark.parametrize("name", ["plain", "{long_name}"])
        def test_nap(benchmark, name):
            benchmark(toy.nap)
    """
    repo = Unconfigured(
        tmp_path, {"pyproject.toml": PYPROJECT, "toy/__init__.py": KERNELS, "tests/test_toy.py": tests}
    )
    repo.kernelwatch("init")
    config = json.loads((repo.folder / "asv.conf.json").read_text())
    config["kernelwatch"] |= {"python": sys.executable, "paired_history": False}
    repo.edit({"asv.conf.json": json.dumps(config)})
    first = repo.commit_all()
    repo.replace("toy/__init__.py", "0.002", "0.02")
    second = repo.commit_all()
    repo.asv("run", "main~2..main")
    name = "tests/test_toy.py::test_nap[plain]"
    before, after = (repo.results()[each].get_result_value(name, [])[0] for each in (first, second))
    assert 0.002 <= before < 0.02 <= after
    repo.asv("publish")
    assert name in json.loads((repo.folder / ".asv/html/index.json").read_text())["benchmarks"]
    assert "PERFORMANCE DECREASED" in repo.asv("continuous", first, second, "-b", "plain", expect=1)
    assert repo.git("status", "--porcelain") == ""
