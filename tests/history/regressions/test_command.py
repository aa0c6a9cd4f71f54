import json
import re
import shlex

import pytest

from scripts.site_figures.generated import Generated, Reading
from support.projects import finish, start
from support.sites import ONE_CASE, jitter, small_history

PARAMS = (["cpu/numba"], ["float32", "float64"], ["100", "1000"])
SUBJECTS = [f"Change {number}" for number in range(20)]
SUBJECTS[7] = "Unroll `x` <b>@someone\x1b[31m"
SUBJECTS[13] = "Be careful\n\nKernelwatch-Accept: ^careful_"
HARMED_AT = {"unrolled": 7, "careful": 13, "rare": 16}


def regressions(folder, *arguments, expect):
    done = finish(start(folder, "kernelwatch", "regressions", *arguments))
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    def reading(position, machine, case):
        is_measured = position % 3 == 0 if machine == "sparse" else case.workload != "rare"
        seconds = (
            1e-3
            * jitter(position)
            * (1.3 if position >= HARMED_AT[case.workload] - 3 * (case.workload == "rare") else 1)
        )
        return Reading(seconds, status="ok" if is_measured else "absent")

    folder = tmp_path_factory.mktemp("causes")
    commits = Generated(folder, list(HARMED_AT), PARAMS, {"fine": "sm_90", "sparse": "none"}).make(
        SUBJECTS, reading
    )
    text = regressions(folder, "--save-json", "causes.json", "--save-markdown", "causes.md", expect=1)
    return commits, text, json.loads((folder / "causes.json").read_text()), (folder / "causes.md").read_text()


def test_one_entry_stands_for_a_commits_harm_and_the_finest_machine_names_the_commit(listed):
    commits, _, (_, unrolled), _ = listed
    assert (unrolled["kind"], unrolled["commits"]) == ("slower", [commits[7]])
    assert (len(unrolled["cases"]), unrolled["machines"]) == (4, ["fine", "sparse"])
    assert shlex.split(unrolled["command"])[:4] == [
        "kernelwatch",
        "explain",
        commits[6][:10],
        commits[7][:10],
    ]


def test_another_kernels_acceptance_neither_closes_nor_narrows_a_cause(listed):
    commits, text, (rare, _), _ = listed
    assert rare["commits"] == commits[13:16]
    *command, pattern = shlex.split(rare["command"])
    assert command == ["asv", "find", f"{commits[12][:10]}..{commits[15][:10]}", "--bench"]
    assert sum(bool(re.search(pattern, name)) for name in rare["cases"]) == 1
    assert "careful_" not in text and text.rstrip().endswith("2 open regressions, in 8 of 12 cases.")


def test_a_subject_stays_text(listed):
    _, text, _, markdown = listed
    assert "\x1b" not in text + markdown
    assert re.search(r"`` ?\w{8} Unroll `x` <b>@someone.*``", markdown)


def test_a_clean_history_passes_and_an_empty_one_is_refused(tmp_path):
    generated, _ = small_history(tmp_path)
    assert "No open regressions in 1 case." in regressions(tmp_path, "--save-json", "causes.json", expect=0)
    assert json.loads((tmp_path / "causes.json").read_text()) == []
    for path in generated.results.glob("box/*-*"):
        path.unlink()
    assert "asv run" in regressions(tmp_path, expect=2)


def test_runners_of_one_kind_and_different_speeds_give_one_series(tmp_path):
    def reading(position, machine, case):
        ratio = 1.1 if position >= 8 else 1.0
        is_own = machine == f"runner{position % 3}"
        return Reading(1e-3 * ratio * (1 + position % 3), ratio=ratio) if is_own else Reading(status="absent")

    runners = {f"runner{number}": "none" for number in range(3)}
    commits = Generated(tmp_path, ["kernel"], PARAMS, runners).make(SUBJECTS[:10], reading)
    regressions(tmp_path, "--save-json", "causes.json", expect=1)
    (cause,) = json.loads((tmp_path / "causes.json").read_text())
    assert (cause["commits"], cause["ratio"]) == ([commits[8]], pytest.approx(1.1))


def test_what_closes_a_regression_and_what_does_not(tmp_path):
    def reading(position, machine, case):
        ratio = 1.3 if position >= 5 else 1.0
        if case.workload == "mended":  # after the pairing has ended
            return Reading(1e-3 * ratio, ratio=ratio) if position < 10 else Reading()
        if case.workload == "broken":
            return Reading(status="ok" if position < 12 else "failed" if position < 13 else "wrong")
        ratio *= 1.3 if case.workload == "twice" and position >= 8 else 1
        return Reading(1e-3 * ratio, ratio=ratio)

    subjects = ["Change"] * 16
    subjects[6] = "Afterwards\n\nKernelwatch-Accept: ^late_"
    subjects[8] = "With the change\n\nKernelwatch-Accept: ^twice_|^older_"
    workloads = ["broken", "late", "mended", "older", "twice"]
    commits = Generated(tmp_path, workloads, ONE_CASE, {"box": "none"}).make(subjects, reading)
    regressions(tmp_path, "--save-json", "causes.json", expect=1)
    found = [
        (
            each["kind"],
            [*map(commits.index, each["commits"])],
            sorted(name.partition("_")[0] for name in each["cases"]),
        )
        for each in json.loads((tmp_path / "causes.json").read_text())
    ]
    assert found == [("wrong", [12, 13], ["broken"]), ("slower", [5], ["older", "twice"])]
