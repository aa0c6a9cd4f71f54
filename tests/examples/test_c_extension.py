"""The manual's C extension, as it is and with the other build back ends."""

import json
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from support.projects import write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")]

EXISTING = ("-E", f"existing:{sys.executable}")
SOURCES = ["src/module.c", "src/running_sum.c", "src/smooth.c"]
PYPROJECT = (
    '[build-system]\nrequires = ["{}"]\nbuild-backend = "{}"\n[project]\nname = "fastvec"\nversion = "1"\n'
)
BACK_ENDS = {
    "scikit-build-core": {
        "pyproject.toml": PYPROJECT.format("scikit-build-core", "scikit_build_core.build"),
        "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.18)
project(fastvec LANGUAGES C)
find_package(Python COMPONENTS Interpreter Development.Module REQUIRED)
python_add_library(_native MODULE {" ".join(SOURCES)} WITH_SOABI)
target_include_directories(_native PRIVATE ${{CMAKE_BINARY_DIR}})
""",
    },
    "meson-python": {
        "pyproject.toml": PYPROJECT.format("meson-python", "mesonpy"),
        "meson.build": f"""project('fastvec', 'c')
import('python').find_installation(pure: false).extension_module('_native', {SOURCES}, install: true)
""",
    },
}


@pytest.fixture
def example(example):
    return example("c-extension")


def break_smooth(repo):
    source = repo.folder / "src/smooth.c"
    source.write_text(source.read_text().replace("0.5", "half"))


def assert_shows_the_compilers_message(repo, output):
    report, markdown = repo.report(), (repo.folder / ".asv/reports/latest.md").read_text()
    assert report["problem"].startswith("the working tree does not build: src/smooth.c:8:34: error: ")
    for text in (output, markdown, report["log"]):
        assert "src/smooth.c:8:34: error: " in text and "half * x[i]" in text
        assert "subprocess-exited-with-error" not in text


def test_the_bad_commit_is_caught_and_only_its_files_are_compiled(example):
    example.commit_all()
    example.git("apply", "bad-commit.patch")
    write(example.folder / f"fastvec/_native{EXTENSION_SUFFIXES[0]}", "an old binary")
    example.kernelwatch("compare", "main", *EXISTING, expect=1)
    assert example.verdicts() == {
        "filters_running_sum_2000_float64_cpu_c": "slower",
        "filters_smooth_2000_float64_cpu_c": "wrong",
    }
    assert example.report()["notes"] == [
        "The build of base compiled 3 of 3 source files.",
        "The build of head compiled 2 of 3 source files.",
    ]

    break_smooth(example)
    output = example.kernelwatch("compare", "main", *EXISTING, expect=3)
    assert_shows_the_compilers_message(example, output)
    assert f"Building {example.git('rev-parse', '--short=8', 'main')}" not in output

    # The kept base was built without these flags.
    example.kernelwatch("compare", "main", *EXISTING, expect=3, CFLAGS="-Dsum=1")
    assert example.report()["problem"].startswith(f"{example.git('rev-parse', 'main')[:10]} does not build")


@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.long
def test_other_back_ends_compile_the_edited_file_alone_and_show_its_error(example, tmp_path, back_end):
    (example.folder / "setup.py").unlink()
    for name, text in BACK_ENDS[back_end].items():
        write(example.folder / name, text)
    config = json.loads((example.folder / "asv.conf.json").read_text())
    del config["build_command"]
    write(example.folder / "asv.conf.json", json.dumps(config | {"install_command": []}))
    example.commit_all()
    compiler = tmp_path / "logging-cc"
    write(compiler, f'#!/bin/sh\necho "$@" >> {tmp_path}/log\nexec cc "$@"\n')
    compiler.chmod(0o755)
    break_smooth(example)
    output = example.kernelwatch("compare", "main", *EXISTING, expect=3, CC=compiler)
    assert_shows_the_compilers_message(example, output)
    calls = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    words = [word for call in calls if not {"-E", "-M"}.intersection(call) for word in call]
    # What fails under the cache is tried once more without it.
    assert [sum(word.endswith(source) for word in words) for source in SOURCES] == [1, 1, 3]
