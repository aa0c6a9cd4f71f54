"""A compiled extension that is older than its sources."""

import os
import subprocess
import time

import pytest

from kernelwatch.builds.stale_extensions import require_fresh_extensions
from kernelwatch.cli import main
from kernelwatch.model.errors import BadInputError
from support.projects import make_project, write

FILES = {
    "pyproject.toml": "",
    "csrc/CMakeLists.txt": "include(Tuning)",
    "cmake/Tuning.cmake": "",
    "Makefile": "include config.local",
    "config.local": "",
    "tools/flags.py": "FLAGS = open('tools/flags.txt').read().split()",
    "tools/flags.txt": "-O3",
    "docs/Makefile": "",
    "setup.py": "import toy\nfrom tools import flags\n"
    "Extension('toy._fast', ['csrc/fast.c', 'csrc/gpu.cu', 'toy/wrap.pyx'])",
    "csrc/fast.c": '#include "lib/tile.h"\nint fast(void) { return TILE; }\n',
    "csrc/gpu.cu": "int gpu(void) { return 1; }\n",
    "include/lib/tile.h": '#include "../deep.h"\n',
    "include/deep.h": "#define TILE 4\n",
    "toy/wrap.pyx": "from toy.shapes cimport area\n",
    "toy/wrap.c": "int wrap(void) { return 1; }\n",
    "toy/shapes.pxd": "",
    "toy/__init__.py": "SOURCES = [f'{name}.cu' for name in NAMES] + ['kernel.cl']",
    "toy/kernel.cl": "",
    "toy/late.cu": '#include "late.h"\n',
    "toy/late.h": "",
    "examples/unfast.c": "",
}
BUILT_FROM = (
    "csrc/fast.c",
    "csrc/gpu.cu",
    "include/lib/tile.h",
    "include/deep.h",
    "toy/wrap.pyx",
    "toy/shapes.pxd",
    *("setup.py", "pyproject.toml", "tools/flags.py", "tools/flags.txt"),
    *("csrc/CMakeLists.txt", "cmake/Tuning.cmake", "Makefile", "config.local"),
)
BINARY = "toy/_fast.cpython-311-x86_64-linux-gnu.so"


class Tree:
    def __init__(self, folder, flags):
        self.root, self.cache, self._clock = folder / "tree", folder / "cache", time.time() + 10.5
        for name, text in FILES.items():
            write(self.root / name, text)
        units = ["csrc/fast.c", "csrc/gpu.cu", "toy/wrap.c"]
        command = ["cc", "-shared", "-fPIC", "-Iinclude", *flags, "-o", BINARY, "-x", "c", *units]
        subprocess.run(command, cwd=self.root, check=True)

    def touch(self, name, more=""):
        with (self.root / name).open("a") as file:
            file.write(more)
        self._clock += 1
        os.utime(self.root / name, (self._clock, self._clock))

    def refusal(self, python=(3, 11)):
        try:
            return require_fresh_extensions(self.root, self.root, python, self.cache)
        except BadInputError as error:
            return str(error)


@pytest.fixture(params=[[], ["-s"]], ids=["symbols", "stripped"])
def tree(request, tmp_path):
    return Tree(tmp_path, request.param)


def test_each_source_header_and_recipe_counts_until_the_next_build(tree):
    for name in BUILT_FROM:
        tree.touch(name, "\n")
        assert f"{name} has changed" in tree.refusal()
        assert "python setup.py build_ext --inplace --force" in tree.refusal()
        assert tree.refusal(python=(3, 12)) is None
        tree.touch(BINARY)
        assert tree.refusal() is None


def test_files_that_are_read_at_run_time_or_built_elsewhere_do_not_count(tree):
    for name in ("toy/kernel.cl", "toy/late.cu", "toy/late.h", "examples/unfast.c", "toy/__init__.py"):
        tree.touch(name, "\n")
    tree.touch("docs/Makefile", "\n")
    assert tree.refusal() is None


def test_once_a_build_has_passed_only_content_counts(tree):
    assert tree.refusal() is None
    for name in BUILT_FROM:
        tree.touch(name)
    assert tree.refusal() is None
    write(tree.root / "include/deep.h", "#define TILE 8\n")
    os.utime(tree.root / "include/deep.h", (0, 0))  # as when a backup is moved into place
    assert "deep.h has changed" in tree.refusal()


def test_flags_that_are_set_after_the_build_count(tree, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O2")
    assert tree.refusal() is None
    monkeypatch.delenv("CFLAGS")
    assert tree.refusal() is None
    monkeypatch.setenv("CFLAGS", "-O0")
    assert "CFLAGS has changed" in tree.refusal()
    tree.touch(BINARY)
    assert tree.refusal() is None


def test_a_time_that_setuptools_cut_to_the_second_is_no_reason(tree):
    second = int(time.time()) - 5
    for name in FILES:
        os.utime(tree.root / name, (second + 0.5, second + 0.5))
    os.utime(tree.root / BINARY, (second, second))
    assert tree.refusal() is None


def test_run_refuses_a_library_that_is_loaded_by_name(tmp_path, monkeypatch, capsys):
    tree = Tree(tmp_path, [])
    make_project(tree.root, "LIBRARY = 'build/libfast.so'")
    (tree.root / "build").mkdir()
    (tree.root / BINARY).rename(tree.root / "build/libfast.so")
    tree.touch("csrc/fast.c", "\n")
    monkeypatch.chdir(tree.root)
    assert main(["run"]) == 2
    assert "csrc/fast.c has changed since build/libfast.so was built" in capsys.readouterr().err
