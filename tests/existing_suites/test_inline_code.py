"""Which edits to a suite's own files change the code that it times."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

from kernelwatch.worker.sources.pytest_tests.timed_code import code_of
from support.projects import write

HELPERS = "def imported(x):\n    return x + 'helper'\n\ndef dotted(x):\n    return x + 'module'\n"
TESTS = """
import pytest
import inline_helpers
from inline_helpers import imported as renamed

WARPS = 'warps'
BLOCK = 2 * WARPS
SIZE = 'size'

def configurations():
    return 'configuration'

def tuned(_):
    return lambda function: function

@tuned(configurations())
def kernel(x):
    return renamed(x) + inline_helpers.dotted(x) + BLOCK  # 'comment'

class Layer:
    def run(self, x):
        return 'method'

def draw(n):
    return 'input'

@pytest.fixture
def layer():
    return Layer()

def test_it(benchmark, layer):
    x = draw(SIZE)
    y = kernel(x)
    assert benchmark(lambda: (y.backward('closure'), layer.run(x))) == 'assertion'
"""


def inline_code_in(folder, monkeypatch, edited):
    for name, text in {"inline_helpers": HELPERS, "inline_tests": TESTS}.items():
        write(folder / f"{name}.py", text.replace(repr(edited), "'edited'"))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(folder)
        try:
            return code_of(SimpleNamespace(function=import_module("inline_tests").test_it), (f"{folder}/",))[
                1
            ]
        finally:
            del sys.modules["inline_helpers"], sys.modules["inline_tests"]


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        *((each, True) for each in ("helper", "module", "warps", "configuration", "method")),
        *((each, False) for each in ("comment", "size", "input", "closure", "assertion")),
    ],
)
def test_only_an_edit_to_what_the_timed_call_runs_counts(tmp_path, monkeypatch, edited, counts):
    before = inline_code_in(tmp_path / "base", monkeypatch, None)
    assert (inline_code_in(tmp_path / "head", monkeypatch, edited) != before) == counts
