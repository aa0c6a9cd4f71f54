"""Writes tests/data/release-2 with the kernelwatch of the Python that runs it. See the README there."""

import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from release.project import SECOND, ToyProject
from release.record import replace_paths


def record_history(project, out):
    for _ in range(4):
        project.measure(f"{project.commit_next()}^!", "--bench", "time_|_cpu_numpy")
    shutil.copytree(project.results, out / "results")
    project.kernelwatch("regressions", "--save-json", out / "regressions.json", expect=1)


def record_reports(project, out):
    change = project.commits[:2]
    for name, chosen, code in (
        ("failed", "^steady|^slowed|^accepted", 1),
        ("passed", "^steady|^accepted|noisy", 0),
    ):
        files = ["--save-json", out / f"{name}.json", "--save-csv", out / f"{name}.csv"]
        project.kernelwatch("compare", *change, "--bench", chosen, *files, expect=code)
    project.kernelwatch("explain", *change, "--bench", "^slowed", "--save-json", out / "explain.json")
    project.kernelwatch("race", "--over", "dtype", "--name", "steady", "--save-json", out / "race.json")


def main():
    with tempfile.TemporaryDirectory() as name:
        parent = Path(name)
        os.environ["KERNELWATCH_CACHE_DIR"] = str(parent / "cache")
        project, out = ToyProject(parent, SECOND, commits=0), parent / "out"
        out.mkdir()
        record_history(project, out)
        record_reports(project, out)
        harness = Path(find_spec("kernelwatch").origin).parent
        neutral = {project.folder: "/project", parent: "", harness: "/kernelwatch", sys.prefix: "/python"}
        replace_paths(out, neutral)
        shutil.copytree(out, SECOND, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
