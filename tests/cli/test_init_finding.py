"""What `init` takes for a project's benchmarks."""

import pytest

from kernelwatch.cli.scaffolding.existing_suites.found import FoundSuites
from kernelwatch.system.git import git
from support.projects import write

TIMED, PLAIN = "def test_speed(benchmark): pass\n", "def test_answer(): pass\n"
SCRIPT = "from triton.testing import do_bench\nprint(do_bench(print))\n"
HELPER = "import torch.utils.benchmark as b\ndef time_us(f): return b.Timer('f()')\ndef save(): pass\n"
MAIN = "\nif __name__ == '__main__':\n    main()\n"


@pytest.fixture
def found(tmp_path):
    def find(files, package="."):
        for name, text in files.items():
            write(tmp_path / name, "")
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        git(tmp_path, "init")
        git(tmp_path, "add", ".")
        write(tmp_path / "test_untracked.py", TIMED)
        return FoundSuites(tmp_path, tmp_path / package)

    return find


@pytest.mark.parametrize(
    ("conftest", "text", "is_benchmark"),
    [
        ("", "class TestA:\n    async def test_a(self, *, codspeed_benchmark): pass", True),
        ("", "@pytest.mark.benchmark(group='a')\ndef test_a(): pass", True),
        ("", "pytestmark = [mark.slow, mark.codspeed_benchmark]\n" + PLAIN, True),
        ("", "@pytest.mark.usefixtures('benchmark')\nclass TestA:\n    def test_a(self): pass", True),
        ("", b"\xef\xbb\xbf" + TIMED.replace("\n", "\r\n").encode(), True),
        ("", b"# coding: latin-1\n# \xe9\n" + TIMED.encode(), True),
        (
            "@fixture\ndef b(a): pass\n@pytest.fixture(name='a')\ndef _a(benchmark): pass",
            "def test_a(b): pass",
            True,
        ),
        ("@fixture\ndef b(benchmark): pass", "def test_a(a, bb): pass", False),
        ("@pytest.fixture\ndef benchmark(benchmark): pass", TIMED, True),
        ("try: import a\nexcept ImportError:\n    @fixture\n    def benchmark(): pass", TIMED, True),
        ("@pytest.fixture\ndef benchmark(): return Dataset()", TIMED, False),
        ("", "@pytest.mark.parametrize('a, benchmark', [])\ndef test_a(a, benchmark): pass", False),
        ("", "def test_a(benchmark=False): torch.backends.cudnn.benchmark = benchmark", False),
        ("", "def helper(benchmark): pass\n# " + TIMED, False),
        ("", "def test_a(benchmark: pass", False),
        ("", TIMED.encode("utf-16"), False),
    ],
)
def test_a_test_is_a_benchmark_by_its_fixtures_or_its_marks(found, conftest, text, is_benchmark):
    settings = found({"conftest.py": conftest, "tests/test_a.py": text}).settings
    assert settings == ({"pytest": ["tests/test_a.py"]} if is_benchmark else {})


@pytest.mark.parametrize(
    ("timed", "plain", "paths"),
    [
        (["tests/benchmarks/test_a.py"], ["tests/test_b.py"], ["tests/benchmarks"]),
        (["tests/perf/a/test_a.py", "tests/perf/b/b_test.py"], [], ["tests/perf"]),
        (["t/test_a.py", "t/test_b.py"], ["t/test_c.py"], ["t/test_a.py", "t/test_b.py"]),
        ([f"t/test_{n}.py" for n in range(9)], ["t/test_c.py"], ["t"]),
        (
            ["b/x/test_a.py", "b/x/test_b.py", "b/test_c.py"],
            ["b/y/test_d.py", "b/test_e.py"],
            ["b/test_c.py", "b/x"],
        ),
        (["test_a.py", "test_b.py"], [], ["test_a.py", "test_b.py"]),
        (["benchmarks/bench_a.py", "benchmarks/test_b.py"], [], ["benchmarks", "benchmarks/bench_a.py"]),
        (["third_party/a/test_a.py", "my é/test_a.py"], [], ["my é/test_a.py"]),
    ],
)
def test_a_folder_stands_for_its_benchmarks_unless_it_has_many_other_tests(found, timed, plain, paths):
    assert found(dict.fromkeys(timed, TIMED) | dict.fromkeys(plain, PLAIN)).settings == {"pytest": paths}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("speed/pytest.ini", "\ufeff[pytest]\r\npython_files = time_*.py\r\npython_functions = time_*\r\n"),
        ("tox.ini", '[pytest]\rpython_files = "time_*.py"\rpython_functions = "time_*"\r'),
        (
            "setup.cfg",
            "[tool:pytest]\npython_files =\n  test_*.py\n  time_*.py\npython_functions = test time",
        ),
        ("pyproject.toml", "[tool.pytest.ini_options]\npython_files = ['time_*']\npython_functions = 'time'"),
    ],
)
def test_the_projects_own_names_for_tests_count(found, name, text):
    tests = dict.fromkeys(["speed/time_a.py", "speed/time_b.py"], "def time_a(benchmark): pass")
    assert found(tests | {name: text}).settings == {"pytest": ["speed"]}


