import pytest

from kernelwatch.change_impact.functions import MODULE_LEVEL, PythonSource

BEFORE = """
import numba
N = 1
def plain(x, y=2):
    def nested():
        return 10
    return x
@numba.njit(fastmath=False)
def decorated(x, y=N):
    return 20
class Shape:
    sides = 4
    def area(self):
        return 30
if N:
    def chosen():
        return 40
"""


def changed(after):
    old, new = (PythonSource(text.encode()).parts for text in (BEFORE, after))
    return {name for name in old | new if old.get(name) != new.get(name)}


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("N = 1", "\n\nN = (1)  # tidied", set()),
        ("\n", "\r\n", set()),
        ("\nimport", "\ufeff\nimport", set()),
        ("N = 1", "N = 1\n__version__ = version = '2'", set()),
        ("N = 1", "N = 1\nversion = 2", {MODULE_LEVEL}),
        ("N = 1", "N = 1\nkernel_version = 'v2'", {MODULE_LEVEL}),
        ("N = 1", "N = 2", {MODULE_LEVEL}),
        ("10", "11", {"plain"}),
        ("y=2", "y=3", {"plain"}),
        ("y=2", "y=N", {"plain", MODULE_LEVEL}),
        ("20", "21", {"decorated"}),
        ("False", "True", {"decorated", MODULE_LEVEL}),
        ("30", "31", {"Shape.area"}),
        ("sides = 4", "sides = 5", {MODULE_LEVEL}),
        ("40", "41", {"chosen"}),
        ("class Shape", "def added(): pass\nclass Shape", {"added"}),
    ],
)
def test_an_edit_belongs_to_its_function_unless_the_module_evaluates_it(old, new, parts):
    assert changed(BEFORE.replace(old, new)) == parts


def test_a_line_belongs_to_the_outermost_function_around_it():
    source = PythonSource(BEFORE.encode())
    assert list(map(source.function_at, (3, 5, 8, 12, 13))) == ["", "plain", "decorated", "", "Shape.area"]
