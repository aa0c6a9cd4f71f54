"""kernelwatch's version, which pyproject.toml reads from here. An sdist has it in PKG-INFO instead.

It is the commit's time and hash, and not a count or a tag, so a shallow clone gives the same as a whole one.
"""

import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

_SERIES = "0.1"
_ARCHIVED = "$Format:%ct %H$"  # `git archive` fills this in; see .gitattributes


def version() -> str:
    commit = re.fullmatch(r"(\d+) ([0-9a-f]+)", _checked_out() or _ARCHIVED)
    if not commit:
        return f"{_SERIES}.0+unknown"
    return f"{_SERIES}.{datetime.fromtimestamp(int(commit[1]), UTC):%Y%m%d%H%M%S}+g{commit[2][:10]}"


def _checked_out() -> str:
    # Named outright, or git would describe another repository that holds a copy of this tree.
    git_dir = Path(__file__).resolve().parents[1] / ".git"
    command = ["git", f"--git-dir={git_dir}", "log", "-1", "--no-show-signature", "--format=%ct %H"]
    with suppress(FileNotFoundError):  # git is not installed
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return ""
