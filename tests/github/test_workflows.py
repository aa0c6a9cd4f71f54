"""The workflows' own `run` lines, in clones of a local bare repository. Artifacts are folders."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from kernelwatch.history.storage.durations import read_durations
from kernelwatch.system.git import git
from support.actions import Runners, workflow
from support.projects import ROOT, write
from support.repositories import RIGHT
from support.sites import data_of, history_of, regressions_of

SUITE = """
class _Double(_Toy):
    def kernel(self, x, y):
        self.require("toy").double(x, y)

class First(_Double): pass
class Second(_Double): pass
"""
WRONG = RIGHT.replace("2 * x", "3 * x")


@pytest.mark.slow
def test_a_forks_pull_request_gets_its_verdict_summary_and_comment(repo, tmp_path, github):
    repo.configure(SUITE, shards=2)
    runners, merge_base = Runners(repo, tmp_path), repo.commit()
    repo.git("switch", "--create", "tuning")
    head = repo.commit(WRONG)
    repo.git("switch", "main")
    moved_on = repo.commit(RIGHT + "# since\n")
    repo.git("push", "--all", "origin")
    request = {"head": {"sha": head, "repo": {"id": 2}}, "base": {"sha": moved_on}}
    happening = ("pull_request", {"repository": {"id": 1}, "pull_request": request}, head)

    codes, shards = runners.matrix("gate", *happening)
    assert codes == [0, 0]
    codes, _, home = runners.job("gate", "verdict", *happening, downloads=shards)
    report = json.loads((home / "report/latest.json").read_text())
    assert (codes[-1], report["base"], report["head"], report["problem"]) == (1, merge_base, head, None)
    assert "**Failed: 2 wrong.**" in (home / "summary").read_text()

    github.open_pull(head)
    finished = ("workflow_run", github.finished_run(head), "main")
    assert runners.job("comment", "comment", *finished, {"": home / "report"}, **github.variables)[0] == [0]
    assert "**Failed: 2 wrong.**" in github.comments[0]["body"]

    approval = {"event": "workflow_dispatch", "display_title": f"kernelwatch gate on {head}"}
    finished = ("workflow_run", github.finished_run(moved_on, conclusion="failure", **approval), "main")
    assert runners.job("comment", "comment", *finished, {"": home / "report"}, **github.variables)[0] == [
        0,
        0,
    ]
    assert [(each["commit"], each["state"]) for each in github.statuses] == [(head, "failure")]

    codes, _, home = runners.job("gate", "verdict", *happening, downloads={})
    assert (codes[-1], "No verdict" in (home / "summary").read_text()) == (3, True)


@pytest.mark.slow
def test_pushes_to_main_fill_the_results_branch_and_the_site(repo, tmp_path):
    repo.configure(SUITE, shards=2, paired_history=True)
    runners = Runners(repo, tmp_path)
    for kernel, expected in [(RIGHT, [0, 0]), (RIGHT, [0, 0]), (WRONG, [1, 1])]:
        happening = ("push", {"after": repo.commit(kernel)}, "main")
        repo.git("push", "origin", "main")
        codes, shards = runners.matrix("history", *happening)
        assert codes == expected
        codes, outputs, home = runners.job("history", "store", *happening, downloads=shards)
        assert (codes, outputs) == ([0, 0, 0], {"stored": "true"})
    assert regressions_of(home / "site") == {name: [("wrong", 2, 1)] for name in ("first", "second")}
    assert "**wrong answer** at" in (home / "summary").read_text()
    stretches = [each and each[0] for each in history_of(home / "site", "first")["paired"]]
    assert stretches == [0, 0, None]  # the anchor was found through the branch
    assert data_of(home / "site")["lines"][0]["devices"]["cpu"]["ceilings"]["bytes_per_second"] > 0
    assert len(read_durations(shards["cpu-1"])) == 2  # from the first push, through the branch


def runners_after_init(repo, tmp_path):
    """They run the workflows for an image whose Python is this one. asv could not make an environment."""
    repo.commit_all()
    repo.kernelwatch("init", "--container", "image", "--runner", "ours", "--python", sys.executable)
    config = json.loads((repo.folder / "asv.conf.json").read_text())
    config["kernelwatch"] |= {"requirements": ["./no-such-package"], "probes": False}
    write(repo.folder / "asv.conf.json", json.dumps(config))
    return Runners(repo, tmp_path, repo.folder, KERNELWATCH_GPU_KIND="cpu"), repo.commit_all()


def queued(repo, runners, base):
    """The exit code and the report for the uncommitted change, as an entry of a merge queue."""
    repo.git("switch", "--create", "gh-readonly-queue/main/pr-1")
    head = repo.commit_all()
    repo.git("push", "--all", "origin")
    happening = ("merge_group", {"merge_group": {"base_sha": base, "head_sha": head}}, head)
    _, shards = runners.matrix("gate", *happening)
    codes, _, home = runners.job("gate", "verdict", *happening, downloads=shards)
    report = json.loads((home / "report/latest.json").read_text())
    assert (list(shards), report["base"], report["head"]) == (["gpu-1"], base, head)
    return codes[-1], report


@pytest.mark.slow
def test_a_merge_queue_is_judged_by_the_projects_own_tests_in_its_own_python(repo, tmp_path):
    write(repo.folder / "pyproject.toml", '[project]\nname = "toy"\nversion = "1"')
    write(repo.folder / "toy/__init__.py", "def double(x): return 2 * x")
    write(
        repo.folder / "tests/test_speed.py",
        "import toy\ndef test_a(benchmark): assert benchmark(toy.double, 1) == 2",
    )
    runners, base = runners_after_init(repo, tmp_path)
    write(repo.folder / "toy/__init__.py", "def double(x): return 3 * x")
    code, report = queued(repo, runners, base)
    assert (code, [case["name"] for case in report["cases"]]) == (1, ["tests/test_speed.py::test_a"])


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
def test_the_gate_gets_the_objects_that_the_last_push_compiled(repo, tmp_path):
    shutil.copytree(ROOT / "examples/c-extension", repo.folder, dirs_exist_ok=True)
    runners, base = runners_after_init(repo, tmp_path)
    repo.git("push", "origin", "main")
    assert runners.matrix("history", "push", {"after": base}, "main")[0] == [0]
    repo.git("apply", "bad-commit.patch", "--include", "*smooth.c")
    assert "The build of base compiled 0 of 3 source files." in queued(repo, runners, base)[1]["notes"]


@pytest.mark.parametrize(
    ("code", "summary", "fails"), [(0, "a", 0), (1, "a", 0), (3, "a", 0), (2, "a", 1), (1, "", 1)]
)
def test_only_a_damaged_file_or_a_crash_fails_the_list_of_regressions(tmp_path, code, summary, fails):
    (step,) = [
        each for each in workflow("history")["jobs"]["store"]["steps"] if "regressions" in each.get("run", "")
    ]
    script = f'kernelwatch() {{ printf "{summary}" > "$3"; return {code}; }}\n{step["run"]}'
    variables = os.environ | {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    assert subprocess.run(["bash", "-ec", script], env=variables).returncode == fails


@pytest.mark.parametrize("name", ["gate", "history"])
@pytest.mark.parametrize(("file", "is_installed"), [("src/deep/kernel.cu", True), ("kernel.py", False)])
def test_ccache_is_installed_only_for_a_project_with_sources_to_compile(tmp_path, name, file, is_installed):
    (step,) = [each for each in workflow(name)["jobs"]["measure"]["steps"] if "ccache" in each.get("run", "")]
    git(tmp_path, "init", "--quiet")
    write(tmp_path / file, ""), write(tmp_path / "asv/asv.conf.json", "")
    git(tmp_path, "add", ".")
    write(tmp_path / "bin/sudo", '#!/bin/sh\necho "$@"'), (tmp_path / "bin/sudo").chmod(0o755)
    for program in ("git", "grep", "sh"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    variables = {"PATH": str(tmp_path / "bin"), "GITHUB_ENV": str(tmp_path / "variables")}
    printed = subprocess.check_output(
        ["sh", "-ec", step["run"]], cwd=tmp_path / "asv", env=variables, text=True
    )
    assert ("install --yes ccache" in printed, (tmp_path / "variables").exists()) == (
        is_installed,
        is_installed,
    )
