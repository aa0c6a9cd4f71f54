"""Which edits an explanation blames, and in which order."""

import pytest

from kernelwatch.explain.parts import parts_of
from kernelwatch.model.profiles import CompiledOperation, CompiledPrograms
from kernelwatch.model.traces import Code
from support.pull_requests import PullRequest

CODE = '''
import functools
BLOCK = 8
MESSAGE = "unused"

def absent():
    return "absent"

def outer(n=1):
    """Calls the others."""
    check(n)
    for _ in range(1):
        inner()

def check(n):
    return n != 0

def inner():
    return sum(range(BLOCK))

def build():
    return "table"

@functools.cache
def table():
    return sorted(range(9))

def look_up():
    return table()[0]

def rarely(n):
    return absent() if n else None
'''
INIT = "from lib.aside import *\nfrom lib.code import *\n"
IN_INNER, IN_CHECK = "outer: inner() > inner: range(BLOCK))", "outer: check(n) > check: != 0"


@pytest.fixture
def change(tmp_path):
    files = {"lib/__init__.py": INIT, "lib/code.py": CODE, "lib/aside.py": "def unused():\n    return 1\n"}
    return PullRequest(tmp_path, files)


def edited(change, *pairs):
    return [change.commit(f"Edit {at}", {"lib/code.py": pair}) for at, pair in enumerate(pairs)]


def test_neither_an_edit_that_did_not_run_nor_its_commit_is_named(change):
    change.commit("Innocent", {"lib/aside.py": ("1", "2"), "lib/code.py": ('"absent"', '"gone"')})
    edited(
        change,
        ("Calls the", "Runs the"),
        ('"unused"', '"idle"'),
        ("import functools", "import functools, os"),
    )
    edited(change, ("check(n):", "check(n: int) -> bool:"))
    guilty = change.commit("Guilty", {"lib/code.py": ("range(1)", "range(3)")})
    assert change.build().explain("lib.outer(); lib.rarely(0)") == [
        f"It runs `outer` in `lib/code.py`, which changed in {guilty} (`Guilty`): "
        "`for _ in range(1):` became `for _ in range(3):`."
    ]
    assert not change.explanation.needs_bisection


@pytest.mark.parametrize(("hot", "name", "commit"), [(IN_INNER, "inner", 1), (IN_CHECK, "check", 0)])
def test_edits_are_ordered_by_their_share_and_the_commit_is_named(change, hot, name, commit):
    commits = edited(change, ("n != 0", "1 * n != 0"), ("sum(", "max("), ("n=1", "n=2"))
    even = {IN_INNER: 100, IN_CHECK: 100}
    first, edit, blame, *_, others = change.build().explain("lib.outer()", samples=[even, even | {hot: 500}])
    assert first.startswith(
        f"The time in `{name}`, which the change edits, went from 500 us to 2.50 ms a call"
    )
    assert edit.startswith(f"It runs `{name}` in")
    assert blame.startswith(f"Of the 3 commits that edit what it runs, only {commits[commit]} ")
    assert "`outer`" in others and change.explanation.needs_bisection


def test_a_function_that_is_only_called_more_often_is_its_callers_doing(change):
    edited(change, ("sum(", "max("), ("range(1)", "range(3)"))
    findings = change.build().explain("lib.outer()", samples=[{IN_INNER: 200}] * 2)
    assert findings[0].startswith("The time in `outer`, which the change edits,")
    assert change.explanation.cause.label == "lib/code.py::outer"


def test_a_lost_cache_is_not_its_callers_doing(change):
    edited(change, ("@functools.cache\n", ""), ("table()[0]", "table()[-1]"))
    samples = [{"look_up: table()[0]": 200}, {"look_up: table()[-1] > table: range(9))": 200}]
    first, edit, *_ = change.build().explain("lib.look_up()", samples=samples, ratio=20)
    assert first.startswith("The time in `table`") and edit.endswith("`@functools.cache` was removed.")


def test_a_changed_constant_counts_for_the_function_that_uses_it(change):
    edited(change, ("BLOCK = 8", "BLOCK = 80"), ("n != 0", "1 * n != 0"))
    samples = [{IN_INNER: 100, IN_CHECK: 100}, {IN_INNER: 500, IN_CHECK: 100}]
    first, edit, *_ = change.build().explain("lib.outer()", samples=samples)
    assert first.startswith("The time in `inner` went") and first.endswith("under the edit to `BLOCK`.")
    assert edit.endswith("`BLOCK = 8` became `BLOCK = 80`.")


