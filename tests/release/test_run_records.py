"""The frozen classes under `kernelwatch run`, and the release's records as its input."""

import re
import shutil
from types import SimpleNamespace

import pytest

from release.files import as_cell, assert_first_columns, assert_holds, by_name, only, read_csv, read_json
from release.project import STORED, ToyProject

pytestmark = pytest.mark.slow

OLD = by_name(read_json(STORED / "run.json"))
SAME = ("name", "device", "dtype", "workload", "variant", "size", "status", "timer", "cache", "format")
SLEEPER = "staged_double_64_slower_float64_cpu_numpy"
TWINS = "square_16x8_c4_float64_cpu_numpy"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = ToyProject(tmp_path_factory.mktemp("run"))
    files = ["--save-csv", "run.csv", "--save-json", "run.json"]
    project.kernelwatch("run", "--preset", "all", *files, expect=1)
    records = by_name(read_json(project.folder / "run.json"))
    return SimpleNamespace(records=records, rows=read_csv(project.folder / "run.csv"))


def work_of(record):
    """The flops and bytes of one call."""
    return [1e6 * record[rate] * record["fwd_ms"] for rate in ("gflops", "gb_per_s")]


def test_the_same_cases_end_the_same_way_on_the_same_timers(run):
    assert {record["status"] for record in OLD.values()} == {"ok", "skipped", "wrong", "failed"}
    assert run.records.keys() == OLD.keys()
    assert_holds(run.records, {name: only(record, *SAME) for name, record in OLD.items()})


def test_every_key_is_still_written_and_filled(run):
    for name, old in OLD.items():
        new = run.records[name]
        assert list(new)[: len(old)] == list(old)
        filled = [key for key, value in old.items() if value is not None and key != "notes"]
        assert {key: type(new[key]) for key in filled} == {key: type(old[key]) for key in filled}, name
        assert [new[key] is None for key in ("fwd_ms", "bwd_ms")] == [
            old[key] is None for key in ("fwd_ms", "bwd_ms")
        ], name


def test_the_csv_has_the_same_first_columns_and_the_records_values(run):
    old_rows = read_csv(STORED / "run.csv")
    assert_first_columns(run.rows, old_rows)
    cells = {name: {key: as_cell(each[key]) for key in old_rows[0]} for name, each in run.records.items()}
    assert_holds(by_name(run.rows), cells)


def test_the_rates_count_the_same_work(run):
    for name, old in OLD.items():
        if old["status"] == "ok":
            assert work_of(run.records[name]) == pytest.approx(work_of(old)), name


def test_times_are_in_milliseconds(run):
    """The kernel sleeps for 8 ms. The bounds tell units apart, and nothing finer."""
    for record in (OLD[SLEEPER], run.records[SLEEPER]):
        assert 8 <= record["fwd_ms"] < 8000
        assert 8 <= record["host_ms"] < 8000


def test_errors_are_measured_as_before(run):
    planted = [TWINS, *(f"staged_double_64_{story}_float64_cpu_numpy" for story in ("wrong", "coarser"))]
    for name in planted:
        assert run.records[name]["ref_error"] == pytest.approx(OLD[name]["ref_error"], rel=0.05, abs=0)


def test_a_classs_own_reason_is_passed_on(run):
    for name in ("skips_double_8_setup_float64_cpu_numpy", "skips_double_8_call_float64_cpu_numpy"):
        assert run.records[name]["reason"] == OLD[name]["reason"]


def test_the_old_csv_gives_the_same_report(project):
    project.kernelwatch("report", STORED / "run.csv", "--save-csv", "report.csv", expect=1)
    new, old = read_csv(project.folder / "report.csv"), read_csv(STORED / "report.csv")
    assert_first_columns(new, old)
    assert_holds(new, old)


def test_the_old_csv_serves_as_a_reference(project):
    old = OLD[TWINS]
    reference = ["--reference-csv", STORED / "run.csv", "--reference-arch", old["architecture"]]
    output = project.kernelwatch(
        "run", "--name", TWINS, *reference, "--regression-tol", 0.999, "--save-json", "new.json"
    )
    (new,) = read_json(project.folder / "new.json")
    (row,) = (line for line in output.splitlines() if line.startswith(f"{TWINS} "))
    speedups = [float(figure) for figure in re.findall(r"(\d+\.\d+)x", row)]
    assert speedups == pytest.approx([old[key] / new[key] for key in ("fwd_ms", "bwd_ms")], abs=0.006)


def test_saving_into_the_old_csv_keeps_its_other_rows_whole(project):
    def by_case(rows):
        found = {(row["name"], row["architecture"]): row for row in rows}
        assert len(found) == len(rows)
        return found

    path = shutil.copy(STORED / "run.csv", project.folder / "times.csv")
    project.kernelwatch("run", "--name", TWINS, "--save-csv", path, "--save-json", "new.json")
    (record,) = read_json(project.folder / "new.json")
    new, old = read_csv(path), read_csv(STORED / "run.csv")
    fresh = {key: as_cell(record[key]) for key in old[0]}
    expected = by_case(old) | by_case([fresh])
    assert_first_columns(new, old)
    assert by_case(new).keys() == expected.keys()
    assert_holds(by_case(new), expected)
