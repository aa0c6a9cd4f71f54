"""Building one side, and saying how that went."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from asv import util

from kernelwatch.asv_plugin.side_environment import SideEnvironment, python_of
from kernelwatch.builds.compiler_errors import complaint_in
from kernelwatch.builds.compiler_wrappers import journal_of
from kernelwatch.builds.snapshots import is_snapshot
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.errors import BadInputError, NotComparableError

_MOST_NAMED = 3


def build(conf: Any, repo: Any, home: SideEnvironment, commit: str) -> None:
    packages = Path(probe(python_of(home.shared)).packages)
    before = set(packages.glob("*"))
    try:
        home.install_project(conf, repo, commit)
    except util.ProcessError as error:
        raise _failure(_name_of(repo, commit), home, error) from None
    except (OSError, util.UserError, BadInputError) as error:
        raise NotComparableError(f"{_name_of(repo, commit)} does not build: {error}") from None
    if strays := {path.name for path in set(packages.glob("*")) - before} - {"__pycache__"}:
        home._set_installed_commit_hash(None)
        if not home.is_borrowed:
            home.shared._uninstall_project()
        raise NotComparableError(
            f"install_command put {min(strays)} where both commits would load it; use `python -m pip`"
        )
    os.utime(home._path)


def notes_on_build(role: str, home: SideEnvironment) -> list[str]:
    journal, checkout = journal_of(Path(home._path)), home.checkout.resolve()
    counts, notes = Counter(outcome for outcome, _ in journal), []
    if home.is_new and (total := counts["compiled"] + counts["reused"]):
        notes.append(f"The build of {role} compiled {counts['compiled']} of {total} source files.")
    # A setup.py may go on without an extension, and the package then falls back on slower code.
    failed = [
        file for file, outcome in {file: outcome for outcome, file in journal}.items() if outcome == "failed"
    ]
    if own := [
        str(each.relative_to(checkout)) for each in failed if each.is_relative_to(checkout) and each.exists()
    ]:
        notes.append(f"The build of {role} went on although {', '.join(own[:_MOST_NAMED])} did not compile.")
    return notes


def _failure(name: str, home: SideEnvironment, error: Any) -> NotComparableError:
    said = "\n".join(filter(None, [str(error), error.stdout, error.stderr]))
    if not (complaint := complaint_in(said, home.checkout)):
        return NotComparableError(f"{name} does not build", said)
    whole = Path(home._path, "build.log")
    whole.write_text(said, errors="replace")
    log = f"{complaint.excerpt}\nThe build's whole output is in {os.path.relpath(whole)}"
    return NotComparableError(f"{name} does not build: {complaint.first}", log)


def _name_of(repo: Any, commit: str) -> str:
    return "the working tree" if repo.dvcs == "git" and is_snapshot(Path(repo._path), commit) else commit[:10]
