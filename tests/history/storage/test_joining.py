import itertools
import json
import math

import pytest
from asv.results import Results
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.cli import main
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.durations import read_durations
from kernelwatch.history.storage.result_file import ResultFile, cases_of, result_paths
from kernelwatch.history.storage.row_joins import join_rows
from kernelwatch.model.shards import Shard
from scripts.site_figures.generated import Generated, Reading

SIZES = ["1", "2", "3"]
TIME = "suite.Kernel.time_forward"
NAN = math.nan


def shard(tmp_path, name, readings, label=None, machine="box", later=0):
    """The results of one commit, with a reading for some of the sizes."""
    generated = Generated(tmp_path / name, ["kernel"], (["cpu/numpy"], ["float32"], SIZES), {machine: "none"})
    generated.make(
        ["Only"], lambda position, machine, case: readings.get(case.size, Reading(status="absent"))
    )
    (path,) = result_paths(generated.results)
    result, details = ResultFile.read(path), DetailsFile(path)
    for row in result.rows.values():
        row["started_at"] += later
    result.save(generated.results)
    details.add_shards([label] if label else [])
    details.path.write_bytes(details.as_bytes())
    return generated.results


def merge(target, *sources):
    return main(["merge", *map(str, sources), "--results-dir", str(target)])


def stored(target):
    """As stock asv reads them."""
    (path,) = result_paths(target)
    result = Results.load(str(path))
    params = result.get_result_params(TIME)
    quartiles = [(each or {}).get("q_25") for each in result.get_result_stats(TIME, params)]
    statuses = [case.status for _, case in sorted(DetailsFile(path).stored.cases.items())]
    return result.get_result_value(TIME, params), quartiles, statuses


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_shards_join_case_by_case_in_any_order(tmp_path, order):
    parts = [Reading(1.0), Reading(status="wrong"), Reading(3.0)]
    sources = [shard(tmp_path, str(n), {SIZES[n]: parts[n]}, f"{n + 1}/3", later=n) for n in order]
    for _ in range(2):
        assert merge(tmp_path / "all", *sources) == 0
        assert stored(tmp_path / "all") == ([1.0, None, 3.0], [0.97, None, 2.91], ["ok", "wrong", "ok"])
    assert (tmp_path / "all/box/machine.json").exists()
    assert TIME in json.loads((tmp_path / "all/benchmarks.json").read_text())
    assert len(read_durations(tmp_path / "all")) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_outcome_wins_but_a_skip_or_a_failure_erases_nothing(tmp_path, order):
    first = shard(tmp_path, "first", dict.fromkeys(SIZES, Reading(1.0)))
    again = {"1": Reading(2.0), "2": Reading(status="skipped"), "3": Reading(status="failed")}
    assert merge(tmp_path / "all", *[first, shard(tmp_path, "again", again, later=1)][::order]) == 0
    assert stored(tmp_path / "all") == ([2.0, 1.0, 1.0], [1.94, 0.97, 0.97], ["ok", "ok", "ok"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_wrong_answer_takes_the_time_away_until_there_is_a_new_one(tmp_path, order):
    wrong = Reading(status="wrong")
    first = shard(tmp_path, "first", {"1": Reading(1.0), "2": wrong, "3": wrong})
    again = shard(tmp_path, "again", {"1": wrong, "2": Reading(status="failed"), "3": Reading(2.0)}, later=1)
    assert merge(tmp_path / "all", *[first, again][::order]) == 0
    assert stored(tmp_path / "all") == ([None, None, 2.0], [None, None, 1.94], ["wrong", "wrong", "ok"])
    assert not list((tmp_path / "all").rglob(".*"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_disturbed_time_replaces_no_calm_one(tmp_path, order):
    busy = ("other processes kept the machine busy",)
    first = {"1": Reading(1.0), "2": Reading(1.0, notes=busy), "3": Reading(status="wrong")}
    again = shard(tmp_path, "again", dict.fromkeys(SIZES, Reading(2.0, notes=busy)), later=1)
    assert merge(tmp_path / "all", *[shard(tmp_path, "first", first), again][::order]) == 0
    assert stored(tmp_path / "all")[0] == [1.0, 2.0, 2.0]
    cases = DetailsFile(result_paths(tmp_path / "all")[0]).stored.cases
    assert [bool(case.notes) for _, case in sorted(cases.items())] == [False, True, True]


def test_each_mode_of_a_commit_keeps_its_times_through_any_number_of_merges(tmp_path):
    times = {"1": 1.0, "1+cold": 2.0, "1+4threads": 3.0, "1+cold+4threads": 4.0}
    sources = [
        shard(tmp_path, version, dict.fromkeys(SIZES, Reading(seconds, version=version)), later=seconds)
        for version, seconds in times.items()
    ]
    assert merge(tmp_path / "all", *sources) == merge(tmp_path / "anew", sources[1], tmp_path / "all") == 0
    for folder in ("all", "anew"):
        results = [Results.load(str(path)) for path in result_paths(tmp_path / folder)]
        found = [
            (each.benchmark_version[TIME], each.get_result_value(TIME, each.get_result_params(TIME))[0])
            for each in results
        ]
        assert sorted(found) == sorted(times.items())


def test_a_missing_shard_or_a_broken_file_is_named_and_the_rest_is_kept(tmp_path, capsys):
    first = shard(tmp_path, "first", {"1": Reading(1.0)}, "1/2")
    assert merge(tmp_path / "all", first) == 3
    assert "lacks shard 2/2" in capsys.readouterr().out
    second = shard(tmp_path, "second", {"2": Reading(2.0)}, "2/2", machine="other")
    assert merge(tmp_path / "all", second) == 0
    (first / "box/cut.json").write_text('{"version": 2, "res')
    assert merge(tmp_path / "anew", tmp_path / "first", tmp_path / "second") == 3
    assert "cut.json is cut short" in capsys.readouterr().out
    assert len(result_paths(tmp_path / "anew")) == 2


def test_a_target_that_cannot_be_read_is_not_overwritten(tmp_path):
    target = shard(tmp_path, "target", {"1": Reading(1.0)})
    (path,) = result_paths(target)
    path.write_text('{"version": 3}')
    assert merge(target, shard(tmp_path, "new", {"2": Reading(2.0)})) == 3
    assert path.read_text() == '{"version": 3}'


def test_rows_keep_cases_that_only_one_has_and_a_failed_build_yields():
    earlier = {"params": [["a", "b"], ["x"]], "result": [1.0, 2.0], "samples": [[1.0], None], "profile": "p"}
    row, taken = join_rows(earlier, {"params": [["b"], ["x", "y"]], "result": [NAN, 4.0]})
    cells = dict(zip(cases_of(row), zip(row["result"], row["samples"], strict=True), strict=True))
    assert math.isnan(cells.pop(("a", "y"))[0])
    assert cells == {("a", "x"): (1.0, [1.0]), ("b", "x"): (2.0, None), ("b", "y"): (4.0, None)}
    assert (taken, row["profile"]) == ({("b", "y")}, "p")
    row, _ = join_rows(
        {"params": [["a", "b"]], "result": [1.0, NAN]}, {"params": [["a", "b"]], "result": None}
    )
    assert row["result"] == [1.0, None]


def test_a_later_failure_yields_and_another_version_needs_an_outcome_to_take_over():
    measured, failed = (
        {"params": [], "result": [1.0], "version": "1"},
        {"params": [], "result": None, "version": "1"},
    )
    assert join_rows(measured, failed | {"duration": 0.1})[0] == measured
    assert join_rows(measured, failed | {"duration": 0.1, "version": "2"})[0]["result"] is None
    assert join_rows(measured, failed | {"version": "2"})[0] == measured
    assert join_rows(measured, failed | {"version": "2", "result": [2.0]})[0]["result"] == [2.0]


@given(st.lists(st.none() | st.floats(0, 1000), max_size=40), st.integers(1, 8))
def test_shards_divide_the_names_and_differ_by_no_more_than_the_longest(seconds, count):
    names = [f"case{number}" for number in range(len(seconds))]
    durations = {name: each for name, each in zip(names, seconds, strict=True) if each is not None}
    shares = [
        Shard(number, count).share(names[:: (-1) ** number], durations) for number in range(1, count + 1)
    ]
    assert sorted(name for share in shares for name in share) == sorted(names)
    if names and None not in seconds:
        loads = [sum(map(durations.get, share)) for share in shares]
        assert max(loads) - min(loads) <= max(seconds) + 0.05


def test_one_long_case_gets_a_shard_to_itself():
    durations = {"a": 1, "b": 1, "c": 10, "d": 1, "e": 1}
    assert Shard(1, 2).share([*durations, "new"], durations) == {"c"}
