"""The workflows' own `run` lines, in clones of a local bare repository. Artifacts are folders."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
import yaml

from kernelwatch.history.storage.durations import read_durations
from kernelwatch.system.git import git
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


def workflow(name):
    return yaml.safe_load((ROOT / f".github/workflows/kernelwatch-{name}.yml").read_text())


class Runners:
    def __init__(self, repo, tmp_path):
        self.remote, self._numbers = tmp_path / "remote", count()
        git(tmp_path, "init", "--bare", "--initial-branch=main", "remote")
        repo.git("remote", "add", "origin", str(self.remote))

    def job(self, name, job, event_name, event, commit, downloads=None, **variables):
        """Returns the job's exit codes, its outputs, and its temporary folder."""
        home = self.remote.with_name(f"job{next(self._numbers)}")
        git(self.remote, "clone", "--quiet", "--no-checkout", ".", str(home / "clone"))
        git(home / "clone", "checkout", "--quiet", commit)
        if commit != "main":
            git(home / "clone", "branch", "--delete", "--force", "main")
        (home / "event.json").write_text(json.dumps(event))
        for file in ("outputs", "summary"):
            (home / file).touch()
        variables = os.environ | variables
        variables |= {"GITHUB_EVENT_NAME": event_name, "GITHUB_EVENT_PATH": str(home / "event.json")}
        variables |= {"GITHUB_OUTPUT": str(home / "outputs"), "GITHUB_STEP_SUMMARY": str(home / "summary")}
        variables |= {"RUNNER_TEMP": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        codes = []
        for step in workflow(name)["jobs"][job]["steps"]:
            if "download-artifact" in step.get("uses", ""):
                for place, artifact in downloads.items():
                    shutil.copytree(
                        artifact, Path(step["with"]["path"].replace("${{ runner.temp }}", str(home)), place)
                    )
            elif "run" in step and not step.get("name", "").startswith("Install "):
                codes.append(
                    subprocess.run(["bash", "-ec", step["run"]], cwd=home / "clone", env=variables).returncode
                )
        outputs = dict(line.split("=", 1) for line in (home / "outputs").read_text().splitlines())
        return codes, outputs, home

    def matrix(self, name, event_name, event, commit):
        """The exit code and the artifact of each job that the plan asks for."""
        _, outputs, _ = self.job(name, "plan", event_name, event, commit)
        codes, artifacts = [], {}
        for entry in json.loads(outputs["matrix"])["include"]:
            code, _, home = self.job(
                name, "measure", event_name, event, commit, KERNELWATCH_JOB=json.dumps(entry)
            )
            codes += code
            artifacts[entry["name"]] = home / "shard"
        return codes, artifacts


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
    script = f'sudo() {{ echo "$@"; }}\n{step["run"]}'
    printed = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path / "asv", text=True)
    assert ("ccache" in printed) == is_installed


@pytest.mark.parametrize("name", ["gate", "comment", "history"])
def test_no_job_that_can_write_takes_a_pull_requests_code(name):
    described = workflow(name)
    for job in described["jobs"].values():
        can_write = "write" in job.get("permissions", described["permissions"]).values()
        takes_code = any("ref" in step.get("with", {}) for step in job["steps"])
        assert not can_write or (name != "gate" and not takes_code)
        assert not any("${{" in step.get("run", "") for step in job["steps"])
    assert workflow("comment")[True]["workflow_run"]["workflows"] == [
        workflow("gate")["name"]
    ]  # YAML reads `on` so
