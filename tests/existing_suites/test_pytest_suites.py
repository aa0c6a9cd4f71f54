"""Tests that use the `benchmark` fixture, under `kernelwatch list` and `run`."""

import subprocess
import sys

import pytest

from support.existing import Unconfigured
from support.projects import ROOT, kernelwatch

pytestmark = pytest.mark.slow

SUITE = {
    ".kept": "old",
    "out/.hidden/large": "0" * 2**21,
    "pytest.ini": """
        [pytest]
        addopts = --benchmark-skip --benchmark-sort=min --codspeed-max-time 1 --strict-markers -m "not huge"
        markers = huge
        filterwarnings = error
    """,
    "tests/conftest.py": """
        import pytest

        def pytest_addoption(parser):
            parser.addoption("--nap", type=float, default=0.004)

        def pytest_benchmark_update_json(config, benchmarks, output_json):
            pass

        @pytest.fixture
        def nap(request):
            return request.config.getoption("--nap")

        @pytest.fixture
        def timed(benchmark):
            return lambda function: benchmark.pedantic(function, rounds=5)
    """,
    "tests/test_it.py": """
        import pathlib, sys, time
        import pytest

        @pytest.mark.benchmark(group="naps")
        @pytest.mark.parametrize("times", [1, 3])
        def test_nap(benchmark, nap, times):
            [pathlib.Path(name).write_text("new") for name in ("stray", ".kept", "out/.hidden/large")]
            assert sys.gettrace() is None
            assert benchmark(lambda seconds: time.sleep(seconds) or 7, seconds=nap * times) == 7
            assert benchmark.stats["rounds"] >= 3 and benchmark.stats.stats.min >= nap * times
            assert (benchmark.group, benchmark.params) == ("naps", {"times": times})

        def test_slow_setup(benchmark):
            def setup():
                time.sleep(0.03)
                return ([1],), {}
            assert benchmark.pedantic(list.pop, setup=setup, teardown=lambda items: items.clear()) == 1

        def test_setup_with_arguments(codspeed_benchmark):
            codspeed_benchmark.pedantic(list.pop, args=([],), setup=lambda items: items.append(1))

        def test_once(benchmark):
            items = [1, 2]
            benchmark.pedantic(lambda: time.sleep(0.004) or items.pop(), rounds=2)
            assert not items

        def test_lazy(timed):
            assert len(list(timed(lambda: (time.sleep(0.002) for _ in range(2))))) == 2

        @pytest.mark.benchmark
        def test_whole(tmp_path):
            (tmp_path / str(time.sleep(0.004))).mkdir()

        def test_wrong(benchmark):
            assert benchmark(abs, -1) == 2

        @pytest.mark.skip(reason="no GPU")
        def test_skipped(benchmark): ...

        @pytest.mark.huge
        def test_deselected(benchmark): ...

        def test_single_call(request):
            cache, benchmark = {}, request.getfixturevalue("benchmark")
            benchmark.pedantic(lambda: cache or cache.update(result=time.sleep(0.004)))

        @pytest.mark.parametrize("benchmark", [True])
        def test_no_benchmark(benchmark):
            assert False
    """,
}


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    names = [f"pytest-{name}" for name in ("benchmark", "codspeed", "cov", "timeout")]
    install = ["install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", "--target", folder, *names]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


@pytest.mark.parametrize("are_installed", [False, True])
def test_a_suite_runs_as_it_is_with_the_plugins_and_without(tmp_path, request, are_installed):
    repo, variables = Unconfigured(tmp_path, SUITE), {}
    if are_installed:
        options = "--cov=. --cov-report=html --timeout=0.2 -n 2"
        variables = {"PYTHONPATH": request.getfixturevalue("plugins"), "PYTEST_ADDOPTS": options}
    records = repo.records("--pytest", "tests --nap 0.005", **variables)
    statuses = {name: each["status"] for name, each in records.items() if each["status"] != "ok"}
    assert statuses == {"test_wrong": "failed", "test_skipped": "skipped"}
    assert len(records) == 10
    assert records["test_wrong"]["reason"].startswith(
        "an assertion fails at tests/test_it.py:36: assert 1 == 2"
    )
    assert records["test_skipped"]["reason"] == "no GPU"
    least_ms = {"test_nap[1]": 5, "test_nap[3]": 15, "test_once": 4, "test_lazy": 4, "test_whole": 4}
    least_ms["test_single_call"] = 4
    assert all(records[name]["fwd_ms"] >= least for name, least in least_ms.items())
    assert records["test_slow_setup"]["fwd_ms"] < 30
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "nowhere", "there is no nowhere"),
        ({}, "..", "outside the repository"),
        ({"t/test_a.py": "def test_a(): ..."}, "t", "t has no benchmark: no test that pytest collects"),
        ({"t/test_a.py": "import absent"}, "t", "cannot collect t/test_a.py: ModuleNotFoundError"),
        ({"t/conftest.py": "1 / 0"}, "t", "cannot collect t: ZeroDivisionError"),
        ({"t/test_a.py": "def test_a(benchmark): ..."}, "t -k other", "deselect all 1"),
        ({"t/test_a.py": ""}, "t --unknown", "unrecognized arguments: --unknown"),
    ],
)
def test_a_path_without_benchmarks_is_refused_with_its_cause(tmp_path, files, path, message):
    result = kernelwatch(Unconfigured(tmp_path, files).folder, "run", "--pytest", path)
    assert result.returncode == 2
    assert message in result.stderr


def test_a_name_is_the_node_id_from_the_root_wherever_the_command_runs(tmp_path):
    tests = "class TestA:\n    def test_a(self, benchmark): ...\n    def test_b(self, benchmark): ..."
    repo = Unconfigured(tmp_path, {"my bench/pytest.ini": "", "my bench/test_a.py": tests})
    result = kernelwatch(repo.folder / "my bench", "list", "--pytest", "test_a.py::TestA::test_b")
    assert result.stdout.splitlines()[1:] == ["my bench/test_a.py::TestA::test_b"]


def test_an_id_is_the_same_in_every_process(tmp_path):
    tests = """
        import pytest
        @pytest.mark.parametrize("value", [__file__, object(), object()], ids=str)
        def test_a(benchmark, value):
            benchmark(int)
    """
    records = Unconfigured(tmp_path, {"test_a.py": tests}).records("--pytest", ".")
    assert [*records] == ["test_a[test_a.py]", "test_a[<object object>]", "test_a[<object object>]#2"]
    assert {each["status"] for each in records.values()} == {"ok"}


def test_a_test_that_runs_with_two_sets_of_options_is_two_cases(tmp_path):
    repo = Unconfigured(tmp_path, {"test_a.py": "def test_a(benchmark): ..."})
    assert repo.names("--pytest", ". -o a=1", ". -o a=2") == [f"test_a.py::test_a -o a={n}" for n in (1, 2)]


def test_devices_are_waited_for(tmp_path, libraries_python):
    tests = """
        import time
        import jax, jax.numpy as jnp

        def test_product(benchmark):
            a, f = jnp.ones((700, 700)), jax.jit(lambda a: a @ a @ a)
            def seconds():
                started = time.perf_counter()
                f(a).block_until_ready()
                return time.perf_counter() - started
            benchmark(f, a)
            assert benchmark.stats["median"] > min(seconds() for _ in range(5)) / 10
    """
    repo = Unconfigured(tmp_path, {"test_jax.py": tests})
    (record,) = repo.records("--pytest", ".", "-E", f"existing:{libraries_python}").values()
    assert record["status"] == "ok", record["reason"]
