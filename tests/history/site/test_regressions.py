"""One generated history, with a workload for each thing that can happen to a kernel."""

import hashlib
import json
import re
from dataclasses import replace

import pytest

from support.sites import data_of, feed_of, history_of, publish, regressions_of, small_history, steady

COMMITS = 24
ALL = range(COMMITS)
# Where a reading differs from a steady one, and how. `by` multiplies the time.
STORIES = {
    "steady": [],
    "slower": [(ALL[10:], {"by": 1.2})],
    "twice": [(ALL[8:], {"by": 1.2}), (ALL[16:], {"by": 1.5})],
    "recent": [(ALL[-2:], {"by": 1.3})],
    "sparse": [(ALL[10:], {"by": 1.2}), (ALL[9:13], {"status": "absent"})],
    "slight": [(ALL[10:], {"by": 1.03})],
    "watched": [(ALL[10:], {"by": 1.03})],
    "tolerated": [(ALL[10:], {"by": 1.2})],
    "accepted": [(ALL[10:], {"by": 1.2})],
    "ignored": [(ALL[10:], {"by": 1.2})],
    "faster": [(ALL[10:], {"by": 0.5})],
    "undone": [(ALL[10:15], {"by": 1.5})],
    "spike": [([10], {"by": 3})],
    "lastspike": [([COMMITS - 1], {"by": 3})],
    "dip": [([10], {"by": 0.5})],
    "spikeandstep": [([4], {"by": 20}), (ALL[12:], {"by": 1.2})],
    "growing": [([COMMITS - 2], {"by": 2}), ([COMMITS - 1], {"by": 3})],
    "firstdip": [([0], {"by": 0.5})],
    "worsening": [([position], {"error": 3.0 ** (position - 30)}) for position in ALL[21:]],
    "relapse": [*(([n], {"error": 1e-3 * (1 + n % 3 / 9)}) for n in ALL[:12]), (ALL[18:], {"error": 1e-5})],
    "sloppy": [(ALL[12:], {"error": 1e-5})],
    "creeping": [(ALL[6:], {"error": 4e-7}), (ALL[14:], {"error": 2e-6})],
    "roundoff": [(ALL, {"error": 0.0}), (ALL[12:], {"error": 1e-6})],
    "errorspike": [([COMMITS - 1], {"error": 1e-4})],
    "broken": [(ALL[20:], {"status": "wrong", "reason": "y is off", "error": 1e30})],
    "gone": [(ALL[22:], {"status": "skipped", "reason": "this commit has no gone"})],
    "mended": [(ALL[5:7], {"status": "failed", "reason": "ValueError"})],
    "unselected": [(ALL[20:], {"status": "absent"})],
    "elsewhere": [(ALL, {"status": "skipped", "reason": "no driver"})],
    "busy": [([3], {"notes": ("other processes kept the machine busy",)})],
    "threaded": [(ALL, {"version": "7+cold+4threads"})],
    "inputs": [(ALL[12:], {"by": 2, "version": "2", "error": 1e-5})],
    "cold": [(ALL[12:], {"by": 2, "version": "1+cold"})],
    "timer": [(ALL[:12], {"timer": "events"}), (ALL[12:], {"by": 2})],
    "hidden": [(ALL, {"clocks": (2e-4, 1e-3)}), (ALL[10:], {"clocks": (4e-4, 1e-3)})],
    "hostbound": [
        (ALL[:12], {"timer": "events", "clocks": (1e-3, 1e-4)}),
        (ALL[12:], {"by": 2, "clocks": (1e-3, 2e-3)}),
    ],
    "devicebound": [
        (ALL[:12], {"clocks": (2e-4, 1e-3)}),
        (ALL[12:], {"by": 2, "timer": "events", "clocks": (2e-3, 1e-3)}),
    ],
    "borderline": [(ALL, {"clocks": (1e-3, 1e-3)}), (ALL[::3], {"timer": "events"})],
    "back": [(ALL[8:16], {"by": 2, "version": "1+cold"}), (ALL[16:], {"by": 1.3})],
}
EXPECTED = {
    "slower": [("slower", 10, 1)],
    "twice": [("slower", 8, 1), ("slower", 16, 1)],
    "recent": [("slower", 22, 1)],
    "sparse": [("slower", 13, 5)],
    "watched": [("slower", 10, 1)],
    "spikeandstep": [("slower", 12, 1)],
    "growing": [("slower", 22, 1)],
    "worsening": [("less accurate", 21, 1)],
    "relapse": [("less accurate", 18, 1)],
    "sloppy": [("less accurate", 12, 1)],
    "creeping": [("less accurate", 14, 9)],
    "broken": [("wrong", 20, 1)],
    "gone": [("not running", 22, 1)],
    "hidden": [("slower", 10, 1)],
    "hostbound": [("slower", 12, 1)],
    "devicebound": [("slower", 12, 1)],
    "back": [("slower", 16, 9)],
}


