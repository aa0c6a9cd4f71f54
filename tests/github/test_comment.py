import json

import pytest
from markdown_it import MarkdownIt

from kernelwatch.cli import main
from kernelwatch.gate.report.files import save_report_json
from kernelwatch.gate.report.summary import Report
from kernelwatch.github.comment import MARKER
from kernelwatch.verdicts.comparison import Comparison
from support.actions import workflow

HEAD = "b" * 40


def report_with(verdict="unchanged", names=("gemm",), head=HEAD, **fields):
    cases = [Comparison(name=name, verdict=verdict, pairs=4, **fields) for name in names]
    return Report("a" * 40, head, cases=cases)


@pytest.fixture
def comment(github, tmp_path, monkeypatch):
    for name, value in (github.variables | {"GITHUB_EVENT_PATH": str(tmp_path / "event.json")}).items():
        monkeypatch.setenv(name, value)

    def run(report, commit=HEAD, step="comment", **fields):
        (tmp_path / "event.json").write_text(json.dumps(github.finished_run(commit, **fields)))
        path = tmp_path / "latest.json"
        path.unlink(missing_ok=True)
        if report:
            save_report_json(path, report) if isinstance(report, Report) else path.write_text(report)
        return main(["ci", step, str(path)])

    return run


def test_one_comment_is_updated_in_place_however_many_others_there_are(github, comment):
    number = github.open_pull(HEAD)
    github.add_comment(number, f"{MARKER} typed by a person", user={"login": "someone"})
    github.add_comment(number, "from a deleted account", user=None)
    for _ in range(230):
        github.add_comment(number, "another workflow's")
    others = [dict(each) for each in github.comments]
    assert comment(report_with("slower")) == 0
    assert "Failed: 1 slower" in github.comments[-1]["body"]
    assert comment(report_with("unchanged")) == 0
    assert github.comments[:-1] == others
    assert "Passed: 1 unchanged" in github.comments[-1]["body"]


def test_only_the_runs_own_pull_request_is_reached_and_only_while_it_is_at_that_commit(github, comment):
    github.open_pull(HEAD, label="other:tuning")
    own = github.open_pull(HEAD)
    assert comment(report_with(head="c" * 40), commit="c" * 40) == 0
    assert comment(report_with(), head_repository=None) == 0
    assert github.comments == []
    assert comment(report_with()) == 0
    assert [each["issue"] for each in github.comments] == [own]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (None, "left no report"),
        ("**Passed** @everyone", "is not JSON"),
        ('{"format": 1, "base": "a", "head": "b", "exit_code": 0, "cases": [{"name": "x"}]}', "verdict"),
        ("[" * 100_000, "cannot read"),
        (report_with(head="c" * 40), "another commit"),
    ],
    ids=range(5),
)
def test_without_a_usable_report_an_earlier_pass_does_not_stay_up(github, comment, report, cause):
    github.open_pull(HEAD)
    comment(report_with())
    assert comment(report) == 0
    (body,) = [each["body"] for each in github.comments]
    assert "**No verdict" in body
    assert cause in body


def test_a_forks_report_stays_text_and_within_the_limit(github, comment):
    github.open_pull(HEAD)
    text = "`` @everyone <img src=x> [link](https://example.invalid/bad) |\n# " + "é" * 500
    report = report_with("wrong", [f"{number}{text}" for number in range(2000)], reason=text, reproduce=text)
    report.machine, report.log, report.notes, report.shard = text, text * 9, [text] * 99, "1/1"
    report.sources = {f"{number}{text}": [text] * 9 for number in range(99)}
    assert comment(report) == 0
    page = MarkdownIt("commonmark").enable("table").render(github.comments[0]["body"])
    assert (page.count("<img"), page.count("<h1"), page.count("<a ")) == (0, 0, 1)


