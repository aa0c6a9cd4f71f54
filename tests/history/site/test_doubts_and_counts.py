"""What the dashboard says of doubtful times, and of all that it leaves out."""

from dataclasses import replace

import pytest

from kernelwatch.model.measurements import BUSY_NOTE
from kernelwatch.system.git import git
from scripts.site_figures.generated import Generated, Reading
from support.pages import downloaded, lines_of, texts_of
from support.sites import jitter, publish, small_history

pytestmark = [pytest.mark.slow, pytest.mark.long]

SIZES = [str(100 * number) for number in range(1, 11)]
MACHINES = {"base": "none", "busy": "none", "cold": "none", "fewer": "none", "old": "none"}


def reading(position, machine, case):
    if machine == "old" and position > 2:
        return Reading(status="absent")
    version = {"fewer": "1+4threads", "cold": "1+cold"}.get(machine, "1")
    found = Reading(1e-3 * (1 if machine == "base" else 2) * jitter(position), version=version)
    if case.device == "cpu/numba" and position >= 8:
        if case.size == "100" and machine == "base":
            return replace(found, status="wrong", reason="off by one")
        return replace(found, seconds=found.seconds * (1.5 if case.size == "200" else 1.2))
    if (machine, case.size, position) == ("busy", "100", 15):
        return replace(found, seconds=found.seconds * 1.04, notes=(BUSY_NOTE,))
    return found


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")
    Generated(folder, ["kernel"], (["cpu/numpy", "cpu/numba"], ["float32"], SIZES), MACHINES).make(
        "a" * 16, reading
    )
    publish(folder)
    return folder / ".asv/html"


@pytest.fixture
def visitor(visitor, site):
    visitor.root = f"{site.as_uri()}/"
    return visitor


def test_a_machines_speed_has_its_doubts_and_counts_what_it_leaves_out(visitor):
    page = visitor.open("?view=machines&baseline=base&device=cpu/numpy")
    columns = ("Cases", "Speed: doubts", "Left out", "Why left out")
    rows = downloaded(page, "Speed by variant")
    assert {row["Machine"]: [row[column] for column in columns] for row in rows} == {
        "base": ["10", "", "0", ""],
        "busy": ["9", "", "1", "disturbed"],
        "cold": ["0", "", "10", "cold cache"],
        "fewer": ["10", "4 threads against all threads", "0", ""],
        "old": ["10", "old", "0", ""],
    }
    assert texts_of(page.locator(".speeds dd"))[1:] == [
        "no speed · 10 left out (cold cache)",
        "0.5x in 10 cases (4 threads against all threads)",
        "0.503x in 10 cases (old)",
        "0.5x in 9 cases · 1 left out (disturbed)",
    ]


def test_a_file_has_the_doubts_of_each_time_and_ratio_after_its_other_columns(visitor):
    page = visitor.open("?view=machines&baseline=busy&device=cpu/numpy&size=100&without=fewer&without=cold")
    (row,) = downloaded(page, "Times by machine")
    assert list(row.items())[6:] == [
        ("Speed over", "busy"),
        ("busy: doubts", "disturbed"),
        ("old: doubts", "13 commits old"),
        ("old: speed: doubts", "13 commits old, baseline disturbed"),
        ("base: doubts", ""),
        ("base: speed: doubts", "baseline disturbed"),
    ]
    page = visitor.open("?view=variants&machine=busy&size=100")
    page.get_by_text("A column for each variant").click()
    (row,) = downloaded(page, "Times by variant")
    assert list(row)[:3] == ["Workload", "cpu/numpy (seconds)", "cpu/numba (seconds)"]
    assert (row["cpu/numpy: doubts"], row["cpu/numba: doubts"]) == ("disturbed", "cpu/numpy disturbed")
    (row,) = downloaded(page, "Fastest variants")
    assert (row["Fastest"], row["Time: doubts"], row["Lead: doubts"]) == (
        "cpu/numpy",
        "disturbed",
        "no clear win, disturbed",
    )
    assert row["The others"].endswith("slower (cpu/numpy disturbed)")


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("variants", "In doubt"),
        ("roofline", "In doubt"),
        ("history&case=kernel_100_float32_cpu_numpy", "Disturbed"),
    ],
)
def test_every_chart_rings_a_disturbed_time(visitor, query, name):
    visitor.open(f"?machine=busy&view={query}")
    assert [len(trace["x"]) for trace in visitor.traces() if trace.get("name") == name] == [1]


@pytest.mark.parametrize("query", ["device=cpu/numpy", "machine=old", "kind=creep", "size=nonesuch"])
def test_a_filter_never_gives_an_all_clear(visitor, query):
    page = visitor.open(f"?{query}")
    assert page.locator("h1").inner_text() == "0 of 1 open regression"
    page.get_by_role("link", name="Show the 1 that the filters hide").click()
    assert visitor.settled().locator("h1").inner_text() == "1 open regression"


def test_a_cause_has_a_row_for_each_case_and_says_how_they_differ(visitor):
    page = visitor.open()
    assert "10 cases on 4 machines (wrong answer: 1, 20% to 50% slower: 10)" in lines_of(page)[0]
    page.locator(".cause .change").click()
    page.get_by_text("2 more cases").wait_for()
    assert page.locator(".harm").count() == 8
    assert page.locator(".harm").first.locator(".note").count() == 4


def test_a_wrong_case_is_called_wrong_wherever_it_is_left_out(visitor):
    text = visitor.open("?view=roofline&machine=base&device=cpu/numba&size=100").inner_text("main")
    assert "1 case left out (wrong answer)" in text and "No matching" not in text
    text = " ".join(visitor.open("?view=variants&machine=base").inner_text("main").split())
    assert "cpu/numba wrong answer" in text and "Not drawn (wrong answer: 1)" in text


def test_an_all_clear_names_its_age_and_the_regressions_of_another_branch(visitor, tmp_path):
    readings = [Reading(), Reading(status="absent"), Reading(status="wrong")]
    generated, commits = small_history(tmp_path, 3, lambda position, *_: readings[position])
    git(tmp_path, "branch", "release", commits[1])
    generated.configure(branches=["release", "main"])
    publish(tmp_path)
    visitor.root = f"{tmp_path.as_uri()}/.asv/html/"
    assert texts_of(visitor.open().locator("h1, .note")) == [
        "No open regressions",
        "Watching 1 case on 1 machine. The newest result is 1 commit old. main has 1 open regression.",
    ]
