"""Running git."""

import json
import os
import subprocess
from pathlib import Path

from kernelwatch.model.errors import BadInputError

# git sets these for its hooks. Left set, they would point our commands in any checkout at the user's own.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_borrowed: dict[Path, list[Path]] = {}


def git(folder: Path | str, *arguments: str, feed: str = "", check: bool = True, **variables: str) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    if borrowed := borrowed_objects(folder):
        quoted = (json.dumps(str(each), ensure_ascii=False) for each in borrowed)  # a name may have a colon
        inherited["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = os.pathsep.join(quoted)
    command, environment = ["git", *arguments], inherited | variables
    done = subprocess.run(command, cwd=folder, env=environment, input=os.fsencode(feed), capture_output=True)
    if check and done.returncode:
        verb = next(word for word in arguments if word != "-c" and "=" not in word)
        raise BadInputError(f"git {verb} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def borrow_objects(root: Path, *folders: Path) -> None:
    """From now on, this process's commands in that repository also find the objects in these folders."""
    _borrowed.setdefault(root.resolve(), []).extend(folders)


def borrowed_objects(root: Path | str) -> list[Path]:
    return _borrowed.get(Path(root).resolve(), [])


def inside_git(root: Path, name: str) -> Path:
    return (root / git(root, "rev-parse", "--git-path", name).strip()).resolve()


def commit_tree(
    folder: Path | str, tree: str, parent: str | None, message: str, email: str, /, **variables: str
) -> str:
    """A commit by kernelwatch, on no branch."""
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": "kernelwatch", f"GIT_{role}_EMAIL": email}
    arguments = ["--no-gpg-sign", *(["-p", parent] if parent else []), tree]
    return git(folder, "commit-tree", *arguments, feed=message, check=True, **variables).strip()