def test_a_fork_is_told_of_the_gpu_and_an_approved_run_updates_the_same_comment(github, comment, monkeypatch):
    for number in range(120):
        github.open_pull(f"{number:040}")
    own = github.open_pull(HEAD)
    monkeypatch.setenv("KERNELWATCH_GPU_RUNNER", "gpu")
    comment(report_with())
    assert f"-f commit={HEAD}" in github.comments[0]["body"]
    approved = {"event": "workflow_dispatch", "display_title": f"kernelwatch gate on {HEAD}"}
    assert comment(report_with("slower"), commit="d" * 40, head_repository={"id": 1}, **approved) == 0
    (found,) = github.comments
    assert (found["issue"], "Failed" in found["body"], "GPU runner" in found["body"]) == (own, True, False)


@pytest.mark.parametrize(
    ("report", "conclusion", "state", "text"),
    [
        (report_with(), "success", "success", "Passed: 1 unchanged"),
        (report_with("slower"), "failure", "failure", "Failed: 1 slower"),
        (report_with(), "cancelled", "error", "No verdict"),
        (report_with(head="c" * 40), "success", "error", "No verdict"),
        (report_with(names=()), "success", "error", "No verdict"),
        (None, "failure", "error", "No verdict"),
    ],
)
def test_an_approved_run_gives_its_commit_a_status(github, comment, report, conclusion, state, text):
    approved = {"event": "workflow_dispatch", "display_title": f"kernelwatch gate on {HEAD}"}
    assert comment(report, commit="d" * 40, step="status", conclusion=conclusion, **approved) == 0
    (status,) = github.statuses
    required = workflow("gate")["jobs"]["verdict"]["name"]
    assert (status["commit"], status["context"], status["state"]) == (HEAD, required, state)
    assert status["description"].startswith(text)


def test_a_fork_cannot_get_a_status_through_the_title_of_its_pull_request(github, comment):
    assert comment(report_with(), step="status", conclusion="success", display_title=HEAD) == 2
    assert github.statuses == []


def test_without_hosted_jobs_a_fork_is_told_how_it_gets_a_verdict(github, comment, monkeypatch):
    github.open_pull(HEAD)
    monkeypatch.setenv("KERNELWATCH_NO_HOSTED_JOBS", "1")
    assert comment(report_with()) == 0
    body = github.comments[0]["body"]
    assert ("Not measured" in body, f"-f commit={HEAD}" in body, "Passed" in body) == (True, True, False)


def test_without_the_label_there_is_no_comment_and_no_stale_verdict(github, comment, monkeypatch):
    monkeypatch.setenv("KERNELWATCH_LABEL", "Run benchmarks")
    github.open_pull(HEAD, labels=["docs"])
    assert (comment(None), github.comments) == (0, [])
    for labels, report, expected in [
        (["run Benchmarks"], None, "No verdict"),
        ([], report_with("slower"), "Failed"),  # the label was removed during the run
        ([], None, "lacks the label `Run benchmarks`"),
    ]:
        github.pulls.clear()
        github.open_pull(HEAD, labels=labels)
        comment(report)
        assert [expected in each["body"] for each in github.comments] == [True]


@pytest.mark.parametrize(
    ("faults", "waits", "code"),
    [
        ([("GET", 500, {}), ("GET", 503, {}), ("POST", 500, {})], [1, 2, 1], 0),
        ([("POST", 502, {})], [1], 0),
        ([("POST", 403, {"Retry-After": "17"})], [17], 0),
        ([("GET", 403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1030"})], [31], 0),
        ([("POST", 429, {})] * 2, [60, 120], 0),
        ([("GET", 429, {"Retry-After": "3000"})], [], 3),
        ([("GET", 500, {})] * 6, [1, 2, 4, 8, 16], 3),
    ],
)
def test_an_outage_or_a_rate_limit_is_waited_out_and_gives_one_comment(
    github, comment, pauses, faults, waits, code
):
    github.open_pull(HEAD)
    github.faults += faults
    assert (comment(report_with()), pauses, len(github.comments)) == (code, waits, int(code == 0))


def test_a_refusal_is_reported_at_once(github, comment, pauses, capsys):
    github.open_pull(HEAD)
    github.can_write = False
    assert comment(report_with()) == 3
    assert "403" in capsys.readouterr().out
    assert not pauses