def test_an_edit_that_only_the_setup_ran_is_said_to_be_that(change):
    edited(change, ('"table"', '"other"'))
    findings = change.build().explain("lib.outer()", "import lib; lib.build()", [{IN_INNER: 200}] * 2)
    assert findings[0].endswith("; the change edits `build`.")
    assert findings[1].startswith("Outside the timed call, it runs `build`")


def test_where_a_trace_is_partial_an_edit_must_still_be_named_by_what_ran(change):
    change.commit("Both", {"lib/aside.py": ("1", "2"), "lib/code.py": ('"absent"', '"gone"')})
    (finding,) = change.build().explain(
        "lib.rarely(0)", adjust=lambda _, trace: setattr(trace, "is_partial", True)
    )
    assert finding.startswith("It may run `absent` in")


def test_a_function_that_a_compiler_read_counts_as_having_run(change):
    change.commit("Both", {"lib/aside.py": ("1", "2"), "lib/code.py": ('"absent"', '"gone"')})

    def compile_it(side, trace):
        frame = change.frame(side, "rarely: def rarely(n):")
        trace.compiled.add(Code(frame.file, frame.line, "rarely"))

    (finding,) = change.build().explain("lib.rarely(0)", adjust=compile_it)
    assert finding.startswith("It runs `absent` in")


def test_the_function_that_a_compiled_program_names_outranks_the_one_that_waits_for_it(change):
    edited(change, ('"table"', '"other"'), ("n != 0", "1 * n != 0"))
    change.build()
    frames = [change.frame(side, "build: def build():") for side in (0, 1)]
    programs = [
        CompiledPrograms(operations=[CompiledOperation(name, "f32[9]", 1, work, (frame,))], sources={frame})
        for name, work, frame in zip(("gather", "dot"), (1e3, 1e6), frames, strict=True)
    ]
    first, edit, *_ = change.explain(
        "lib.outer()", "import lib; lib.build()", [{IN_CHECK: 200}] * 2, programs=programs
    )
    assert "`dot` of `f32[9]` appeared in `build`" in first and edit.startswith("It runs `build`")


def test_where_no_edit_ran_none_is_blamed(change):
    change.commit("Aside", {"lib/aside.py": ("1", "2")})
    assert change.build().explain("lib.outer()") == [
        "It was not seen to run any of the edits, which are in `lib/aside.py`."
    ]
    assert change.explanation.cause is None


@pytest.mark.parametrize("init", [INIT, "from lib.code import *\n"])
def test_a_deleted_file_was_deleted(change, init):
    commit = change.commit("Tidy", {"lib/aside.py": None, "lib/__init__.py": init + "\n"})
    assert f"Base loads `lib/aside.py`, which was deleted in {commit} (`Tidy`)." in change.build().explain(
        "0"
    )


def test_a_function_that_only_moved_is_no_edit(change):
    moved = "def check(n):\n    return n != 0\n"
    change.commit("Move", {"lib/code.py": (moved, "from lib.aside import check\n"), "lib/aside.py": moved})
    edited(change, ("sum(", "max("))
    (finding,) = change.build().explain("lib.outer()")
    assert finding.startswith("It runs `inner`")


def test_only_the_data_that_the_case_read_is_named(tmp_path):
    change = PullRequest(tmp_path, {"lib/a/n.txt": "1\n", "lib/b/n.txt": "1\n", "docs/n.txt": "1\n"})
    change.commit("Grow", {"lib/a/n.txt": "2\n", "lib/b/n.txt": "3\n", "docs/n.txt": "3\n"})
    (finding,) = change.build().explain("0", opened=["installed/site-packages/lib/b/n.txt"])
    assert finding.startswith("It reads `lib/b/n.txt`, which changed") and finding.endswith("`1` became `3`.")


