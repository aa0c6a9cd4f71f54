import json
from dataclasses import replace

import pytest

from kernelwatch.cli import main
from kernelwatch.gate.report.files import save_report_json
from kernelwatch.gate.report.summary import Report
from kernelwatch.verdicts.comparison import Comparison


def part(shard, verdicts, selected=3, **fields):
    cases = [Comparison(name=name, verdict=verdict, pairs=4) for name, verdict in verdicts.items()]
    return replace(
        Report("a" * 40, "b" * 40, shard=shard, selected=selected, machine="box", cases=cases), **fields
    )


FIRST = part("1/2", {"x": "unchanged", "y": "faster"})
SECOND = part("2/2", {"z": "skipped"})
ON_GPU = part("1/1", dict.fromkeys("xyz", "unchanged"), runner="2/2", machine="gpu")
HOSTED = [replace(each, runner="1/2") for each in (FIRST, SECOND)]


@pytest.fixture
def merge(tmp_path):
    def run(reports, *flags):
        (tmp_path / "shards").mkdir()
        for number, report in enumerate(reports):
            path = tmp_path / f"shards/{number}/latest.json"
            save_report_json(path, report if isinstance(report, Report) else FIRST)
            if not isinstance(report, Report):
                path.write_text(report(path.read_text()))
        code = main(["merge", str(tmp_path / "shards"), "--save-json", str(tmp_path / "out.json"), *flags])
        return code, code != 2 and json.loads((tmp_path / "out.json").read_text())

    return run


@pytest.mark.parametrize(
    ("reports", "code", "problem"),
    [
        ([SECOND, FIRST], 0, ""),
        ([FIRST, part("2/2", {"z": "slower"})], 1, ""),
        ([part("1/2", {"x": "unchanged"}, 1), part("2/2", {}, 1)], 0, ""),
        ([*HOSTED, ON_GPU], 0, ""),
        ([], 3, "no job left a report"),
        ([FIRST], 3, "no report of shard 2/2"),
        ([part("1/2", {"x": "wrong"})], 1, "no report of shard 2/2"),
        ([FIRST, FIRST], 3, "2 reports of shard 1/2"),
        ([FIRST, replace(SECOND, shard="2/3")], 3, "different wholes"),
        ([FIRST, part("2/2", {"y": "unchanged"})], 3, "did not divide the same cases"),
        ([FIRST, part("2/2", {})], 3, "did not divide the same cases"),
        ([FIRST, part("2/2", {}, 0, base="main", problem="interrupted")], 3, "interrupted"),
        (HOSTED, 3, "no report of runner 2/2"),
        ([HOSTED[0], ON_GPU], 3, "no report of shard 2/2 (runner 1/2)"),
        ([replace(FIRST, shard="1/999999999")], 3, "and more"),
        ([SECOND, lambda text: text[:100]], 3, "cut short"),
        ([SECOND, lambda text: text.replace('"faster"', '"fine"')], 3, "cases.0.verdict"),
        ([SECOND, lambda text: text.replace('"ratio": null', '"ratio": NaN')], 3, "not finite"),
        ([SECOND, lambda text: text.replace('"format": 1', '"format": 2')], 3, "in format 2"),
        ([SECOND, lambda text: text.replace('"1/2"', '"one"')], 3, "bad shard"),
        ([SECOND, lambda text: text.replace('"faster"', '"slower"')], 1, ""),
    ],
)
def test_only_a_whole_comparison_passes(merge, reports, code, problem):
    found, report = merge(reports)
    assert (found, report["exit_code"]) == (code, code)
    assert problem in report["problem"] if problem else report["problem"] is None


def test_a_second_runners_cases_carry_its_name(merge):
    _, report = merge([ON_GPU, *HOSTED])
    assert sorted(case["name"] for case in report["cases"]) == [
        "x",
        "x [gpu]",
        "y",
        "y [gpu]",
        "z",
        "z [gpu]",
    ]
    assert (report["machine"], report["selected"]) == ("box, gpu", 6)


def test_strict_fails_an_inconclusive_case(merge):
    assert merge([FIRST, part("2/2", {"z": "inconclusive"})], "--strict")[0] == 1


def test_reports_of_different_commits_are_refused(merge, capsys):
    assert merge([FIRST, replace(SECOND, head="c" * 40)])[0] == 2
    assert "different commits" in capsys.readouterr().err