def test_another_package_of_the_repository_keeps_its_benchmarks(found):
    files = {f"{name}/pyproject.toml": "[project]" for name in ("ours", "theirs")}
    files |= {f"{name}/test_a.py": TIMED for name in ("ours", "theirs", "shared")}
    assert found(files, "ours").settings == {"pytest": ["ours/test_a.py", "shared/test_a.py"]}


@pytest.mark.parametrize(
    ("text", "is_script"),
    [
        (SCRIPT, True),
        ("import triton.testing as t\nfor n in (1, 2):\n    ms = t.do_bench_cudagraph(print)", True),
        ("import triton\n@triton.testing.perf_report([])\ndef f(): pass\nf.run()", True),
        ("from lib.utils import triton\ndef f(): triton.testing.do_bench(f)\ndef main(): f()" + MAIN, True),
        ("def main():\n    from torch.utils import benchmark\n    benchmark.Timer('')" + MAIN, True),
        ("from torch.utils.benchmark import *\nraise SystemExit(Timer('').timeit(1))", True),
        ("from common import time_us\ndef main(): run(time_us)" + MAIN, True),
        ("import common\nclass A:\n    def go(self): common.time_us(1)\nA().go()", True),
        ("from lib.timing import time_us as t\nt(print)", True),
        ("from common import save\ndef main(): save()" + MAIN, False),
        ("from lib.kernels import tuned\ntuned()", False),
        ("import triton\ndef unused(): triton.testing.do_bench(print)\ndef main(): pass" + MAIN, False),
        ("import triton\nquick = partial(triton.testing.do_bench, rep=1)", False),
        ("from timeit import Timer\ndef do_bench(f): Timer(f)\ndo_bench(print)", False),
    ],
)
def test_a_script_counts_if_running_it_reaches_a_timer(found, text, is_script):
    library = {
        "lib/__init__.py": "",
        "lib/timing.py": HELPER,
        "lib/kernels.py": HELPER.replace("time_us", "tuned"),
    }
    files = library | {"bench/common.py": HELPER, "other/common.py": "", "bench/ops/a.py": text}
    assert found(files).settings == ({"scripts": ["bench/ops/a.py"]} if is_script else {})


def test_library_modules_tests_and_scripts_that_need_arguments_are_left_out(found):
    scripts = ["bench.py", "examples/a.py", "lib/benchmarks/a.py", "tests/benchmark.py"]
    others = ["lib/ops/a.py", "src/spaced/a.py", "tests/test_a.py", "tests/conftest.py", "vendor/a/bench.py"]
    files = dict.fromkeys(scripts + others, SCRIPT) | {"lib/__init__.py": "", "tests/__init__.py": ""}
    files["bench.py"] += "p.add_argument('n', nargs='?'); p.add_argument('--m')"
    files |= {
        "b.py": SCRIPT + "p.add_argument('model')",
        "c.py": SCRIPT + "p.add_argument('-m', required=True)",
    }
    suites = found(files)
    assert suites.settings == {"scripts": scripts}
    assert list(suites.lines())[-1] == "left out scripts that need arguments: b.py, c.py"
