"""The checkout's own programs, in this Python."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from scripts.gpu_check.jobs import Ended, EndOfJob, Shell

ROOT = Path(__file__).parents[2]
KERNELWATCH = (sys.executable, "-m", "kernelwatch")
_GIT = ("git", "-c", "user.name=gpu-check", "-c", "user.email=gpu-check@localhost")
_OWN_GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def saved_by(shell: Shell, *command: str | Path, cwd: Path = ROOT, **variables: str) -> tuple[Ended, Any]:
    """Runs a command that takes `--save-json`, and reads what it saved, if anything."""
    path = shell.folder / "saved.json"
    path.unlink(missing_ok=True)
    ended = shell.run(*command, "--save-json", path, cwd=cwd, **variables)
    return ended, json.loads(path.read_text()) if path.exists() else None


def commit(shell: Shell, repository: Path, message: str) -> None:
    """All that is in the folder, which need not be a repository yet."""
    for command in (("init", "-qb", "main"), ("add", "."), ("commit", "-qm", message)):
        if (ended := shell.run(*_GIT, *command, cwd=repository, **_OWN_GIT_SETTINGS)).code != 0:
            raise EndOfJob(ended.unexplained())
