"""Reference CSVs as people save them, and saving into them."""

import csv
from concurrent.futures import ProcessPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.model.errors import BadInputError
from kernelwatch.records.csv_reader import read_rows
from kernelwatch.records.files import save_records_csv
from kernelwatch.records.record import Record
from kernelwatch.records.reference_rows import Reference, Speedups
from kernelwatch.records.table import records_as_table
from support.projects import ROOT

PUBLISHED = ROOT.parent / "shared/data/torch-harmonics/reference_results.csv"


def record(name="a", architecture="NVIDIA H100", status="ok", **fields):
    described = {"device": "cuda", "dtype": "float32", "workload": "w", "variant": "v", "size": "1"}
    return Record(name=name, architecture=architecture, status=status, **described, **fields)


def saved(tmp_path, text):
    path = tmp_path / "reference.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        "name,architecture,fwd_ms,bwd_ms\na,NVIDIA H100,0.5,1234.5\n",
        "\ufeffname,architecture,fwd_ms,bwd_ms\r\na,NVIDIA H100,0.5,1234.5\r\n",
        "name;architecture;fwd_ms;bwd_ms\ra;NVIDIA H100;0,5;1234,5\r",
        "sep=;\nname;architecture;fwd_ms;bwd_ms\na;NVIDIA H100;5,0E-01;1.234,5\n",
        'name,architecture,fwd_ms,bwd_ms\na,NVIDIA H100,"0,5","1 234,5"\n',
        'name,architecture,fwd_ms,bwd_ms\na,NVIDIA H100,0.5,"1,234.50"\n',
        "Timings,,,\n\nName , ARCHITECTURE,Fwd ms,BWD_MS,\n,,,\n A , nvidia h100 ,0.5,1234.5,\n\n",
        "bwd_ms\tname\tfwd_ms\n1234.5\ta\t0.5",
    ],
)
def test_every_saving_reads_the_same(tmp_path, text):
    reference = Reference(saved(tmp_path, text), None, 0.05)
    assert reference.speedups(record(fwd_ms=1.0, bwd_ms=1.0)) == Speedups(0.5, 1234.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        ("title,fwd_ms\na,1\n", "no header row"),
        ("name,fwd_ms\na,1\n".encode("utf-16"), "not UTF-8"),
        ("name,fwd_ms\na,fast\n", "line 2, fwd_ms: 'fast'"),
        ("name,fwd_ms\na,-1\n", "'-1' is not"),
        ("name,fwd_ms\na,inf\n", "'inf' is not"),
        ("name,fwd_ms\na,1,5\n", "line 2: more cells than columns"),
        ('name,fwd_ms\na,"1,234"\n', "thousands or decimals"),
        ("name;fwd_ms\na;1.234\n", "thousands or decimals"),
        ("name,fwd_ms,FWD_MS\na,1,2\n", "two columns"),
    ],
)
def test_an_unreadable_or_ambiguous_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(BadInputError, match=cause):
        read_rows(saved(tmp_path, text))


def test_other_numbers_settle_an_ambiguous_one(tmp_path):
    rows = read_rows(saved(tmp_path, "name;fwd_ms\na;1.234\nb;0,5\nc;1,234\n"))
    assert [row["fwd_ms"] for row in rows] == [1234, 0.5, 1.234]


def test_the_first_row_of_the_same_or_of_no_architecture_is_used(tmp_path):
    path = saved(tmp_path, "name,architecture,fwd_ms\na,,None\na,NVIDIA GB200,1\na,H100,2\na,H100,3\nb,,4\n")
    own, chosen = Reference(path, None, 0.05), Reference(path, "GB200", 0.05)
    assert [own.speedups(record(name, fwd_ms=1.0)).forward for name in "abc"] == [2, 4, None]
    assert chosen.speedups(record(fwd_ms=1.0)).forward == 1


@pytest.mark.parametrize(("now", "regressed"), [(105.2, 0), (105.3, 1)])
def test_the_tolerance_is_on_the_speed_up_and_a_record_counts_once(tmp_path, now, regressed):
    reference = Reference(saved(tmp_path, "name,fwd_ms,bwd_ms\na,100,100\n"), None, 0.05)
    assert reference.regressed([record(fwd_ms=now, bwd_ms=now)]) == regressed


def test_saving_into_a_reference_keeps_all_that_was_not_measured_again(tmp_path):
    text = "name;architecture;fwd_ms;remark\na;GB200;1,5;theirs\na;H100;2,5;mine\nb;H100;3,5;\nc;H100;4,5;\n"
    path = saved(tmp_path, text)
    (said,) = save_records_csv(
        path, [record(fwd_ms=9.0), record("b", status="wrong"), record("d", None, "skipped")], True
    )
    assert said.startswith(f"b is now wrong, but {path} keeps its earlier row")
    assert [(row["name"], row["fwd_ms"], row["remark"]) for row in read_rows(path)] == [
        ("a", 1.5, "theirs"),
        ("a", 9.0, "mine"),
        ("b", 3.5, None),
        ("c", 4.5, None),
    ]


