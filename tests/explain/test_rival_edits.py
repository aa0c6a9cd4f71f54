"""A guilty edit beside a harmless one that the same samples, names or files could blame instead."""

import pytest

from support.pull_requests import PullRequest

INIT = "lib/__init__.py"
KERNEL = "def kernel():\n    y = {}\n    return y\n"
HARMLESS = {INIT: ("return y", "return +y")}


@pytest.mark.parametrize(
    ("before", "call", "guilty", "stacks", "cause"),
    [
        ("N = 10\n", "sum(range(N))", ("10", "1000"), ["kernel: (N))"] * 2, "N"),
        ("C = {}\nC['n'] = 10\n", "sum(range(C['n']))", ("10", "1000"), ["kernel: ']))"] * 2, "C"),
        (
            "def steps(n=10):\n    yield from range(n)\n",
            "sum(steps())",
            ("10", "1000"),
            ["kernel: steps()) > steps: range(n)"] * 2,
            "steps",
        ),
        (
            "class B:\n    def f(self):\n        return 1\nclass A(B):\n    pass\n",
            "A().f()",
            ("pass", "def f(self):\n        return 2"),
            ["kernel: .f() > f: return 1", "kernel: .f() > f: return 2"],
            "A.f",
        ),
    ],
)
def test_a_harmless_edit_to_the_caller_is_not_blamed(tmp_path, before, call, guilty, stacks, cause):
    change = PullRequest(tmp_path, {INIT: before + KERNEL.format(call)})
    change.commit("Guilty", {INIT: guilty})
    harmless = change.commit("Harmless", HARMLESS)
    findings = change.build().explain("lib.kernel()", samples=[{each: 500} for each in stacks])
    assert change.explanation.cause.name == cause and "`Guilty`" in findings[1]
    assert not any(f"only {harmless}" in each or each.startswith("Calls of") for each in findings)


def test_a_helper_that_was_extracted_and_then_slowed_has_both_commits_named(tmp_path):
    change = PullRequest(tmp_path, {INIT: KERNEL.format("sum(range(9))")})
    change.commit("Extract", {INIT: "def total():\n    return sum(range(9))\n" + KERNEL.format("total()")})
    change.commit("Guilty", {INIT: ("9", "99")})
    samples = [{"kernel: (9))": 500}, {"kernel: = total() > total: (99))": 500}]
    first, _, _, commits, *_ = change.build().explain("lib.kernel()", samples=samples)
    assert "from 1.00 ms to 3.00 ms" in first and first.endswith("the edit to `kernel` or `total`.")
    assert commits.startswith("In all, 2 commits") and "`Guilty`" in commits


def test_work_in_a_thread_is_blamed_where_its_caller_waits_for_it(tmp_path):
    change = PullRequest(tmp_path, {INIT: "def work():\n    return 1\n" + KERNEL.format("id(work)")})
    change.commit("Guilty", {INIT: ("return 1", "return 2")})
    change.commit("Harmless", HARMLESS)
    change.build().explain(
        "lib.kernel()",
        samples=[{"kernel: id(work)": 500}] * 2,
        adjust=lambda _, trace: setattr(trace, "is_partial", True),
    )
    assert change.explanation.cause.name == "work" and change.explanation.needs_bisection


@pytest.mark.parametrize(
    ("unused", "call"),
    [
        ("N = 10\n", "lib.N"),
        ("class Plot:\n    real = 10\n", "lib.N.real"),
        ("class A:\n    @property\n    def v(self): return 1\n    @v.setter\n    def v(self, x): x + 10\n",
         "b.A().v"),
        ("import functools\n@functools.singledispatch\ndef f(x): pass\n@f.register(int)\ndef _(x): 1\n"
         "@f.register(str)\ndef _(x): x * 10\n", "b.f(1)"),
    ],
)  # fmt: skip
def test_an_edit_is_not_blamed_for_sharing_a_name(tmp_path, unused, call):
    files = {INIT: "from . import b\nN = 4\n" + KERNEL.format(call.removeprefix("lib.")), "lib/b.py": unused}
    change = PullRequest(tmp_path, files)
    change.commit("Unused", {"lib/b.py": ("10", "20")})
    (finding,) = change.build().explain("lib.kernel()")
    assert finding.startswith("It was not seen to run any")


@pytest.mark.parametrize(
    ("importing", "value"),
    [("from .b import N", "N"), ("from .b import *", "N"), ("from . import b as c", "c.N"),
     ("import lib.b", "lib.b.N")],
)  # fmt: skip
def test_a_value_is_followed_through_its_import(tmp_path, importing, value):
    change = PullRequest(tmp_path, {INIT: f"{importing}\n{KERNEL.format(value)}", "lib/b.py": "N = 10\n"})
    change.commit("Grow", {"lib/b.py": ("10", "20")})
    assert change.build().explain("lib.kernel()")[0].startswith("It uses `N` in `lib/b.py`")


@pytest.mark.parametrize(
    ("init", "value", "is_used"),
    [("", "lib.a.N", False), ("", "lib.b.N", True), ("from .b import N", "lib.N", True),
     ("from .b import *", "lib.N", True)],
)  # fmt: skip
def test_a_value_is_followed_through_its_package(tmp_path, init, value, is_used):
    files = {"lib/a.py": "N = 1\n", "lib/b.py": "N = 10\n", "lib/c.py": f"import lib\n{KERNEL.format(value)}"}
    change = PullRequest(tmp_path, files | {INIT: f"from . import a, b, c\n{init}"})
    change.commit("Grow", {"lib/b.py": ("10", "20")})
    assert change.build().explain("lib.c.kernel()")[0].startswith("It uses `N` in `lib/b.py`") == is_used


