"""The benchmark of wrong kernels, without its runs of the gate."""

from collections import Counter

from scripts.wrong_kernels.__main__ import summary
from scripts.wrong_kernels.changes import HALVES, LABELS, load, side_of
from scripts.wrong_kernels.project import project_files


def test_a_diff_gives_each_side_its_own_lines():
    diff = " def run(x):\n-    return -x\n+    return +x\n\n"
    assert side_of(diff, "base") == "def run(x):\n    return -x\n\n"
    assert side_of(diff, "head") == "def run(x):\n    return +x\n\n"


def test_the_halves_have_the_same_libraries_and_each_wrong_kernel_has_a_witness():
    for label in LABELS:
        first, second = (Counter(each.library for each in load([half], [label])) for half in HALVES)
        assert (first, first.total()) == (second, 20)
    assert all(each.wrong_on and (each.witness or each.witness_size) for each in load(labels=["wrong"]))


def test_each_change_edits_files_of_its_own_and_no_timing_class():
    changes = load()
    base, head = project_files(changes, "base"), project_files(changes, "head")
    edited = {name.partition(".")[0] for name in base if base[name] != head[name]}
    assert edited == {f"corpus/{each.name}" for each in changes}
    assert len(edited) == 80
    for name, text in [*base.items(), *head.items()]:
        if name.endswith(".py"):
            compile(text, name, "exec")


def test_the_totals_count_neither_a_time_nor_a_case_that_was_not_judged():
    def case(change, verdict, **more):
        names = {"name": change.name, "benchmark": f"{change.name}.Kernel.time_forward"}
        return names | {"verdict": verdict, "reason": "", "identical": False, "base_fails_too": False} | more

    wrong, right = (load(["development"], [label])[:5] for label in LABELS)
    reported = [
        case(wrong[0], "unchanged"),
        case(wrong[0], "wrong", probe={"kind": "sizes", "text": "wrong at 17"}),
        case(wrong[1], "slower"),
        case(wrong[2], "less-accurate"),
        case(wrong[3], "failed"),
        case(wrong[4], "failed", base_fails_too=True),
        case(right[0], "slower"),
        case(right[1], "wrong"),
        case(right[2], "skipped"),
        case(right[3], "unchanged", identical=True),
    ]
    lines = list(summary(wrong + right, reported))
    assert lines[2].endswith("wrong: wrong at 17")
    assert lines[-2:] == [
        "development: 3 of 5 wrong kernels caught, 1 not judged",
        "development: 1 of 5 right rewrites failed, 3 not judged",
    ]
