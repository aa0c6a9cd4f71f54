"""What the reports say of many failures, and of what was not looked at."""

import re
import shlex

import pytest

from kernelwatch.gate.report.files import read_report, save_report_json
from kernelwatch.gate.report.markdown import report_as_markdown
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import explanations_as_text, report_as_text
from kernelwatch.model.environments import TwoEnvironments
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding


def failure(name, cause="k.py::f", ratio=2.0, **fields):
    findings = [ReportedFinding("files", f"It runs `{cause}`, which changed.")]
    if fields.get("profiled"):
        findings = [ReportedFinding("profile", f"Symptom {at} of `{name}`.") for at in range(5)] + findings
    usual = {
        "verdict": "slower",
        "explanation": findings,
        "reproduce": f"kernelwatch compare a --bench {name}",
    }
    return Comparison(
        name=name, ratio=ratio, explained=True, cause=cause, to_accept=f"^{name}$", **usual | fields
    )


def in_view(page):
    """The lines that show before any fold is opened."""
    folded = re.sub(r"(</summary>).*?</details>", r"\1", page, flags=re.DOTALL)
    return [line for line in folded.splitlines() if line and not line.startswith(("```", "|--"))]


def test_forty_cases_with_one_cause_are_explained_once_on_one_screen():
    cases = [failure(f"case_{at}", ratio=3 + at, unexamined="It was not profiled.") for at in range(39)]
    report = Report("a", "b", cases=[*cases, failure("lead", profiled=True)])
    page, text = report_as_markdown(report), "\n".join(report_as_text(report))
    assert len(in_view(page)) <= 22
    for shown in (page, text, "\n".join(explanations_as_text(report))):
        assert shown.count("It runs `k.py::f`") == shown.count("Symptom 0") == 1
        assert "The same edit comes first in 39 more cases" in shown
    assert all(f"| `{case.name}` |" in page and f"--bench {case.name}\n" in page for case in report.cases)
    assert any("| `lead` |" in line for line in in_view(page))


def test_forty_causes_fit_too_and_a_rare_verdict_stays_in_view():
    cases = [failure(f"case_{at}", f"k.py::f{at}", profiled=True) for at in range(40)]
    accepted = Comparison(name="waved", verdict="wrong", accepted=True)
    page = report_as_markdown(Report("a", "b", cases=[*cases, accepted]))
    assert len(in_view(page)) <= 34 and any("wrong (accepted)" in line for line in in_view(page))
    assert all(f"k.py::f{at}`" in page for at in range(40))


def test_cases_with_other_causes_or_other_kinds_of_finding_are_not_merged_away():
    other = failure("numba", explanation=[ReportedFinding("vectors", "It lost its vector code.")])
    wrong = failure("broken", verdict="wrong", reason="y is wrong")
    report = Report("a", "b", cases=[failure("lead", profiled=True), other, wrong, failure("far", "k.py::g")])
    assert [[each.name for each in group.others] for group in report.causes()] == [[], ["numba"], []]
    for shown in (report_as_markdown(report), "\n".join(report_as_text(report))):
        assert "It lost its vector code." in shown and "k.py::g" in shown and "y is wrong" in shown


def test_a_case_that_nothing_looked_at_says_so_and_gives_the_command(tmp_path):
    said, command = "It was not profiled, since the budget ran out.", "kernelwatch explain a b"
    case = failure("late", None, explanation=[], unexamined=said, to_explain=command)
    save_report_json(tmp_path / "a.json", Report("a", "b", cases=[case]))
    report = read_report(tmp_path / "a.json")
    for shown in (report_as_markdown(report), "\n".join(report_as_text(report))):
        assert said in shown and command in shown and "No finding" not in shown


@pytest.mark.parametrize(
    "python", ["/home/me/env/bin/python", "/home/o'neil/my env/bin/python", "~/env/python"]
)
def test_a_comments_commands_name_no_local_interpreter(python):
    command = shlex.join(["kernelwatch", "compare", "a", "--environment", f"existing:{python}", "--strict"])
    report = Report("a", "b", cases=[failure("k", reproduce=command, to_bisect=command)])
    report.sources["base"] = ["/home/me/project/.asv/env/1/site-packages/lib (a)"]
    page = report_as_markdown(report)
    assert page.count("kernelwatch compare a --environment existing:python --strict\n") == 2
    assert "/home" not in page and command in "\n".join(report_as_text(report))

    both = TwoEnvironments(f"existing:{python}", "existing:/opt/python")
    report.cases = [failure("k", reproduce=shlex.join(["kernelwatch", "compare", *both.flags()]))]
    page = report_as_markdown(report)
    assert '--base-env "existing:$BASE_PYTHON" --head-env "existing:$HEAD_PYTHON"\n' in page
    assert "Set `BASE_PYTHON`" in page
