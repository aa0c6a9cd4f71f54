"""A package whose cases each reach their code in another way. No edit of that code may go unseen."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

from kernelwatch.change_impact.analysis import ChangeImpact
from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import Files
from kernelwatch.config.project import find_project
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.worker_options import Options
from support.projects import make_project, write

FUNCTIONS = ("direct", "helper", "unused", "by_name", "in_thread", "in_child", "for_cache", "at_first")
KERNELS = "import functools\n" + "".join(f"def {name}():\n    return 'EDIT {name}'\n" for name in FUNCTIONS)
KERNELS += """
def outer():
    return helper()

@functools.cache
def table():
    return at_first()

class Shape:
    def area(self):
        return 'EDIT area'
    def perimeter(self):
        return 'EDIT perimeter'
"""
PLAIN = """
import ctypes, glob, os, subprocess, sys, threading
from pathlib import Path
import toy

HERE, ROOT = Path(toy.__file__).parent, Path(__file__).parents[1]

def time_nothing(): pass
def time_uname(): subprocess.run("uname", capture_output=True)
def time_direct(): toy.direct()
def time_indirect(): toy.outer()
def time_by_name(): getattr(toy, "by_" + "name")()
def time_method(): toy.Shape().area()
def time_lazy(): import toy.lazy
def time_data(): (HERE / "table.txt").read_bytes()
def time_listing(): glob.glob(str(ROOT / "inputs/*"))
def time_library(): ctypes.CDLL(str(HERE / "native.so"))
def time_from_c(): os.close(ctypes.CDLL(None).open(bytes(HERE / "for_c.txt"), 0))
def time_child(): subprocess.run([sys.executable, "-B", "-c", "import toy; toy.in_child()"], check=True)
def time_thread(): (thread := threading.Thread(target=toy.in_thread)).start(); thread.join()
def track_value(): return len(toy.direct())

class Cached:
    def setup_cache(self): return toy.for_cache(), (HERE / "cached.txt").read_bytes()
    def time_first(self, _): pass
    def time_second(self, _): pass
"""
CLASSES = """
import toy

class Earlier(_Toy):
    def kernel(self, x, y): toy.table(); super().kernel(x, y)

class Later(Earlier):
    pass

class Unrelated(_Toy):
    pass
"""
COMPILED = """
import numba

@numba.njit
def inner(x):
    return x + len('EDIT inner')

@numba.njit
def used(x):
    return renamed(x)

@numba.njit
def idle(x):
    return x + len('EDIT idle')

@numba.stencil
def smooth(x):
    return x[0] + len('EDIT smooth')

