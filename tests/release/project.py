"""The toy projects of tests/data/release-*, rebuilt commit for commit, and the commands run in them."""

import os
import re
import shutil
import subprocess

from support.projects import ROOT, finish, start

STORED = ROOT / "tests/data/release-1"
SECOND = ROOT / "tests/data/release-2"
MACHINE = "toy-box"
MEASURED_COMMITS = 3  # the release saw no later one
SHARDS = ("1/3", "2/3", "3/3")


class ToyProject:
    def __init__(self, parent, stored=STORED, commits=MEASURED_COMMITS):
        self._inputs = stored / "commits"
        self.folder, self._home = parent / "project", parent / "home"
        self.results = self.folder / ".asv/results"
        self.folder.mkdir()
        self._home.mkdir()
        self.commits = []
        self._git("init", "--initial-branch=main", "--object-format=sha1")
        (self.folder / ".git/info").mkdir(exist_ok=True)
        (self.folder / ".git/info/exclude").write_text(".asv\n__pycache__\n")
        for _ in range(commits):
            self.commit_next()

    def commit_next(self):
        number = len(self.commits) + 1
        shutil.copytree(
            self._inputs / str(number),
            self.folder,
            copy_function=shutil.copyfile,  # a file's mode is part of the hash
            dirs_exist_ok=True,
        )
        self._git("add", "--all")
        own = self._inputs / f"{number}.message"
        message = own.read_text() if own.exists() else f"Change {number}"
        self._git("commit", "--message", message, date=f"2026-01-0{number}T12:00:00+00:00")
        self.commits.append(self._git("rev-parse", "HEAD"))
        return self.commits[-1]

    def kernelwatch(self, *arguments, expect=0, **variables):
        return output_of(self.folder, "kernelwatch", *arguments, expect=expect, HOME=self._home, **variables)

    def asv(self, *arguments, expect=0, **variables):
        return output_of(self.folder, "asv", *arguments, expect=expect, HOME=self._home, **variables)

    def measure(self, *arguments, expect=0, **variables):
        return self.asv("run", "--machine", MACHINE, *arguments, expect=expect, **variables)

    def _git(self, *arguments, date=""):
        variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            fields = {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": date}
            variables |= {f"GIT_{role}_{field}": value for field, value in fields.items()}
        return subprocess.check_output(["git", *arguments], cwd=self.folder, env=variables, text=True).strip()


def output_of(folder, module, *arguments, expect=0, **variables):
    result = finish(start(folder, module, *arguments, **variables))
    assert result.returncode == expect, result.stdout + result.stderr
    return result.stdout


def listed(output):
    """The rows that `kernelwatch list` prints, by name."""
    header, *rows = (re.split(r" {2,}", line.strip()) for line in output.splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}
