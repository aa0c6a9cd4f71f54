"""`kernelwatch report`."""

import csv

import pytest
from markdown_it import MarkdownIt

from kernelwatch.cli import main
from kernelwatch.records.files import save_records_csv
from kernelwatch.records.record import Record


def record(device, fwd_ms=None, workload="knn", **fields):
    kind, variant = device.split("/")
    known = {"status": "ok", "architecture": "CPU", "compile_ms": 0.0, "transfer_ms": 7.0} | fields
    name = f"{workload}_8_float32_{kind}_{variant}"
    return Record(
        name=name,
        device=kind,
        variant=variant,
        dtype="float32",
        size="8",
        workload=workload,
        fwd_ms=fwd_ms,
        **known,
    )


@pytest.fixture
def report(tmp_path, capsys):
    def run(*files, flags=(), expect=0):
        paths = [tmp_path / f"times-{number}.csv" for number in range(len(files))]
        for path, records in zip(paths, files, strict=True):
            path.unlink(missing_ok=True)
            save_records_csv(path, records, is_reference=False)
        saved = ["--save-csv", tmp_path / "out.csv", "--save-markdown", tmp_path / "out.md"]
        assert main(["report", *map(str, [*paths, *saved, *flags])]) == expect
        printed = capsys.readouterr()
        if expect == 2:
            return printed.err
        rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
        return printed.out, {(row["workload"], row["variant"]): row for row in rows}

    return run


RESPELLINGS = (
    "1,048,576",
    "1.048.576",
    "1\u00a0048\u00a0576",
    "1048576.0",
    "1,048,576.00",
    "1.05E+06",
    "1,05E+06",
)
TIMES = [
    record("cpu/numpy", 100.0),
    record("cpu/numba-array", 50.0),
    record("cpu/numba", 10.0, compile_ms=400.0),
    record("cuda/kernel", 1.0, architecture="GPU", transfer_ms=199.0, compile_ms=791.0),
    record("sycl/dpnp", 200.0),
    record("cpu/numpy", 30.0, "pca"),
    record("cpu/numba", 15.0, "pca"),
]


def test_each_variant_is_set_against_its_natural_baseline_or_else_numpy(report):
    printed, rows = report(TIMES)
    assert {key: (row["baseline"], float(row["speedup"])) for key, row in rows.items()} == {
        ("knn", "cpu/numpy"): ("cpu/numpy", 1),
        ("knn", "cpu/numba-array"): ("cpu/numpy", 2),
        ("knn", "cpu/numba"): ("cpu/numba-array", 5),
        ("knn", "cuda/kernel"): ("cpu/numpy", 100),
        ("knn", "sycl/dpnp"): ("cpu/numpy", 0.5),
        ("pca", "cpu/numpy"): ("cpu/numpy", 1),
        ("pca", "cpu/numba"): ("cpu/numpy", 2),
    }
    overview = next(line for line in printed.splitlines() if line.startswith("pca"))
    assert " ".join(overview.split()) == "pca 8 float32 cpu/numba 30.0 (1.00x) - 15.0 (2.00x) - -"


def test_a_chosen_baseline_has_no_stand_in(report):
    _, rows = report(TIMES, flags=["--baseline", "cuda/kernel"])
    assert (rows["knn", "cpu/numba"]["speedup"], rows["pca", "cpu/numba"]["speedup"]) == ("0.1", "")
    assert "choose from: cpu/numpy, cpu/numba-array" in report(TIMES, flags=["--baseline", "gpu"], expect=2)


def test_it_shows_when_a_device_pays_off(report):
    printed, rows = report(TIMES)
    columns = ("first_call_ms", "transfer_ms", "speedup_with_transfer", "break_even_calls")
    # Ten calls take 791 + 199 + 10 ms on the GPU, and 1000 ms in NumPy.
    assert [float(rows["knn", "cuda/kernel"][column]) for column in columns] == [792, 199, 0.5, 10]
    assert [float(rows["knn", "cpu/numba"][column]) for column in columns] == [410, 0, 5, 10]
    assert next(line for line in printed.splitlines() if " sycl/dpnp  " in line and " ok " in line).endswith(
        "never"
    )


def test_a_skip_never_hides_a_time_from_another_file(report):
    skipped = record("sycl/dpnp", status="skipped", reason="no dpnp", architecture=None)
    for files in ([TIMES, [skipped]], [[skipped], TIMES]):
        assert report(*files)[1]["knn", "sycl/dpnp"]["median_ms"] == "200.0"
    assert "1 skipped: no dpnp\nNothing was measured" in report([skipped], expect=3)[0]


