"""The manual's GitLab job and Slurm script, run as they are written, but for a machine without a GPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.projects import ROOT, write
from support.repositories import RIGHT
from support.wheels import stand_in_wheel

pytestmark = pytest.mark.slow

SUITE = 'class Double(_Toy):\n    def kernel(self, x, y):\n        self.require("toy").double(x, y)\n'
THIS_COPY = "import os, sys\ndef main(): os.execv({0!r}, [{0!r}, '-m', 'kernelwatch', *sys.argv[1:]])"


def blocks_under(heading):
    section = (ROOT / "docs/github.md").read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    assert section.count("KERNELWATCH_REQUIRE") == 1
    section = re.sub("(KERNELWATCH_REQUIRE\\W+)cuda", r"\1cpu", section)
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def commits(repo, tmp_path):
    """Where a branch began, and its last commit, which is wrong. The main branch has moved on."""
    repo.configure(SUITE)
    wheel = stand_in_wheel(tmp_path / "wheel", THIS_COPY.format(sys.executable))
    write(repo.folder / ".github/kernelwatch-requirements.txt", str(wheel))
    base = repo.commit()
    repo.commit(RIGHT + "# since\n")
    repo.git("switch", "--create", "tuning", base)
    return base, repo.commit(RIGHT.replace("2 * x", "3 * x"))


def assert_fails_as_wrong(script, repo, commits, **variables):
    path = f"{repo.home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = os.environ | {"HOME": str(repo.home), "TMPDIR": str(repo.home), "PATH": path} | variables
    done = subprocess.run(
        ["sh", "-ec", script], cwd=repo.folder, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, "Failed: 1 wrong" in done.stdout) == (1, True), done.stdout + done.stderr
    assert (repo.report()["base"], repo.report()["head"]) == commits


def test_the_gitlab_job(repo, commits):
    (job,) = yaml.safe_load(*blocks_under("GitLab")).values()
    variables = {
        name: text.replace("$CI_PROJECT_DIR", str(repo.folder)) for name, text in job["variables"].items()
    }
    variables |= {
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": commits[0],
        "CI_COMMIT_SHA": commits[1],
        "PIP_NO_INDEX": "1",
    }
    assert_fails_as_wrong("\n".join(job["script"]), repo, commits, **variables)
    (artifacts,), (cached,) = job["artifacts"]["paths"], job["cache"]["paths"]
    assert "Failed: 1 wrong" in (repo.folder / artifacts / "latest.md").read_text()
    assert (repo.folder / cached).parent == Path(variables["KERNELWATCH_CACHE_DIR"])
    assert repo.git("status", "--short") == ""


def test_the_slurm_script(repo, commits):
    script, submission = blocks_under("Slurm")
    assert (
        "#SBATCH" not in re.split(r"^[^#\n]", script, maxsplit=1, flags=re.MULTILINE)[1]
    )  # Slurm stops there
    write(repo.folder / "gate.sbatch", script)
    write(repo.home / "bin/sbatch", '#!/bin/sh\n[ "$1" = --wait ] && shift && SLURM_JOB_ID=7 exec bash "$@"')
    (repo.home / "bin/sbatch").chmod(0o755)
    (repo.home / "envs").mkdir()
    for name in ("kernelwatch", "torch"):
        (repo.home / "envs" / name).symlink_to(sys.prefix)
    assert_fails_as_wrong(submission, repo, commits)
    assert json.loads((repo.folder / ".asv/reports/7.json").read_text())["exit_code"] == 1