def test_a_renamed_file_keeps_its_constants_and_its_times(tmp_path):
    code = "N = 10\nM = 1\n" + KERNEL.format("N * M")
    change = PullRequest(tmp_path, {INIT: "from .old import kernel\n", "lib/old.py": code})
    change.commit("Rename", {INIT: ("old", "new"), "lib/old.py": None, "lib/new.py": code})
    guilty = change.commit("Guilty", {"lib/new.py": ("10", "20")})
    first, edit = change.build().explain("lib.kernel()", samples=[{"kernel: N * M": 500}] * 2)
    assert "from 1.00 ms to 3.00 ms" in first
    assert edit.endswith(f"changed in {guilty} (`Guilty`): `N = 10` became `N = 20`.")


def test_a_branch_that_is_behind_is_not_credited_with_what_it_lacks(tmp_path):
    change = PullRequest(tmp_path, {INIT: "def cold():\n    return 1\n" + KERNEL.format("99")})
    change.git("switch", "--create", "topic")
    change.commit("Cold", {INIT: ("return 1", "return 2")})
    change.git("switch", "main")
    change.base = change.commit("Speed up", {INIT: ("99", "9")})
    change.git("switch", "topic")
    (finding,) = change.build().explain("lib.kernel()")
    assert f"differs because head lacks {change.base} (`Speed up`)" in finding


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [
        ({"verdict": "failed", "output": "line 4, in kernel\nline 2, in inner"}, "inner"),
        ({"verdict": "wrong", "reason": "the result of `lib.kernel()` differs"}, "kernel"),
        ({"verdict": "wrong", "reason": "y is wrong"}, None),
    ],
)
def test_a_failures_own_message_decides_and_a_tie_is_no_cause(tmp_path, verdict, cause):
    change = PullRequest(tmp_path, {INIT: "def inner():\n    return 1\n" + KERNEL.format("inner()")})
    change.commit("Both", {INIT: "def inner():\n    return 2\n" + KERNEL.format("+inner()")})
    change.build().explain("lib.kernel()", **verdict)
    assert (change.explanation.cause and change.explanation.cause.name) == cause


def test_without_time_to_read_the_code_the_files_are_still_named(tmp_path):
    change = PullRequest(tmp_path, {INIT: KERNEL.format("1"), "lib/unloaded.py": "1\n"})
    change.commit("Both", HARMLESS | {"lib/unloaded.py": "2\n"})
    assert change.build().explain("lib.kernel()", deadline=0) == [f"Of the edited files, it loads `{INIT}`."]
    assert change.explanation.has_more_to_show and "lack of time" in change.explanation.unexamined


def test_the_traces_serve_when_too_many_files_were_opened_to_follow(tmp_path):
    change = PullRequest(tmp_path, {INIT: KERNEL.format("1")})
    change.commit("Both", HARMLESS | {"README.txt": "new"})
    (finding,) = change.build().explain("lib.kernel()", opened=["?"])
    assert finding.startswith("It runs `kernel`")


STAGES = """
def first():
    return sum(range(50))
def second():
    return max(0, 0)
def third():
    return min(range(10))
def kernel():
    first()
    second()
    third()
"""


def test_work_that_only_moved_between_functions_is_not_blamed(tmp_path):
    change = PullRequest(tmp_path, {INIT: STAGES})
    moved = STAGES.replace("sum(range(50))", "abs(0)").replace("max(0, 0)", "sum(range(50))")
    change.commit("Move", {INIT: moved})
    change.commit("Guilty", {INIT: ("range(10)", "range(20)")})
    base = {"kernel:  first() > first: (50))": 5000, "kernel:  third() > third: (10))": 1000}
    head = {"kernel:  second() > second: (50))": 5000, "kernel:  third() > third: (20))": 1900}
    head["kernel:  first() > first: abs(0)"] = 100
    findings = change.build().explain("lib.kernel()", samples=[base, head], ratio=7 / 6)
    assert change.explanation.cause.name == "third"
    assert findings[0].startswith("The time in `third`") and "90% of the change" in findings[0]
    assert not any(each.startswith("The time in `second`") for each in findings)


def test_a_speed_up_elsewhere_does_not_clear_the_largest_slowdown(tmp_path):
    change = PullRequest(tmp_path, {INIT: STAGES})
    change.commit("Quicker", {INIT: ("range(50)", "range(5)")})
    change.commit("Guilty", {INIT: ("max(0, 0)", "max(range(60))")})
    change.commit("Slight", {INIT: ("range(10)", "range(20)")})
    base = {"kernel:  first() > first: (50))": 5000, "kernel:  third() > third: (10))": 1000}
    head = {"kernel:  second() > second: (60))": 5500, "kernel:  third() > third: (20))": 2000}
    head["kernel:  first() > first: (5))"] = 500
    findings = change.build().explain("lib.kernel()", samples=[base, head], ratio=8 / 6)
    assert change.explanation.cause.name == "second"
    assert findings[0].startswith("The time in `second`") and "more than the whole change" in findings[0]
    assert not any("only" in each for each in findings)
