import sys
from dataclasses import replace
from importlib import import_module
from itertools import count

import pytest

from kernelwatch.gate.acceptance import is_raised
from kernelwatch.worker.sources.timing_classes.listing import find_cases

FILES = {
    "__init__": "",
    "common": """
from kernelwatch import Benchmark
SPREAD = 4
UNUSED = 1
def draw(rng): return rng.uniform(0, SPREAD, 9)
class _Base(Benchmark):
    def setup(self, *params):
        super().setup(*params)
        self.x = self.input("x", draw)
""",
    "timed": """
from numpy import sin as kernel, cos
from .common import _Base
PASSES = {"n": 1}
PASSES["n"] += 2
class Timed(_Base):
    params = (["cpu/numpy"], ["float32"], ["9"])
    factor = 2
    def time_it(self, *params):
        return kernel(self.x) * self.factor * PASSES["n"]
class Other(Timed):
    factor = 7
""",
}
_NUMBERS = count()


@pytest.fixture
def case_after(tmp_path, monkeypatch):
    """The case of `Timed`, in a suite that has had some text replaced."""
    monkeypatch.syspath_prepend(tmp_path)

    def case_after(old="", new=""):
        assert any(old in text for text in FILES.values())
        (folder := tmp_path / f"versioned_{next(_NUMBERS)}").mkdir()
        for name, text in FILES.items():
            (folder / f"{name}.py").write_text(text.replace(old, new))
        sys.path_importer_cache.pop(str(tmp_path), None)
        return find_cases([import_module(f"{folder.name}.timed")])[0]

    return case_after


@pytest.mark.parametrize(
    "edit",
    [
        ("    factor = 2", "    '''A docstring.'''\n\n    factor = (  # a comment\n 2)"),
        ('"x"', "'x'"),
        ('["9"]', '["9", "99"]'),
        ("UNUSED = 1", "UNUSED = 2"),
        (", cos", ", tan"),
        ("factor = 7", "factor = 8"),
    ],
)
def test_formatting_and_unrelated_edits_keep_the_version(case_after, edit):
    assert case_after(*edit).version == case_after().version


@pytest.mark.parametrize(
    "edit",
    [
        ("factor = 2", "factor = 3"),
        ("kernel(self.x)", "kernel(-self.x)"),
        ("+= 2", "+= 3"),
        ("sin as", "exp as"),
        ('"x", draw', '"x", draw, "f8"'),
        ("SPREAD = 4", "SPREAD = 5"),
    ],
)
def test_an_edit_of_the_class_or_of_what_it_uses_gives_a_new_version_that_accepts_nothing(case_after, edit):
    before, after = case_after(), case_after(*edit)
    assert after.version != before.version
    assert not is_raised(before, after) and not is_raised(replace(before, version="1"), after)


def test_a_stated_version_comes_first_wherever_it_is(case_after):
    assert case_after("(Benchmark):", "(Benchmark):\n    version = '3'").version == "3"
    mixin = "class Mixin:\n    version = '4'\nclass Timed(_Base, Mixin)"
    assert case_after("class Timed(_Base)", mixin).version == "4"