renamed = inner
"""
ANY_EDIT = {"child", "thread"}  # whose functions are not seen, so that whole files count


def short(case):
    return case.workload if case.source.describes_cases else case.name.rpartition(".")[2].partition("_")[2]


class Commits:
    def __init__(self, folder, files, classes="", plain=""):
        self.folder, self.base, self.head = folder, folder / "base", folder / "head"
        for name, text in files.items():
            write(self.base / name, text)
        make_project(self.base / "project", classes)
        write(self.base / "project/benchmarks/plain.py", plain)

    def edit(self, *marks, **files):
        shutil.rmtree(self.head, ignore_errors=True)
        shutil.copytree(self.base, self.head)
        for path in (self.head / "site/toy").glob("*.py"):
            for mark in marks:
                path.write_text(path.read_text().replace(f"'EDIT {mark}'", f"'edit {mark}'"))
        for name, text in files.items():
            with (self.head / name).open("ab") as file:
                file.write(text.encode())
        return self

    def gate(self, stack, python=None):
        homes = self.base, self.head
        files = [
            Files(each, each / "project", each / "project/benchmarks", self.folder / "-") for each in homes
        ]
        sides = []
        for home in homes:
            project = replace(find_project(self.base / "project"), suite_dir=home / "project/benchmarks")
            interpreter = Interpreter.existing(python, self.folder) if python else Interpreter.current(None)
            interpreter = interpreter.importing_from(home / "site")
            sides.append(stack.enter_context(Side(project, interpreter, Options())))
            sides[-1].start_catalogue()
        cases, _ = [side.await_catalogue().cases for side in sides]
        for side in sides:
            side.pool.close()
        return Gate(Suites(sides), list(cases.values()), Rules(), Change(self.folder, "ab", files, ()))

    def changed(self, python=None):
        with ExitStack() as stack:
            gate = self.gate(stack, python)
            gate.observe([(1, list(gate.evidence))])
            assert all(each.pairs for each in gate.evidence.values()), gate.comparisons()
            self.notes = gate.notes()
            return {short(case) for case, each in gate.evidence.items() if not each.ran_same_code}


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    texts = dict.fromkeys(["lazy.py", "table.txt", "for_c.txt", "cached.txt"], "")
    texts |= {"__init__.py": "from toy.kernels import *\n__version__ = '1'\n", "kernels.py": KERNELS}
    files = {f"site/toy/{name}": text for name, text in texts.items()} | {"project/inputs/first": ""}
    found = Commits(tmp_path_factory.mktemp("commits"), files, CLASSES, PLAIN)
    library = found.base / "site/toy/native.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", found.base / "site"], check=True)
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("marks", "users"),
    [
        (["direct", "area", "for_cache"], {"direct", "value", "method", "first", "second"}),
        (["helper", "by_name", "at_first"], {"indirect", "by_name", "earlier", "later"}),
        (["unused", "perimeter"], set()),
    ],
)
def test_an_edited_function_changes_the_cases_that_ran_it_and_no_others(commits, marks, users):
    assert commits.edit(*marks).changed() == users | ANY_EDIT


@pytest.mark.slow
def test_a_file_counts_however_it_is_read_and_comments_and_versions_do_not(commits):
    edits = dict.fromkeys(["table.txt", "for_c.txt", "cached.txt", "native.so"], "#")
    edits |= {"lazy.py": "N = 1", "kernels.py": "# Words.", "__init__.py": "__version__ = '2.dev3+gabc'"}
    edits = {f"site/toy/{name}": text for name, text in edits.items()} | {"project/inputs/second": ""}
    found = commits.edit(**edits).changed()
    assert found == {"data", "from_c", "first", "second", "library", "lazy", "listing"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "note"), [("kernels.py", "the two builds differ in"), ("new.bin", "only one side has")]
)
def test_module_level_code_and_a_new_data_file_change_every_case(commits, name, note):
    assert {"nothing", "unrelated"} <= commits.edit(**{f"site/toy/{name}": "N = 1"}).changed()
    assert note in commits.notes[0] and name in commits.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mark", "users"), [("inner", {"used"}), ("idle", set()), ("smooth", {"used", "nothing"})]
)
def test_what_numba_compiles_counts_as_having_run(tmp_path, mark, users):
    plain = "import toy\ndef time_used(): getattr(toy, 'us' + 'ed')(1)\ndef time_nothing(): pass"
    assert Commits(tmp_path, {"site/toy/__init__.py": COMPILED}, plain=plain).edit(mark).changed() == users


@pytest.mark.slow
def test_what_torch_compile_and_jax_read_counts_as_having_run(tmp_path, libraries_python):
    kernels = "".join(f"def {name}(x):\n    return x + len('EDIT {name}')\n" for name in ("a", "b", "c"))
    plain = """
        import toy
        def time_dynamo(made=[]):
            import torch
            made += [] if made else [torch.compile(lambda x: toy.a(x), backend="eager")]
            made[0](torch.ones(1))
        def time_jax(made=[]):
            import jax
            made += [] if made else [jax.jit(toy.b)]
            made[0](1.0)
        def time_eager(): toy.c(1)
    """
    found = Commits(tmp_path, {"site/toy/__init__.py": kernels}, plain=plain).edit("a", "b")
    assert found.changed(str(libraries_python)) == {"dynamo", "jax"}


@pytest.mark.slow
def test_a_trace_that_sees_nothing_hides_neither_a_wrong_result_nor_a_doubled_time(tmp_path, monkeypatch):
    kernels = "import time\nFACTOR, SECONDS = 2, 0.002\n"
    classes = """
        import toy
        class Scaled(_Toy):
            def kernel(self, x, y): y[:] = toy.FACTOR * x
        class Waiting(_Toy):
            def kernel(self, x, y): time.sleep(toy.SECONDS); y[:] = 2 * x
        def time_plain(): time.sleep(toy.SECONDS)
    """
    commits = Commits(tmp_path, {"site/toy/__init__.py": kernels}, classes)
    commits.edit(**{"site/toy/__init__.py": "FACTOR, SECONDS = 3, 0.004"})
    monkeypatch.setattr(ChangeImpact, "ran_same_code", lambda *_: True)
    with ExitStack() as stack:
        found = {each.name.partition("_")[0]: each for each in commits.gate(stack).run()}
    verdicts = {name: (each.verdict, each.identical) for name, each in found.items()}
    assert verdicts == {
        "scaled": ("wrong", False),
        "waiting": ("slower", False),
        "toy.time": ("slower", False),
    }
