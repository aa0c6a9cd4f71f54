"""Compile caches are keyed by all the source that a kernel can reach, and by no other."""

import itertools
import os
import time

import pytest

from kernelwatch.system.cache_folders import trim
from kernelwatch.worker.compile_caches import source_digest
from kernelwatch.worker.compile_caches.headers import with_header_digest
from kernelwatch.worker.compile_caches.source_digest import digest_for
from support.projects import make_project, run_records, write

PACKAGE = {
    "__init__.py": "",
    "shared.py": "",
    "prelude.h": "",
    "one/__init__.py": "",
    "one/kernel.py": "from zoo import (\n    two,\n)",
    "one/deep/helper.py": "",
    "two/__init__.py": "",
    "three/__init__.py": "",
}


@pytest.mark.parametrize(
    ("edited", "recompiled"),
    [
        *itertools.product(["shared.py", "prelude.h", "one/deep/helper.py", "two/__init__.py"], [True]),
        ("three/__init__.py", False),
    ],
)
def test_what_an_edit_invalidates(tmp_path, monkeypatch, edited, recompiled):
    for side, name in itertools.product(("base", "head"), PACKAGE):
        write(tmp_path / side / "zoo" / name, PACKAGE[name])
    write(tmp_path / "head/zoo" / edited, "# edited")
    packages = [tmp_path / side / "zoo" for side in ("base", "head")]
    assert digest_for(packages[0], packages[0] / "one/kernel.py") is None  # it may have been imported before
    monkeypatch.setattr(source_digest, "STARTED", time.time() + 1)
    base, head = (digest_for(each, each / "one/kernel.py") for each in packages)
    assert base and head and (base != head) == recompiled


CACHED = """
    class Cached(_Toy):
        params = (["cpu/numba"], ["float64"], ["100"])
        def kernel(self, x, y):
            kernel = self.require("toy.one.kernel").scale
            kernel(x, y)
            if not getattr(self, "told", False):
                self.told = True
                print("cache hits:", sum(kernel.stats.cache_hits.values()))
"""
KERNEL = """
    from numba import njit
    from toy.helper import factor
    @njit(cache=True)
    def scale(x, y):
        for i in range(len(x)):
            y[i] = factor() * x[i]
"""


@pytest.mark.slow
def test_independent_families_are_kept_until_what_they_use_changes(tmp_path):
    def hits(factor=2.0, other="", **variables):
        write(tmp_path / "toy/helper.py", f"from numba import njit\nfactor = njit(lambda: {factor})")
        write(tmp_path / "toy/one/kernel.py", KERNEL)  # a new date, as installing a commit gives it
        write(tmp_path / "toy/two/kernel.py", other)
        record = run_records(tmp_path, PYTHONPATH=packages, **variables)[1]["cached 100"]
        return "wrong" if record["status"] == "wrong" else "cache hits: 1" in record["notes"]

    make_project(tmp_path, CACHED)
    write(tmp_path / "toy/__init__.py", "__independent_families__ = True")
    (packages := tmp_path / "site-packages").mkdir()
    assert [hits(), hits(other="# edited"), hits(3.25)] == [False, True, "wrong"]
    assert hits(NUMBA_OPT="1") is False
    (packages / "helpful-2.0.dist-info").mkdir()
    assert hits() is False


@pytest.mark.slow
def test_any_other_package_is_compiled_anew_by_each_command(tmp_path):
    make_project(tmp_path, CACHED)
    write(tmp_path / "toy/__init__.py", "import numba; numba.config.CACHE_DIR = __path__[0]")
    write(tmp_path / "toy/one/kernel.py", KERNEL)
    write(
        tmp_path / "toy/helper.py",
        "import numba, os\nN = int(os.environ['N'])\nfactor = numba.njit(lambda: N)",
    )
    assert [run_records(tmp_path, N=each)[1]["cached 100"]["status"] for each in (3, 2)] == ["wrong", "ok"]


def test_a_cache_keeps_what_was_used_last(tmp_path):
    for age, name in enumerate(("new", "file", "old")):
        write(tmp_path / name / ("" if name == "file" else "module/code"), "x" * 100_000)
        os.utime(tmp_path / name, (100 - age, 100 - age))
    trim(tmp_path, 250_000)
    assert {each.name for each in tmp_path.iterdir()} == {"file", "new"}
    trim(tmp_path, 150_000)
    assert [each.name for each in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ('#include "outer.h"', ["-I{}"]),
        ("/* first */ # include \\\n <outer.h>", ["-I", '"{}"']),
        ('#include "outer.h"', ["--include-path={}"]),
        ("#include NAME", ["-isystem {}", "-DNAME=<outer.h>"]),
        ("", ["-I{}", "--pre-include=outer.h"]),
        ("", ["-include", '"{}/outer.h"']),
    ],
)
def test_build_options_change_with_any_header_that_is_included(tmp_path, source, flags):
    def options(inner):
        write(folder / "inner.h", inner)
        return with_header_digest(source, [each.format(folder) for each in flags])

    write((folder := tmp_path / "my headers") / "outer.h", '#include "inner.h"\n#include "outer.h"')
    assert options("1") == options("1") != options("2")
    assert with_header_digest("#include <cuda_fp16.h>", ["-DA=1"]) == ["-DA=1"]
