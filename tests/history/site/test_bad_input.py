import json
import math
import shutil

import pytest

from kernelwatch.history.storage.result_file import ResultFile
from kernelwatch.system.git import git
from scripts.site_figures.generated import Generated, Reading
from support.sites import ONE_CASE, data_of, feed_of, history_of, publish, regressions_of, small_history

pytestmark = pytest.mark.slow

TIME = "suite.Kernel.time_forward"


def file_of(generated, commit, suffix=".json"):
    return next(generated.results.glob(f"box/{commit[:8]}-*{suffix}"))


def edit_rows(generated, commit, **columns):
    result = ResultFile.read(file_of(generated, commit))
    for row in result.rows.values():
        row.update(columns)
    result.save(generated.results)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_file_that_cannot_be_read_is_named_and_the_rest_is_published(tmp_path):
    generated, commits = small_history(tmp_path, commits=12)
    good = json.loads(file_of(generated, commits[0]).read_text())
    spoilt = {
        1: json.dumps(good)[:200],
        2: "",
        3: '["a", "list"]',
        4: json.dumps(good | {"version": 3}),
        5: json.dumps(good | {"commit_hash": "f" * 40}),
        6: json.dumps(good | {"results": {TIME: [["fast"], [["'a'"]]]}}),
        7: json.dumps(good | {"results": {TIME: [[1.0, 2.0], [["'a'"]]]}}),
        8: json.dumps(good | {"date": 1e300}),
    }
    named = [file_of(generated, commits[position]) for position in spoilt]
    for path, text in zip(named, spoilt.values(), strict=True):
        path.write_text(text)
    for path, content in {
        generated.results / "box/photo.json": b"\x89PNG\xff",
        generated.results / "box/machine.json": b"{",
        file_of(generated, commits[9], ".kernelwatch"): b'{"format": 1, "cases": {"a": 1}}',
    }.items():
        path.write_bytes(content)
        named.append(path)
    file_of(generated, commits[10]).write_text(
        file_of(generated, commits[10]).read_text(), encoding="utf-8-sig"
    )
    before = contents(generated.results)

    output = publish(tmp_path)
    assert [path.name for path in named if path.name not in output] == []
    assert history_of(tmp_path / ".asv/html", "kernel")["x"] == [0, 9, 10, 11]
    assert regressions_of(tmp_path / ".asv/html") == {}
    assert json.loads((tmp_path / ".asv/html/index.json").read_text())["machines"]["box"]["cpu"] == "Some CPU"
    assert contents(generated.results) == before


@pytest.mark.parametrize("spoilt", [range(12), [3, 7]], ids=["all", "some"])
def test_infinity_and_nan_neither_crash_nor_hang(tmp_path, spoilt):
    generated, commits = small_history(tmp_path, commits=12)
    for position in spoilt:
        edit_rows(
            generated, commits[position], result=[[math.inf, -math.inf, 1e308, math.nan][position % 4 - 1]]
        )
    edit_rows(generated, commits[1], stats_ci_99_a=[0.0], stats_ci_99_b=[1e-320], stats_q_25=[math.nan])
    edit_rows(generated, commits[2], stats_ci_99_a=[-math.inf], stats_q_75=[math.inf])
    assert "holds an infinite value" in publish(tmp_path)
    series = history_of(tmp_path / ".asv/html", "kernel")
    assert [x for x, value in zip(series["x"], series["value"], strict=True) if value] == sorted(
        {*range(12)} - {*spoilt}
    )


def test_a_commit_that_did_not_build_counts_only_while_it_is_the_last(tmp_path):
    generated, commits = small_history(tmp_path, commits=6)
    for commit in (commits[2], commits[5]):
        edit_rows(generated, commit, result=None)
        file_of(generated, commit, ".kernelwatch").unlink()
    publish(tmp_path)
    assert regressions_of(tmp_path / ".asv/html") == {"kernel": [("not running", 5, 1)]}
    publish(tmp_path, "main~1", "--html-dir", "earlier")
    assert regressions_of(tmp_path / "earlier") == {}
    assert history_of(tmp_path / "earlier", "kernel")["x"] == [0, 1, 2, 3, 4]


def test_plain_cases_that_a_run_left_out_raise_no_alarm_on_a_branch_that_only_the_remote_has(tmp_path):
    generated, commits = small_history(tmp_path, commits=3)
    suite = json.loads((generated.results / "benchmarks.json").read_text())
    for name in ("some", "all"):
        suite[name] = {
            "name": name,
            "params": [["1", "2"]],
            "param_names": ["n"],
            "type": "track",
            "unit": "x",
        }
    (generated.results / "benchmarks.json").write_text(json.dumps(suite))
    for commit, value in zip(commits, [1.0, 1.0, math.nan], strict=True):
        result = ResultFile.read(file_of(generated, commit))
        for name, values in {"some": [1.0, value], "all": [value, value]}.items():
            result.rows[name] = {"result": values, "params": [["1", "2"]]}
        result.save(generated.results)
    git(tmp_path, "update-ref", "refs/remotes/origin/release", "main")
    generated.configure(branches=["release"])
    publish(tmp_path)
    assert sorted(regressions_of(tmp_path / ".asv/html")) == ["all(1)", "all(2)"]


def test_a_failed_publish_leaves_the_previous_site_whole(tmp_path):
    generated, _ = small_history(tmp_path)
    publish(tmp_path, GITHUB_SERVER_URL="https://example.invalid", GITHUB_REPOSITORY="a/b")
    assert data_of(tmp_path / ".asv/html")["commit_url"] == "https://example.invalid/a/b/commit/"
    before = contents(tmp_path / ".asv")

    generated.configure(
        regressions_thresholds={"suite": "lots"}
    )  # asv finds this after writing most of its site
    assert "Non-float threshold" in publish(tmp_path, expect=1)
    generated.configure(branches=["trunk"])
    assert "no branch 'trunk'" in publish(tmp_path, expect=1)
    generated.configure()
    assert "would remove" in publish(tmp_path, "--html-dir", ".asv", expect=1)
    assert contents(tmp_path / ".asv") == before
    assert sorted(path.name for path in (tmp_path / ".asv").iterdir()) == ["html", "results"]

    (generated.results / "benchmarks.json").write_text('{"version": 2, "sui')
    assert "just-discover" in publish(tmp_path, expect=1)
    shutil.rmtree(generated.results)
    assert "there are no results" in publish(tmp_path, expect=1)
    assert (tmp_path / ".asv/html/index.html").exists()


def test_users_text_stays_text_in_the_feed_and_an_entry_keeps_its_id(tmp_path):
    def reading(position, machine, case):
        return Reading(status="wrong", reason=f"<b>{position}\x1b") if position else Reading()

    Generated(tmp_path, ["kernel"], ONE_CASE, {"box": "none"}).make(["a", "<b>\x01&", "c"], reading)
    publish(tmp_path, "main~1", "--html-dir", "earlier")
    publish(tmp_path)
    (earlier,), (entry,) = feed_of(tmp_path / "earlier"), feed_of(tmp_path / ".asv/html")
    assert entry["title"].endswith("<b>\\x01&")
    assert "&lt;b&gt;" in entry["content"] and "<b>" not in entry["content"]
    assert entry["id"] == earlier["id"]
