import pytest

from kernelwatch.model.existing_suites import ExistingSuites, SuiteEntry
from kernelwatch.suites.existing import places_of
from support.projects import write

FILES = {
    "conftest.py": "",
    "tests/helpers.py": "",
    "tests/speed/test_a.py": "",
    "stat_tests/kernels.py": "",
    "stat_tests/test_kernels.py": "",
    "ops/conv.py": "def conv(x, benchmark=False): ...",
    "ops/test_conv.py": "",
    "ops/speed.py": "def bench_conv(benchmark): ...",
    "ops/tutorial.py": "do_bench(f)",
    ".venv/pyvenv.cfg": "",
    ".venv/test_other.py": "",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("./my tests/", ("my tests", "", ())),
        ("tests -k 'a and b'", ("tests", "", ("-k", "a and b"))),
        ("t/a.py::T::test[1] --device cpu", ("t/a.py", "::T::test[1]", ("--device", "cpu"))),
        ("bench.py 4 other.py", ("bench.py", "", ("4", "other.py"))),
    ],
)
def test_a_path_may_have_a_node_id_and_options(text, expected):
    assert (entry := SuiteEntry.parse(text)) == expected
    assert SuiteEntry.parse(str(entry)) == entry


@pytest.mark.parametrize(
    ("suites", "places"),
    [
        ({"pytest": ("tests/speed/test_a.py",)}, ("conftest.py", "tests")),
        (
            {"pytest": (".",)},
            ("conftest.py", "ops/speed.py", "ops/test_conv.py", "stat_tests/test_kernels.py", "tests"),
        ),
        ({"scripts": ("ops",)}, ("ops/tutorial.py",)),
    ],
)
def test_code_under_test_is_never_taken_for_the_suites(tmp_path, suites, places):
    for name, text in FILES.items():
        write(tmp_path / name, text)
    assert places_of(ExistingSuites(**suites), [tmp_path]) == places
