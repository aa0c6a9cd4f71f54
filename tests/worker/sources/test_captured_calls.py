"""Which of a plain benchmark's calls are recorded. It needs no NumPy, and works in each Python."""

import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from kernelwatch.verdicts.results import compare_results
from support.projects import ROOT, write
from support.pythons import find_python

PROJECT = """
    import ctypes, functools, math, operator, random
    from array import array
    NEW = {new}
    def scale(x): return [2 * each + NEW for each in x]
    def right(x): return sorted(x) if NEW else iter(sorted(x))
    def rows(n): yield from range(NEW, n + NEW)
    async def later(): return NEW
    def fill(x, out): out[:] = scale(x)
    def fill_in_place(x): x[:] = scale(x)
    def sort(x, work): work[:] = [NEW] * 3; x.sort()
    def rarely(i): return i + NEW * (i == 700)
    def pivot(x): return NEW and random.random() and None
    def draw(): return [random.random() for _ in range(1 + NEW)][-1]
    def visit(callback): return [callback() for _ in range(1 + NEW)][0]
    extension = math.floor if NEW else math.ceil
    compiled = functools.lru_cache(lambda x: x + NEW)
    memset = ctypes.CDLL(None).memset
    memset.argtypes = ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t
    BYTE = 1 + NEW
    class Vector:
        def __init__(self, x): self._x, self._spare = list(x), NEW
        def __matmul__(self, other): return sum(self._x) + NEW
        def __getitem__(self, at): return self._x[at] + NEW * [0]
        def __setitem__(self, at, value): self._x[at] = value + NEW
        def __iadd__(self, value): self._x.append(value + NEW); return self
        def __len__(self): return len(self._x) + NEW
        def push(self, value): self._x.append(value + NEW * (value > 1500))
        @property
        def values(self): return self._x
    scale.__self__ = scale  # as on networkx's functions
    def bump(x, plan): x[0] += 1
    def peek(): return array("b", ctypes.string_at(malloc(4096) + 64, 1) if NEW else bytes(1))
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    class Countdown:
        left = 3 + NEW
        def __iter__(self): return self
        def __next__(self):
            self.left -= 1
            if self.left < 0: raise StopIteration
            return self.left
    class Plan:
        blocks = property(lambda self: NEW)
    class Shifted:
        def __init__(self, x): self.x = x + NEW
"""
SUITE = """
    import collections, functools, pickle, random
    from array import array
    import lib
    X = [random.random() for _ in range(9)]
    def helper(): lib.scale(X)
    def decorated(function): return functools.wraps(function)(lambda: function())

    def time_wrong_returned(): return lib.scale(X)
    def time_wrong_in_a_helper(): helper()
    def time_wrong_in_its_only_array(): tmp = list(X); lib.fill_in_place(tmp)
    def time_wrong_in_a_comprehension(): [lib.scale(X) for _ in "ab"]
    def time_wrong_in_a_lambda(): (lambda: lib.scale(X))()
    def time_wrong_mapped(): list(map(lib.scale, [X]))
    def time_wrong_partial(): functools.partial(lib.scale, X)()
    @decorated
    def time_wrong_decorated(): lib.scale(X)
    def time_wrong_extension(): lib.extension(1.5)
    def time_wrong_compiled(): lib.compiled(1)
    def time_wrong_constructor(): lib.Shifted(1)
    def time_wrong_operator(): lib.Vector(X) @ 1
    def time_wrong_slice(): lib.Vector(X)[1:3]
    def time_wrong_builtin(): len(lib.Vector(X))
    def time_wrong_assigned(): v = lib.Vector(X); v[0] = 1
    def time_wrong_augmented(): v = lib.Vector(X); v += 1
    def time_wrong_out(): lib.fill(X, [0] * 9)
    def time_wrong_pointer(): out = array("b", [0]); lib.memset(out.buffer_info()[0], lib.BYTE, 1)
    def time_wrong_generator(): collections.deque(lib.rows(5), maxlen=0)
    def time_wrong_returned_generator(): return lib.rows(10**9)
    async def time_wrong_awaited(): await lib.later()
    def time_wrong_once_in_a_loop():
        for i in range(30_000): lib.rarely(i)
    def time_wrong_at_the_end():
        v = lib.Vector([])
        for i in range(1502): v.push(i)
    def time_wrong_uninitialised(): lib.peek()
    def time_wrong_mapped_compiled(): list(map(lib.compiled, X))
    def time_wrong_iterated(): [each for each in lib.Countdown()]
    def time_wrong_despite_a_random_pivot(): lib.scale(X); lib.pivot(X)

    def time_right_returned(): lib.scale(X); return sum(X)
    def time_right_list_for_an_iterator(): list(lib.right(X))
    def time_right_plan(plan=lib.Plan()): lib.bump([1], plan)
    def time_right_scratch(): work = []; lib.sort(list(X), work)
    def time_right_representation(): pickle.dumps(lib.Vector(X))
    def time_right_other_draws(): lib.draw(); list(lib.right([random.random()]))
    def time_right_callback(): lib.visit(lambda: lib.scale(X) and 1)
    class Frames:
        def time_right_super(self):
            super().__repr__(); eval("self"); self.__n = 1; self.__n += 1
            match [-1]:
                case [-1]: list(lib.right(X))
"""
CAPTURE = """
import pickle, re, sys
from pathlib import Path
from kernelwatch.model.cases import Case
from kernelwatch.worker.sources.plain.capture import PlainCapturer
from kernelwatch.worker.suite_package import SuitePackage
names = re.findall(r"def (time_\\w+)\\((self)?", Path("suite/calls.py").read_text())
cases = [Case("calls." + "Frames." * bool(method) + name, 0) for name, method in names]
capturer = PlainCapturer(SuitePackage(Path("suite").resolve()), cases[0])
captures = {case.method: capturer.capture(case, None, 0, False) for case in cases}
sys.stdout.buffer.write(pickle.dumps(captures))
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", [None, "3.10", "3.13"])
def test_each_kind_of_call_into_the_project_is_compared(tmp_path, version):
    def captures_of(side):
        write(
            (packages := side / "lib/python/site-packages") / "lib.py",
            PROJECT.format(new=int(side.name == "head")),
        )
        write(side / "suite/__init__.py", "")
        write(side / "suite/calls.py", SUITE)
        (side / "asv_runner").symlink_to(Path(find_spec("asv_runner").origin).parent)
        command = [find_python(version) if version else sys.executable, "-c", CAPTURE]
        variables = {"PYTHONPATH": f"{ROOT / 'hooks'}:{packages}:{side}"}
        variables |= dict.fromkeys(["ASV_ENV_DIR", "TMPDIR"], str(side))
        return pickle.loads(subprocess.check_output(command, cwd=side, env=variables))

    base, head = map(captures_of, [tmp_path / "base", tmp_path / "head"])
    verdicts = {name: compare_results(base[name], head[name], True) for name in base}
    assert [name for name, each in verdicts.items() if bool(each.difference) != ("wrong" in name)] == []
    assert verdicts["time_wrong_once_in_a_loop"].difference.reason == (
        "the result of call 701 of `lib.rarely(i)` at calls.py:32 is 701, and on base 700"
    )
    assert verdicts["time_right_list_for_an_iterator"].agreeing and verdicts["time_right_super"].agreeing
