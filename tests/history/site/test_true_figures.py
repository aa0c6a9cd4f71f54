"""Values that are not times, and causes whose figures differ or are in doubt."""

import json
from dataclasses import replace

import pytest

from kernelwatch.history.storage.result_file import SUITE_FILE, ResultFile
from kernelwatch.model.measurements import BUSY_NOTE
from kernelwatch.system.files import write_json
from scripts.site_figures.generated import Generated, Reading
from support.pages import cells_of, downloaded, lines_of
from support.projects import kernelwatch
from support.sites import data_of, feed_of, publish, regressions_of

pytestmark = pytest.mark.slow

COMMITS = 14
# Each plain benchmark's unit, and its values.
TRACKED = {
    "slight": ("dB", [-100] * 2 + [-99.9] * 12),
    "gradual": ("dB", [-100] * 3 + [-97] * 4 + [-94] * 7),
    "negative": ("dB", [-100] * 5 + [-20] * 9),
    "count": ("instructions", [1_004_567] * 5 + [1_064_999] * 9),
    "leaks": ("leaks", [0] * 13 + [500]),
    "jump": ("dB", [-100] * 13 + [-2]),
    "wobble": ("dB", [-100] * 13 + [-99]),
    "idle": ("seconds", [0] * 14),
    "score": ("share", [0.99999912] * 14),
}


def reading(position, machine, case):
    if case.device == "cpu/old":
        return Reading(9e-3) if position < 2 else Reading(status="absent")
    if case.device == "cpu/slow":
        return Reading(2e-2, driver="2.0" if position >= 11 else "1.0")  # the last case names the driver
    if case.workload == "updated":
        paired = Reading(ratio=1.0)
        return replace(paired, seconds=2e-3, notes=(BUSY_NOTE,)) if position >= 11 else paired
    start, changed = {
        "broken": (9, Reading(status="wrong")),
        "slowed": (9, Reading(1.2e-3)),
        "busy": (12, Reading(3e-3, notes=(BUSY_NOTE,))),
    }[case.workload]
    return changed if position >= start else Reading()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    params = (["cpu/numpy", "cpu/old", "cpu/slow"], ["float32"], ["100"])
    workloads = ["broken", "slowed", "busy", "updated"]
    generated = Generated(tmp_path_factory.mktemp("figures"), workloads, params, {"box": "none"})
    commits = generated.make([f"Change {number}" for number in range(COMMITS)], reading)
    suite = json.loads((generated.results / SUITE_FILE).read_text())
    for name, (unit, _) in TRACKED.items():
        suite[name] = {"name": name, "type": "track", "unit": unit, "params": [], "param_names": []}
    write_json(generated.results / SUITE_FILE, suite)
    for position, commit in enumerate(commits):
        result = ResultFile.read(*generated.results.glob(f"box/{commit[:8]}-*.json"))
        for name, (_, values) in TRACKED.items():
            result.rows[name] = {"result": [values[position]], "params": []}
        result.save(generated.results)
    publish(generated.folder)
    return generated.folder


@pytest.fixture
def site(folder):
    return folder / ".asv/html"


def entry_about(site, start):
    (entry,) = (each for each in feed_of(site) if each["title"].startswith(start))
    return entry


def test_the_threshold_holds_for_negative_values(site):
    assert regressions_of(site).keys() & TRACKED.keys() == {"gradual", "negative", "count"}


def test_a_jump_from_zero_or_below_is_undecided(site):
    (doubt,) = data_of(site)["doubts"]
    assert sorted(doubt["cases"]) == ["jump (-100 to -2)", "leaks (0 to 500)"]


def test_a_title_names_only_the_kernels_of_which_it_is_true(folder, site):
    assert (
        "also:     slowed, cpu/numpy: 20% slower\n"
        in entry_about(site, "broken, cpu/numpy: wrong")["content"]
    )
    assert "also:     negative: larger\n" in entry_about(site, "count: 6% larger")["content"]
    kernelwatch(folder, "regressions", "--save-markdown", "causes.md")
    assert "- Also: `slowed, cpu/numpy: 20% slower`" in (folder / "causes.md").read_text()


def test_a_slowdown_that_rests_on_disturbed_times_says_so(site):
    assert "disturbed 2 of the 2 times since" in entry_about(site, "busy")["content"]
    assert "disturbed 3 of the 3 times since" in entry_about(site, "updated")["content"]
    assert "disturbed" not in entry_about(site, "count")["content"]


@pytest.mark.long
def test_the_pages_have_stored_values_whole_and_count_what_they_leave_out(visitor, site):
    visitor.root = f"{site.as_uri()}/"
    lines = "\n".join(lines_of(visitor.open()))
    assert "3.0x slower disturbed busy" in lines and "(larger: 1, 6% larger: 1)" in lines
    for name in ("score", "count"):
        page = visitor.open(f"?view=history&case={name}")
        if not page.get_by_role("table").count():  # a fold stays open
            page.get_by_text("Every measurement").click()
        unit, values = TRACKED[name]
        assert [float(row[f"Plain ({unit})"]) for row in downloaded(page, "Measurements")] == values[::-1]
    assert "1004567" in page.inner_text("main")
    page = visitor.open("?view=machines")
    assert "Left out: 8 cases whose value is not a time." in page.inner_text("main")
    assert cells_of(page, "idle")[0] == "0 ns"
    rows = downloaded(visitor.open("?view=variants&workload=slowed"), "Fastest variants")
    assert [(row["Lead"], row["Lead: doubts"]) for row in rows] == [("7.5", "cpu/old 12 commits old")]
