import pytest

from kernelwatch.gate.edit_notes import edited_aspects


@pytest.mark.parametrize(
    ("old", "new", "aspects"),
    [
        ("tolerance = 1", "tolerance = 9", ["tolerance"]),
        ("def setup(self): self.tolerance = 1", "def setup(self): self.tolerance = 9", ["tolerance"]),
        ("def reference(x): return x", "def reference(x): return -x", ["reference"]),
        ("def time_a(): f(9)", "def time_a(): f(1)", ["benchmark"]),
        ("def time_a(): f(9)", "def time_a():\n    f( 9 )  # tidied", []),
        ("", "def (", ["benchmark"]),
    ],
)
def test_an_edit_to_the_benchmark_is_named(old, new, aspects):
    assert edited_aspects(old, new) == aspects
