import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.report.files import read_report, save_report_csv, save_report_json
from kernelwatch.gate.report.markdown import report_as_markdown, save_markdown
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.verdicts.comparison import WORST_FIRST, Clock, Comparison, Observed

PARSER = MarkdownIt("commonmark").enable("table")
MARKUP = [*"`|\\<>&*_[]()@#!$~ \n\r\x1b\u202ea", "</details>", "```", "@all"]


def case(verdict, name="a", ratio=1.0, **fields):
    figures = {"ratio": ratio, "low": ratio - 0.02, "high": ratio + 0.02, "threshold": 0.05}
    figures |= {"pairs": 4, "timer": "host"}
    return Comparison(name=name, verdict=verdict, **figures | fields)


def report(*cases, **fields):
    return Report("b" * 40, "c" * 40, cases=list(cases), **fields)


@pytest.mark.parametrize(
    ("verdicts", "fields", "code"),
    [
        ([], {}, 3),
        (["skipped"], {}, 3),
        (["skipped", "new"], {}, 0),
        (["unchanged", "inconclusive", "new", "skipped"], {}, 0),
        (["unchanged", "inconclusive"], {"strict": True}, 1),
        (["unchanged"], {"problem": "the second environment does not build"}, 3),
        *[(["faster", bad], {}, 1) for bad in ("slower", "wrong", "less-accurate", "failed", "missing")],
    ],
)
def test_exit_codes(verdicts, fields, code):
    assert report(*map(case, verdicts), **fields).exit_code == code


@pytest.mark.parametrize("verdict", ["inconclusive", "skipped", "new", "fixed"])
def test_a_case_that_is_not_cleared_is_named_and_forbids_a_pass_until_it_is_accepted(verdict):
    found = report(case("unchanged"), case(verdict, "doubtful", blocks_pass=True, reason="why"))
    assert found.exit_code == 3 and found.headline().endswith("; 1 not cleared.")
    assert "doubtful: not cleared: why" in report_as_text(found)
    assert f"| {verdict} (not cleared) | `doubtful`" in report_as_markdown(found).partition("<details>")[0]
    found.cases[1].accepted = True
    assert found.exit_code == 0


@pytest.mark.parametrize(("accepted", "code"), [(False, 1), (True, 3)])
def test_a_gate_in_which_nothing_ran_offers_no_way_through(accepted, code):
    found = report(case("failed", base_fails_too=True, to_accept="^a$", accepted=accepted))
    assert (found.exit_code, found.lines_to_accept()) == (code, [])


@pytest.mark.parametrize(("reason", "code"), [("no import (base fails too)", 3), ("no import", 0)])
def test_an_older_report_says_only_in_its_reason_that_base_fails_too(tmp_path, reason, code):
    save_report_json(path := tmp_path / "report.json", report(case("failed", reason=reason, accepted=True)))
    stored = json.loads(path.read_text())
    del stored["cases"][0]["base_fails_too"]
    path.write_text(json.dumps(stored))
    assert read_report(path).exit_code == code


def test_a_change_of_memory_is_shown_although_the_case_is_unchanged():
    metrics = {"peak_memory": Observed(3e6, 203e6, "bytes")}
    found = report(case("unchanged", metrics=metrics, changed_memory=["peak_memory"]))
    shown = "\n".join(report_as_text(found)), report_as_markdown(found).partition("<details>")[0]
    assert all("its peak memory went from 3 MB to 203 MB" in text for text in shown)


def test_both_times_are_shown_and_stored(tmp_path):
    clocks = {"device": Clock(40e-6, 80e-6, 2, 1.9, 2.1, "slower"), "host": Clock(210e-6, 211e-6)}
    found = report(case("slower", clocks=clocks), case("unchanged", "b"))
    for text in ("\n".join(report_as_text(found)), report_as_markdown(found)):
        assert "device time 40.0 us to 80.0 us, host time 210 us to 211 us" in text
    save_report_json(tmp_path / "gate.json", found)
    assert read_report(tmp_path / "gate.json").cases[0].clocks == clocks
    save_report_csv(tmp_path / "gate.csv", found)
    rows = list(csv.DictReader((tmp_path / "gate.csv").read_text().splitlines()))
    assert (float(rows[0]["head_device_time"]), rows[1]["base_host_time"]) == (80e-6, "")


