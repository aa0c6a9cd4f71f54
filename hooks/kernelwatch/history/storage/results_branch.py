"""The branch that keeps the results. It only ever moves forward."""

import random
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from kernelwatch.history.storage.details import SUFFIX, Details, lost_jobs
from kernelwatch.history.storage.joining import Merged, merge_results
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import commit_tree, git

NAME = "kernelwatch-results"
_REMOTE = "origin"
_REF = f"refs/heads/{NAME}"
_TRACKING_REF = f"refs/remotes/{_REMOTE}/{NAME}"
_MOST_ATTEMPTS = 50  # a push is retried only if another job's push came first
_LONGEST_PAUSE_SECONDS = 5.0


def fetched_tip(checkout: Path) -> str | None:
    return git(checkout, "for-each-ref", "--format=%(objectname)", _TRACKING_REF).strip() or None


def measured_commits(checkout: Path, tip: str) -> dict[str, list[str]]:
    """Each commit's result files, by the first eight digits of its hash."""
    files = defaultdict(list)
    for name in git(checkout, "ls-tree", "-r", "-z", "--name-only", "--full-tree", tip).split("\0"):
        if name.endswith(".json"):
            files[Path(name).name[:8]].append(name)
    return dict(files)


def lacks_a_job(checkout: Path, tip: str, result_files: Sequence[str]) -> bool:
    """Whether a job of that commit was lost, or ran out of time."""
    files = []
    for name in result_files:
        text = git(checkout, "cat-file", "blob", f"{tip}:{Path(name).with_suffix(SUFFIX)}", check=False)
        with suppress(ValidationError):  # `kernelwatch regressions` names a damaged file
            files.append(Details.model_validate_json(text))
    if any(each.shards for each in files):
        return lost_jobs(files) is not None
    return any(each.unfinished for each in files)


def copy_out(checkout: Path, tip: str, folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        _git_in(folder, checkout, Path(scratch))("read-tree", "--reset", "-u", tip)


def store(checkout: Path, sources: Sequence[Path], results_dir: Path) -> Merged:
    """Add the sources to the branch, then copy the whole branch to `results_dir`."""
    with TemporaryDirectory() as folder:
        tree = Path(folder, "results")
        tree.mkdir()
        in_tree = _git_in(tree, checkout, Path(folder))
        tip = _fetch(checkout)
        for attempt in range(_MOST_ATTEMPTS):
            if tip:
                in_tree("read-tree", "--reset", "-u", tip)
            # Results that predate the branch are merged in too, or the final copy would overwrite them.
            merged = merge_results([results_dir, *sources], tree)
            in_tree("add", "--all", "--force")
            content = in_tree("write-tree").strip()
            if not merged.files or (tip and content == git(checkout, "rev-parse", f"{tip}^{{tree}}").strip()):
                break
            commit = commit_tree(checkout, content, tip, "Add results", "kernelwatch@localhost")
            try:
                git(checkout, "push", "--quiet", _REMOTE, f"{commit}:{_REF}")
                break
            except BadInputError:
                time.sleep(random.uniform(0, min(0.2 * (attempt + 1), _LONGEST_PAUSE_SECONDS)))
                tip, earlier = _fetch(checkout), tip
                if tip == earlier:  # no other job has pushed: the push itself is refused
                    raise
        else:
            raise BadInputError(f"other jobs moved the branch {NAME} {_MOST_ATTEMPTS} times; try again")
        shutil.copytree(tree, results_dir, dirs_exist_ok=True)
    return merged


def _git_in(tree: Path, checkout: Path, scratch: Path) -> Callable[..., str]:
    """git on another tree of the same repository, with an index of its own."""
    git_dir = git(checkout, "rev-parse", "--absolute-git-dir").strip()
    return partial(git, tree, GIT_DIR=git_dir, GIT_WORK_TREE=str(tree), GIT_INDEX_FILE=str(scratch / "index"))


def _fetch(checkout: Path) -> str | None:
    if not git(checkout, "ls-remote", _REMOTE, _REF):
        return None
    git(checkout, "fetch", "--quiet", "--no-tags", _REMOTE, f"+{_REF}:{_TRACKING_REF}")
    return fetched_tip(checkout)
