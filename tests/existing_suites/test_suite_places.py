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
    "ops/through_a_helper.py": "from tutorial import time_it",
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
        ({"scripts": ("ops",)}, ("ops/through_a_helper.py", "ops/tutorial.py")),
    ],
)
def test_code_under_test_is_never_taken_for_the_suites(tmp_path, suites, places):
    for name, text in FILES.items():
        write(tmp_path / name, text)
    assert places_of(ExistingSuites(**suites), [tmp_path]) == places


@pytest.mark.parametrize(("old", "new", "places"), [("500", "100", ("pyproject.toml",)), ("1.0", "2.0", ())])
def test_pyproject_is_the_suites_where_a_change_edits_the_options_of_pytest(tmp_path, old, new, places):
    text = '[tool.pytest.ini_options]\naddopts = "--size=500"\n[project]\nversion = "1.0"\n'
    write(tmp_path / "base/pyproject.toml", text)
    write(tmp_path / "head/pyproject.toml", text.replace(old, new))
    assert places_of(ExistingSuites(("tests",)), [tmp_path / "base", tmp_path / "head"]) == (*places, "tests")