def test_a_case_that_never_ran_forbids_a_pass():
    found = report(case("unchanged"), case("inconclusive", pairs=0))
    assert (found.exit_code, found.headline()) == (
        3,
        "No verdict: 1 inconclusive (1 never run), 1 unchanged.",
    )


def test_the_answer_is_first_the_worst_next_and_the_unchanged_folded():
    cases = [
        case("unchanged", "same"),
        case("slower", "bit", 1.1),
        case("slower", "lot", 2, reproduce="again"),
    ]
    page = report_as_markdown(report(*cases, case("inconclusive"), case("new"), case("wrong", "bad")))
    assert page.splitlines()[0] == (
        "**Failed: 1 wrong, 2 slower, 1 inconclusive, 1 unchanged, 1 not compared (1 new).**"
    )
    order = ["more than 2.0% is ruled out", "`bad`", "`lot`", "`bit`", "again", "<details>", "`same`"]
    assert sorted(order, key=page.index) == order


def test_five_thousand_cases_fit_in_a_comment_with_the_worst_kept():
    cases = [
        case(WORST_FIRST[n % 11], f"{n}_" + "é|" * 300, reason="界" * 900, reproduce="x" * 300)
        for n in range(5000)
    ]
    page = report_as_markdown(report(*cases, notes=["界" * 900] * 50, log="界\n" * 9000))
    assert len(page.encode()) < 65_536
    shown = {verdict: page.count(f"| {verdict} |") for verdict in WORST_FIRST}
    assert f"{5000 - sum(shown.values())} more cases" in page
    assert shown.pop("wrong") > 5 and max(shown.values()) == 1


@given(st.lists(st.sampled_from(MARKUP), min_size=1).map("".join))
def test_users_text_stays_text_in_markdown(name):
    def tokens(value):
        found = case("failed", value, reason=value, reproduce=value)
        page = report_as_markdown(report(found, notes=[value], machine=value, log=f"x{value}", problem=value))
        return [token for block in PARSER.parse(page) for token in block.children or [block]]

    assert [token.type for token in tokens(name)] == [token.type for token in tokens("plain")]
    spans = [token.content.strip() for token in tokens(name) if token.type == "code_inline"]
    assert spans.count(printable(name).strip()) == 5


def test_files_are_strict_json_and_csv_without_formulas(tmp_path):
    found = report(case("failed", "=cmd()", reason="@sum\n\udc80"))
    save_report_json(tmp_path / "r.json", found)
    save_report_csv(tmp_path / "r.csv", found)
    save_markdown(tmp_path / "r.md", found)
    data = json.loads((tmp_path / "r.json").read_text())
    assert (data["format"], data["base"], data["head"], data["exit_code"]) == (1, "b" * 40, "c" * 40, 1)
    assert list(data["cases"][0])[:5] == ["name", "verdict", "ratio", "low", "high"]
    with (tmp_path / "r.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["name"], row["reason"][:5]) == ("'=cmd()", "'@sum")


def test_the_terminal_splits_by_verdict_and_may_hide_the_unchanged():
    found = report(case("unchanged", "same"), case("slower", "slow", 1.5), case("faster", "fast", 0.5))

    def shown(**layout):
        return "\n".join(report_as_text(found, **layout))

    assert (shown().count("99% interval "), shown(split=True).count("99% interval ")) == (1, 3)
    assert "same" in shown()
    assert "same" not in shown(only_changed=True)
    assert "1.500x  1.480 to 1.520" in shown()
