"""A new `asv run` on top of the results that the release stored."""

from types import SimpleNamespace

import pytest

from release.files import (
    assert_has_keys,
    assert_holds,
    copy_old_results,
    only,
    read_details,
    read_json,
    read_result,
)
from release.project import MACHINE
from support.sites import data_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def history(built_project, tmp_path_factory):
    """The fourth commit changes no kernel, so its files must say what those of the third do."""
    project = built_project
    copy_old_results(project.results)
    head = project.commit_next()
    project.measure(f"{head}^!", expect=2)
    project.asv("publish")
    site = project.folder / ".asv/html"
    overview = data_of(site)
    return SimpleNamespace(
        project=project,
        old=copy_old_results(tmp_path_factory.mktemp("old")),
        new=project.results,
        head=head,
        parent=project.commits[-2],
        overview=overview,
        series={
            case["name"]: data_of(site, f"case-{n}")["series"] for n, case in enumerate(overview["cases"])
        },
    )


def test_the_suite_and_the_machine_are_described_as_before(history):
    new, old = (read_json(folder / "benchmarks.json") for folder in (history.new, history.old))
    assert new.keys() == old.keys()
    assert new.pop("version") == old.pop("version")
    assert_has_keys(new, old)
    same = ("name", "version", "type", "unit", "params", "param_names")
    assert_holds(new, {name: only(each, *same) for name, each in old.items()})
    new, old = (read_json(folder / MACHINE / "machine.json") for folder in (history.new, history.old))
    assert_has_keys(new, old)
    assert_holds(new, only(old, "machine", "version"))


def test_the_result_file_has_the_same_series_and_columns(history):
    new, old = read_result(history.new, history.head), read_result(history.old, history.parent)
    assert_has_keys(new, old | {"durations": {}})
    assert_holds(new, only(old, "version", "env_name", "python", "requirements", "env_vars"))
    assert new["params"].keys() == old["params"].keys()  # another would split asv's own graphs
    assert_holds(
        new["results"], {name: only(row, "params", "version") for name, row in old["results"].items()}
    )
    wrong = ("'cpu/numpy'", "'float64'", "'64_wrong'")
    assert new["results"]["outcomes.Staged.time_double"]["cases"][wrong]["result"] is None
    error = new["results"]["outcomes.Staged.track_double_error"]["cases"][wrong]["result"]
    assert error == pytest.approx(0.5)


def test_the_details_have_the_same_statuses_timers_and_work(history):
    new, old = read_details(history.new, history.head), read_details(history.old, history.parent)
    assert new["cases"].keys() == old["cases"].keys()
    assert_holds(new, only(old, "format", "shards"))
    assert_has_keys(new["devices"], old["devices"])
    same = (
        "benchmark",
        "workload",
        "params",
        "label",
        "status",
        "timer",
        "epsilon",
        "flops",
        "bytes",
        "cache",
    )
    # Its output is float64, which the release judged in the case's dtype.
    old["cases"]["increment_64_float32_cpu_numpy"]["epsilon"] = 2.0**-52
    for name, case in old["cases"].items():
        assert_holds(new["cases"][name], only(case, *same), name)
        # Which libraries a worker has loaded depends on the cases before.
        assert_has_keys(new["cases"][name], case | {"libraries": {}}, name)
        assert ("numpy" in new["cases"][name]["libraries"]) == ("numpy" in case["libraries"])


def test_the_durations_keep_their_names(history):
    new, old = (read_json(folder / "durations.kernelwatch") for folder in (history.new, history.old))
    assert new["format"] == old["format"]
    assert new["seconds"].keys() == old["seconds"].keys()


def test_old_and_new_points_form_one_history(history):
    assert len(history.overview["lines"]) == 1
    assert len(history.series) == len(history.overview["cases"])
    assert [case["name"] for case in history.overview["cases"] if case["is_retired"]] == []
    for name, (series,) in history.series.items():
        assert "version" not in [kind for _, kind, _ in series["marks"]], name
    old = read_details(history.old, history.parent)["cases"]
    timed = [name for name, case in old.items() if case["status"] == "ok"]
    assert len(timed) > 10
    for name in [*timed, "plain.Plain.time_sleep(1)", "plain.Plain.time_sleep(2)"]:
        (series,) = history.series[name]
        assert series["x"] == [0, 1, 2, 3], name
        assert all(series["value"][2:]), name
    assert history.series["plain.track_table"][0]["value"] == [1000, 1000, 1500, 1500]


def test_the_site_shows_the_times_that_the_release_stored(history):
    (series,) = history.series["staged_double_64_slower_float64_cpu_numpy"]
    case = ("'cpu/numpy'", "'float64'", "'64_slower'")
    stored = [
        read_result(history.old, commit)["results"]["outcomes.Staged.time_double"]["cases"][case]["result"]
        for commit in history.project.commits[:-1]
    ]
    assert series["value"][:-1] == pytest.approx(stored, rel=1e-3)
    assert 0.008 <= series["value"][-1] < 8  # it sleeps for 8 ms, and the unit is the second


def test_the_new_run_leaves_the_old_commits_as_they_were(history):
    for commit in (history.project.commits[0], history.parent):
        assert_holds(read_result(history.new, commit), read_result(history.old, commit))
        assert_holds(read_details(history.new, commit), read_details(history.old, commit))


def test_running_an_old_commit_again_keeps_its_other_cases(history):
    """The second commit also has a case of the preset `large`, in the very row that is written again."""
    commit, name = history.project.commits[1], "scale_1000000_float32_cpu_numpy"
    output = history.project.measure(f"{commit}^!", "--bench", r"Scale\.time_scale.*numpy.*1000000")
    new, old = (read_result(folder, commit)["results"] for folder in (history.new, history.old))
    times, errors = "members.Scale.time_scale", "members.Scale.track_scale_error"
    again, large = (("'cpu/numpy'", "'float32'", size) for size in ("'1000000'", "'2000000'"))
    assert old[times]["cases"][large]["result"] > 0
    is_replaced = "was disturbed this time" not in " ".join(output.split())
    assert (0 < new[times]["cases"][again]["result"] != old[times]["cases"][again]["result"]) == is_replaced
    for benchmark in (times, errors):
        del old[benchmark]["cases"][again]
        old[benchmark] = only(old[benchmark], "params", "version", "cases")
    assert_holds(new, old)

    new, old = (read_details(folder, commit) for folder in (history.new, history.old))
    assert (new["cases"][name] != old["cases"].pop(name)) == is_replaced
    assert_holds(new["cases"], old["cases"])
    assert_holds(new["devices"]["opencl"], old["devices"]["opencl"])