def reading(position, machine, case):
    found = replace(steady(position), driver="1.0" if position < 18 else "2.0")
    for positions, change in STORIES[case.workload]:
        if position in positions:
            fields = {key: value for key, value in change.items() if key != "by"}
            found = replace(found, seconds=found.seconds * change.get("by", 1), **fields)
    return found


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    generated, commits = small_history(tmp_path_factory.mktemp("stories"), COMMITS, reading, list(STORIES))
    generated.configure(
        kernelwatch={"thresholds": {"^watched": 0.02}},
        regressions_thresholds={"suite.Tolerated": 0.5},
        regressions_first_commits={"suite.Accepted": commits[10], "suite.Ignored": None},
    )
    publish(generated.folder)
    return generated.folder / ".asv/html"


@pytest.mark.parametrize("story", STORIES)
def test_a_regression_is_open_only_where_it_should_be(site, story):
    assert sorted(regressions_of(site).get(story, [])) == EXPECTED.get(story, [])


@pytest.mark.parametrize(
    ("story", "text"),
    [("inputs", "version 1 to 2"), ("cold", "version 1 to 1+cold"), ("timer", "timer events to host")],
)
def test_another_way_of_measuring_starts_a_marked_segment_and_the_old_one_stays(site, story, text):
    series = history_of(site, story)
    assert [12, "version", text] in series["marks"]
    assert series["x"] == list(ALL)
    assert [round(1000 * value) for value in series["value"]] == [1] * 12 + [2] * 12
    assert f"suite.{story.title()}." not in (site / "regressions.json").read_text()


def test_failures_and_drivers_are_marked_and_split_nothing(site):
    series = history_of(site, "mended")
    failures = [[position, "failure", "failed: ValueError"] for position in (5, 6)]
    assert series["marks"] == [*failures, [18, "driver", "1.0 to 2.0"]]
    assert [value is None for value in series["value"]] == [position in (5, 6) for position in ALL]


def test_a_case_that_never_ran_is_not_listed(site):
    assert {case["workload"] for case in data_of(site)["cases"]} == set(STORIES) - {"elsewhere"}


def test_asvs_own_site_is_whole_and_takes_the_same_view_of_errors(site):
    assert "airspeed velocity" in (site / "asv.html").read_text()
    names = [entry[0] for entry in json.loads((site / "regressions.json").read_text())["regressions"]]
    assert "suite.Slower.time_forward('cpu/numpy', 'float32', '100')" in names
    assert "suite.Sloppy.track_forward_error('cpu/numpy', 'float32', '100')" in names
    assert len(list(site.glob("graphs/**/machine-box/**/suite.Slower.time_forward.json"))) == 1


def test_a_skip_and_a_disturbed_time_are_marked_as_what_they_are(site):
    assert [mark[:2] for mark in history_of(site, "gone")["marks"][1:]] == [[22, "skipped"], [23, "skipped"]]
    assert history_of(site, "busy")["marks"][0][:2] == [3, "disturbed"]


def test_a_latest_result_has_its_mode_apart_from_its_version(site):
    overview = data_of(site)
    number = [case["workload"] for case in overview["cases"]].index("threaded")
    latest = overview["lines"][0]["latest"][str(number)]
    assert (latest["version"], latest["is_cold"], latest["threads"]) == ("7", True, 4)


def test_the_feed_has_what_the_first_view_has_in_the_same_words(site):
    overview, entries = data_of(site), feed_of(site)
    open_causes = [cause for cause in overview["causes"] if cause["state"] == "open"]
    assert len({entry["id"] for entry in entries}) == len(open_causes) + len(overview["doubts"])
    titles = [re.sub(r"\b[0-9a-f]{8}\b", "HASH", entry["title"]) for entry in entries]
    assert "broken, cpu/numpy: wrong answer at HASH Change 20" in titles
    assert "sparse, cpu/numpy: 20% slower at one of these 5 commits: HASH to HASH" in titles
    assert "worsening, cpu/numpy: less accurate at HASH Change 21" in titles
    assert titles[0] == "Undecided at HASH Change 23"
    (wrong,) = (entry for entry in entries if "wrong answer" in entry["title"])
    assert "y is off" in wrong["content"]
    assert wrong["link"] == "index.html?view=history&case=broken_100_float32_cpu_numpy&branch=main"


def test_each_page_names_the_data_of_its_own_publish(site):
    (folder,) = (site / "dashboard/data").iterdir()
    page = (site / "index.html").read_text()
    assert f'data-publish="{folder.name}"' in page
    assert set(re.findall(r'"dashboard/[^"?]+\??([^"]*)"', page)) == {folder.name}
    listed = re.search(r'data-checksums="([^"]+)"', (site / "asv.html").read_text())[1].split()
    assert set(listed) == {hashlib.md5(path.read_bytes()).hexdigest()[:12] for path in site.rglob("*.json")}