def test_a_wrong_variant_has_no_time_and_fails_the_report(report):
    printed, rows = report(TIMES, [record("cpu/numba-array", status="wrong", reason="off by one")], expect=1)
    assert (rows["knn", "cpu/numba-array"]["median_ms"], rows["knn", "cpu/numba"]["baseline"]) == (
        "",
        "cpu/numpy",
    )
    assert "knn 8 float32 cpu/numba-array: wrong: off by one" in printed


def test_two_machines_are_never_mixed_silently(report):
    other = [record("cpu/numpy", 1.0, architecture="Other")]
    assert "measured on both CPU and Other" in report(TIMES, other, expect=2)
    _, rows = report(TIMES, other, flags=["--architecture", "other", "gpu"])
    assert rows["knn", "cuda/kernel"]["speedup"] == "1.0"
    assert "unknown architecture 'arm'" in report(TIMES, flags=["--architecture", "arm"], expect=2)


def test_a_backward_pass_has_rows_of_its_own(report):
    _, rows = report([record("cpu/numpy", 4.0, bwd_ms=9.0), record("cpu/numba", 2.0, bwd_ms=3.0)])
    assert [rows[name, "cpu/numba"]["speedup"] for name in ("knn", "knn (backward)")] == ["2.0", "3.0"]


def test_users_text_stays_text(report, tmp_path):
    odd = "=<b>a|b</b> `c` \x1b[2J"
    printed, rows = report(
        [record("cpu/numpy", 1.0, odd), record("cpu/<i>", None, odd, status="failed", reason=odd)], expect=1
    )
    assert "\x1b" not in printed
    assert (f"'{odd}", "cpu/numpy") in rows
    page = MarkdownIt().enable("table").render((tmp_path / "out.md").read_text())
    assert "<b>" not in page
    assert "<i>" not in page
    assert page.count("=&lt;b&gt;a|b&lt;/b&gt;") == 5  # three rows, and twice in the remark


@pytest.mark.parametrize(
    ("name", "cell", "shown"),
    [
        *(("knn_1048576_float32_cpu_numpy", cell, "knn 1048576 float32") for cell in RESPELLINGS),
        ("knn_1e6_float32_cpu_numpy", "1.00E+06", "knn 1e6 float32"),
        ("knn_007_float32_cpu_numpy", "7", "knn 007 float32"),
        ("knn_1-2_float32_cpu_numpy", "02-Jan", "line 2: the size '02-Jan'"),
        ("knn_100000_float32_cpu_numpy", "100,001", "line 2: the size '100,001'"),
        ("label", "100,000", "knn 100000 float32"),
        ("label", "1.05E+06", "line 2: the size '1.05E+06'"),
    ],
)
def test_a_size_that_a_spreadsheet_respelled_is_read_or_refused(tmp_path, capsys, name, cell, shown):
    header = "name,workload,device,variant,dtype,size,status,fwd_ms"
    (tmp_path / "times.csv").write_text(f'{header}\n{name},knn,cpu,numpy,float32,"{cell}",ok,0.5\n')
    assert main(["report", str(tmp_path / "times.csv")]) == (2 if "line" in shown else 0)
    assert shown in "".join(capsys.readouterr())


def test_other_files_are_refused_and_the_measurements_are_never_overwritten(report, tmp_path, capsys):
    assert "holds the measurements" in report(TIMES, flags=["--save-csv", tmp_path / "times-0.csv"], expect=2)
    (tmp_path / "other.csv").write_text("name,fwd_ms\nsht,1.0\n")
    assert main(["report", str(tmp_path / "other.csv")]) == 2
    assert "sht has no workload" in capsys.readouterr().err


def test_a_disturbed_time_names_no_winner_and_replaces_no_calm_one(report):
    busy = record("cpu/numba", 18.6, notes="other processes kept the machine busy")
    text, rows = report([record("cpu/numpy", 1.0), busy])
    assert "knn 8 float32 ? 1.00 (1.00x) 18.6 (disturbed)" in " ".join(text.split())
    assert rows["knn", "cpu/numba"]["disturbed"] == "True"
    text, _ = report([record("cpu/numpy", 1.0), record("cpu/numba", 0.5)], [busy])
    assert "knn 8 float32 cpu/numba 1.00 (1.00x) 0.500" in " ".join(text.split())


def test_a_speed_up_over_a_disturbed_baseline_is_in_doubt_too(report):
    busy = record("cpu/numpy", 8.0, notes="other processes kept the machine busy")
    text, rows = report([busy, record("cpu/numba", 1.0, notes="unchecked")])
    row = rows["knn", "cpu/numba"]
    assert (row["disturbed"], row["baseline_disturbed"], row["notes"]) == ("False", "True", "unchecked")
    assert "8.00 (disturbed) 1.00 (8.00x?)" in " ".join(text.split())
    assert "cpu/numpy ok cpu/numpy 8.00? 1.00x?" in " ".join(text.split())