def test_a_disturbed_time_replaces_no_calm_one(tmp_path):
    path, busy = tmp_path / "out.csv", "unchecked; other processes kept the machine busy"
    save_records_csv(path, [record(fwd_ms=1.0), record("b", fwd_ms=1.0, notes=busy)], False)
    (said,) = save_records_csv(path, [record(name, fwd_ms=2.0, notes=busy) for name in "abc"], False)
    assert said.startswith("a was disturbed")
    assert [row["fwd_ms"] for row in read_rows(path)] == [1, 2, 2]


def test_a_time_that_stays_in_its_row_keeps_its_doubt_and_a_comparison_names_it(tmp_path):
    path, busy = tmp_path / "out.csv", "other processes kept the machine busy"
    save_records_csv(path, [record(name, fwd_ms=1.0, bwd_ms=9.0, notes=busy) for name in "ab"], False)
    calm = [record("a", fwd_ms=1.0), record("b", fwd_ms=1.0, bwd_ms=2.0)]
    save_records_csv(path, calm, False)
    assert [(row["bwd_ms"], row["notes"]) for row in read_rows(path)] == [(9, busy), (2, None)]
    *_, remark = records_as_table(calm, Reference(path, None, 0.05), show_error=False)
    assert remark == "a: its time in the reference was disturbed"


def test_an_ordinary_file_shows_the_latest_status(tmp_path):
    path = tmp_path / "out.csv"
    save_records_csv(path, [record(fwd_ms=1.0), record("b", None, "skipped")], False)
    save_records_csv(path, [record(status="wrong"), record("b", fwd_ms=2.0)], False)
    assert [(row["status"], row["fwd_ms"]) for row in read_rows(path)] == [("wrong", None), ("ok", 2.0)]


@pytest.mark.parametrize(
    ("statuses", "kept"),
    [
        ("ok skipped", ("ok", 1.0)),
        ("ok listed", ("ok", 1.0)),
        ("ok failed skipped", ("failed", 1.0)),
        ("ok timeout ok", ("ok", 3.0)),
        ("ok wrong failed skipped", ("wrong", None)),
        ("failed skipped", ("skipped", None)),
    ],
)
def test_a_rerun_erases_no_time_and_hides_no_fault(tmp_path, statuses, kept):
    for number, status in enumerate(statuses.split(), 1):
        save_records_csv(
            tmp_path / "out.csv", [record(status=status, fwd_ms=number if status == "ok" else None)], False
        )
    assert [(row["status"], row["fwd_ms"]) for row in read_rows(tmp_path / "out.csv")] == [kept]


def test_a_twin_that_did_not_run_keeps_its_time(tmp_path):
    for each in (record(fwd_ms=1.0, device_ms=0.5, bwd_ms=2.0, bwd_device_ms=1.5), record(fwd_ms=3.0)):
        save_records_csv(tmp_path / "out.csv", [each], False)
    (row,) = read_rows(tmp_path / "out.csv")
    assert [row[key] for key in ("fwd_ms", "device_ms", "bwd_ms", "bwd_device_ms")] == [3, None, 2, 1.5]


def test_saves_at_the_same_time_keep_each_others_rows_and_leave_no_lock(tmp_path):
    with ProcessPoolExecutor(4) as pool:
        saves = [
            pool.submit(save_records_csv, tmp_path / "out.csv", [record(str(n), fwd_ms=1.0)], False)
            for n in range(24)
        ]
    assert [each.result() for each in saves] == [[]] * len(read_rows(tmp_path / "out.csv"))
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@given(
    reason=st.from_regex(r'[-=+@a"][-=+@a",;\n ]*z', fullmatch=True),
    time=st.floats(min_value=1e-9, max_value=1e9),
)
def test_text_stays_text_and_numbers_come_back_exactly(tmp_path_factory, reason, time):
    path = tmp_path_factory.mktemp("csv") / "out.csv"
    save_records_csv(path, [record(reason=reason, fwd_ms=time)], False)
    with path.open(newline="") as file:
        assert next(csv.DictReader(file))["reason"][0] not in "=+-@"
    (row,) = read_rows(path)
    assert (row["reason"], row["fwd_ms"]) == (reason, time)


@pytest.mark.skipif(not PUBLISHED.exists(), reason="torch-harmonics' published timings are not at hand")
def test_the_published_file_of_torch_harmonics_is_read():
    reference = Reference(PUBLISHED, "H100 80GB HBM3", 0.05)
    found = reference.speedups(record("sht_fwd_bwd_hdeg_b1_float32_cuda", fwd_ms=1.0, bwd_ms=1.0))
    assert (round(found.forward, 3), round(found.backward, 3)) == (0.201, 0.297)
    assert len(read_rows(PUBLISHED)) == 339
