"""The working tree as a commit on no branch. Its objects stay out of the user's repository."""

import atexit
import fcntl
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from kernelwatch.builds.build_products import products_among
from kernelwatch.builds.checkouts import LONG_AGO, SUBMODULE, submodules
from kernelwatch.system.git import borrow_objects, commit_tree, git, inside_git

_SUBJECT = "Uncommitted work"
_ALWAYS_READ_BYTES = 2**24  # a larger file is read only if its size or one of its times has changed
_MARKS_AN_ENVIRONMENT = ("/pyvenv.cfg", "/conda-meta/history")
# The user's settings may let git assume that a file is unchanged, or leave traces in the repository.
_GIT_SETTINGS = (
    *("core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false", "core.fsmonitor=false"),
    *(
        "core.sparseCheckout=false",
        "core.splitIndex=false",
        "core.untrackedCache=false",
        "index.sparse=false",
    ),
    *("core.hooksPath=/dev/null", "core.looseCompression=1", "core.safecrlf=false"),
)


def snapshot(root: Path, outputs: Sequence[Path], stores: Path) -> str:
    """Commits the working tree and returns the hash. The objects lie in `stores` until this process ends."""
    store = _new_store(stores)
    settings = [word for each in (*_GIT_SETTINGS, f"lfs.storage={store}/lfs") for word in ("-c", each)]
    borrow_objects(root, inside_git(root, "objects"), store / "objects")
    in_store = {"GIT_OBJECT_DIRECTORY": str(store / "objects")}
    git_in_store = partial(git, root, *settings, check=True, GIT_INDEX_FILE=str(store / "index"), **in_store)

    # A new index has no cached file times, and no assume-unchanged flags.
    entries, to_read = "", _new_files(root, outputs)
    touched = set(git(root, *settings, "diff-files", "--name-only", "--ignore-submodules", "-z").split("\0"))
    for entry in git(root, *settings, "ls-files", "-z", "-v", "--stage").split("\0")[:-1]:
        facts, _, name = entry.partition("\t")
        tag, mode, content, _ = facts.split()
        if mode != SUBMODULE and (root / name).is_dir() and not (root / name).is_symlink():
            continue  # a folder has taken the file's place
        entries += f"{mode} {content}\t{name}\0"
        if tag in "Ss" and not os.path.lexists(root / name):  # outside a sparse checkout
            continue
        if tag != "H" or name in touched or not _is_large(root / name):
            to_read.append(name)
    git_in_store("update-index", "-z", "--index-info", feed=entries)
    files = "".join(f"{name}\0" for name in to_read)
    git_in_store("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=files)
    for path in submodules(root):
        if (root / path / ".git").exists():
            git_in_store(
                "update-index",
                "--add",
                "--cacheinfo",
                SUBMODULE,
                snapshot(root / path, outputs, stores),
                path,
            )
    tree = git_in_store("write-tree", "--missing-ok").strip()  # as in a partial clone
    head, tree_of_head = git(root, "rev-parse", "HEAD", "HEAD^{tree}").split()
    if tree == tree_of_head:
        return head
    # A fixed date, so that the same files give the same commit, which then needs no new build.
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
    return commit_tree(root, tree, head, _SUBJECT, "", **in_store, **dates)


def is_snapshot(root: Path, commit: str) -> bool:
    date_and_subject = git(
        root, "log", "-1", "--no-show-signature", "--format=%ct %s", commit, "--", check=False
    )
    return date_and_subject.strip() == f"{LONG_AGO} {_SUBJECT}"


def _new_files(root: Path, outputs: Sequence[Path]) -> list[str]:
    """The untracked files that `git add` would take, except for environments and the products of builds."""
    excluded = [f"--exclude=/{each.relative_to(root)}/" for each in outputs if root in each.parents]
    new = git(root, "ls-files", "-z", "--others", "--exclude-standard", *excluded).split("\0")[:-1]
    environments = tuple(_environments_among(new))
    new = [name for name in new if not name.startswith(environments) and "__pycache__/" not in name]
    return sorted(set(new) - products_among(root, new))


def _environments_among(names: Sequence[str]) -> Iterator[str]:
    for mark in _MARKS_AN_ENVIRONMENT:
        yield from (f"{name.removesuffix(mark)}/" for name in names if name.endswith(mark))


def _is_large(path: Path) -> bool:
    return os.path.lexists(path) and path.lstat().st_size > _ALWAYS_READ_BYTES


def _new_store(stores: Path) -> Path:
    """A new, locked folder for git's objects. Unlocked ones, left by killed commands, are removed."""
    stores.mkdir(parents=True, exist_ok=True)
    for earlier in stores.iterdir():
        with suppress(OSError), (earlier / "lock").open("r+") as other:
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - earlier.stat().st_mtime > 10:  # a newer one may be about to be locked
                shutil.rmtree(earlier)
    store = Path(mkdtemp(dir=stores)).resolve()
    with suppress(OSError):  # where there are no locks, nothing is removed either
        fcntl.flock(os.open(store / "lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)
    atexit.register(shutil.rmtree, store, ignore_errors=True)
    (store / "objects").mkdir()
    return store