def test_a_dependency_that_only_head_has_its_own_copy_of_is_not_the_projects_code(change):
    edited(change, ('"absent"', '"gone"'))
    change.build().change.dependencies = {"dep"}
    path = change.add_file(1, "dep.py", "def op():\n    return 'dependency'\n")
    samples = [{"outer: inner()": 200}, {"outer: inner() > op: 'dependency'": 200}]
    findings = change.explain("lib.outer()", samples=samples, ratio=15)
    assert not change.change.is_own(path)
    assert findings[0].startswith("The time in `outer` went from 1.00 ms to 15.0 ms a call")


def test_of_a_librarys_edited_functions_the_sampled_one_is_blamed(tmp_path):
    source = "static int {0}(int n) {{\n  return n;\n}}\n\nint {1}(int n)\n{{\n  return {0}(n);\n}}\n"
    files = {"src/a.c": source.format("spare", "idle"), "src/b.c": source.format("step", "run")}
    change = PullRequest(tmp_path, files)
    change.commit("Both", dict.fromkeys(files, ("return n;", "return -n; // negative")))
    change.build()

    def load(side, trace):
        trace.loaded.add(change.add_file(side, "lib/native.so", str(side)))

    first, edit = change.explain(
        "0", samples=[{"run": 50, "other": 150}, {"run": 150, "other": 50}], adjust=load
    )
    assert first.startswith("The time in `run`") and first.endswith("under the edit to `step`.")
    assert edit.startswith("It loads `src/b.c`, in which `step` changed")


def test_a_file_saved_on_windows_has_the_same_edits(change):
    text = "\ufeff" + CODE.replace("sum(", "max(").replace("\n", "\r\n")
    change.commit("Saved", {"lib/code.py": text})
    (finding,) = change.build().explain("lib.outer()")
    assert finding.endswith("`return sum(range(BLOCK))` became `return max(range(BLOCK))`.")


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.cu", "#define TILE 4\n__global__ void __launch_bounds__(64) add(int n) {\n}\n", ["TILE", "add"]),
        ("a.cpp", "template <class T>\nvoid Grid::step(T a,\n    T b) {\n  if (a) {\n  }\n}\n", ["step"]),
        ("a.pyx", "@cython.boundscheck(False)\ncdef inline double dot(double[:] a):\n    pass\n", ["dot"]),
        ("a.py", "class A:\n    size = 1\n    if True:\n        def f(self): pass\n", ["A", "A.size", "A.f"]),
    ],
)
def test_a_source_is_split_into_its_definitions(path, text, names):
    assert list(filter(None, parts_of(path, text))) == names


def test_a_function_keeps_its_whole_name_after_a_macro_or_at_the_start_of_a_line():
    text = "KERNEL(ACROSS * ROWS) advect(int n) {\n}\nstatic int\nhelper(int n)\n{\n}\n"
    assert list(filter(None, parts_of("a.cl", text))) == ["advect", "helper"]


def test_a_function_that_head_no_longer_calls_is_run_by_base(change):
    edited(change, ("    check(n)\n", ""), ("n != 0", "n > 0"))
    first, _, second = change.build().explain("lib.outer()")
    assert first.startswith("It runs `outer`") and second.startswith("Base runs `check`")


def test_a_function_that_head_may_run_untraced_is_not_said_to_be_bases(change):
    edited(change, ("    check(n)\n", "    id(check)\n"), ("n != 0", "n > 0"))
    findings = change.build().explain(
        "lib.outer()", adjust=lambda side, trace: setattr(trace, "is_partial", bool(side))
    )
    assert any(each.startswith("It runs `check`") for each in findings)


def test_a_file_that_head_no_longer_imports_is_loaded_by_base(tmp_path):
    change = PullRequest(tmp_path, {"lib/__init__.py": "import lib.old\n", "lib/old.py": "abs(1)\n"})
    change.commit("Drop", {"lib/__init__.py": "", "lib/old.py": "abs(2)\n"})
    (finding,) = (each for each in change.build().explain("0") if "`lib/old.py`" in each)
    assert finding.startswith("Base loads `lib/old.py`, whose code outside any function changed")


def test_a_line_that_only_changed_its_place_is_not_said_to_become_itself(change):
    loop = "    for _ in range(1):\n        inner()\n"
    edited(change, (f"    check(n)\n{loop}", f"{loop}    check(n)\n"))
    (finding,) = change.build().explain("lib.outer()")
    assert finding.endswith(": the order of its lines differs.")
