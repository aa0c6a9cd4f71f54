"""Building one side, and saying how that went."""

import os
from pathlib import Path
from typing import Any

from asv import util

from kernelwatch.asv_plugin.side_environment import SideEnvironment, python_of
from kernelwatch.builds.compiler_errors import complaint_in
from kernelwatch.builds.compiler_wrappers import compilation_notes
from kernelwatch.builds.snapshots import is_snapshot
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.errors import BadInputError, NotComparableError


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
    return compilation_notes(role, Path(home._path), home.checkout, home.is_new)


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
