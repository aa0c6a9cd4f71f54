"""The paired history that the second release stored, with its copied points and its moved anchor."""

import pytest

from release.files import assert_holds, copy_old_results, read_details, read_json, read_result
from release.project import MACHINE, SECOND, ToyProject
from support.sites import data_of, history_of

OLD = SECOND / "results"
STEADY = "timed.Steady.time_double('cpu/numpy', 'float64', '64')"
MOVED = "timed.Moved.time_double('cpu/numpy', 'float64', '64')"


@pytest.fixture
def project(tmp_path):
    return ToyProject(tmp_path, SECOND, commits=4)


def assert_all_kept(project, old):
    for commit in project.commits[:4]:
        assert_holds(read_result(project.results, commit), read_result(old, commit))
        assert_holds(read_details(project.results, commit), read_details(old, commit))


def test_it_merges_whole_and_has_the_same_regressions(project):
    assert {read_json(path)["commit_hash"] for path in (OLD / MACHINE).glob("*-*.json")} == {*project.commits}
    project.kernelwatch("merge", OLD)
    assert_all_kept(project, OLD)
    project.kernelwatch("regressions", "--save-json", "causes.json", expect=1)
    (new,), (old,) = read_json(project.folder / "causes.json"), read_json(SECOND / "regressions.json")
    assert_holds(new, old | {"ratio": pytest.approx(old["ratio"])})


def test_the_site_shows_its_copies_its_moved_anchor_and_its_compiled_figures(project):
    copy_old_results(project.results, SECOND)
    project.asv("publish")
    site = project.folder / ".asv/html"
    slowed, moved = history_of(site, "slowed"), history_of(site, "moved")
    values = [value for _, value, *_ in slowed["paired"]]
    assert [each / values[0] for each in values] == pytest.approx([1, 3, 3, 3], rel=0.02)
    assert 2 in slowed["copies"] and moved["copies"] == [1, 2]
    assert [mark[:2] for mark in moved["marks"]] == [[3, "anchor"]]
    assert [stretch for stretch, *_ in moved["paired"]] == [0] * 4
    overview = data_of(site)
    assert sorted(cause["state"] for cause in overview["causes"]) == ["accepted", "open"]
    number = [case["name"] for case in overview["cases"]].index("csrc/decay.cu")
    ((_, figures),) = data_of(site, f"case-{number}")["compiled"]["main"]["kernels"]
    assert figures["double_instructions"] == [0, 3, 3, 3]


@pytest.mark.slow
def test_a_new_commit_goes_on_from_its_anchors_and_a_rerun_keeps_the_other_points(project, tmp_path):
    old = copy_old_results(tmp_path / "old", SECOND)
    copy_old_results(project.results, SECOND)
    head = project.commit_next()
    project.measure(f"{head}^!", "--bench", "(steady|moved).*float64")
    assert_all_kept(project, old)
    points = read_details(project.results, head)["paired"]
    assert (points[STEADY]["anchor"], points[MOVED]["anchor"]) == (project.commits[0], project.commits[3])
    assert points[MOVED]["link"] == read_details(old, project.commits[3])["paired"][MOVED]["link"]
    project.kernelwatch("regressions", "--save-json", "causes.json", expect=1)
    found = [(each["commits"], each["ratio"]) for each in read_json(project.folder / "causes.json")]
    assert found == [([head], pytest.approx(2, rel=0.1)), ([project.commits[1]], pytest.approx(3, rel=0.1))]

    copied = project.commits[2]
    project.measure(f"{copied}^!", "--bench", "steady.*float64")
    new, before = read_details(project.results, copied), read_details(old, copied)
    assert before["paired"].pop(STEADY)["same_as"] and not new["paired"][STEADY]["same_as"]
    assert_holds(new, {key: before[key] for key in ("paired", "footprints", "compiled")})
