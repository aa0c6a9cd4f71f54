"""A commit's files in a folder, with those of its submodules."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from kernelwatch.builds.build_products import products_among
from kernelwatch.system.files import write_atomically
from kernelwatch.system.git import borrowed_objects, git, inside_git

SUBMODULE = "160000"  # git's file mode for a submodule
LONG_AGO = 946_684_800  # the year 2000, which a wheel can still hold


def check_out(source: Path, commit: str, target: Path) -> None:
    """Checks out a commit with its submodules, even one on no branch, as a shallow submodule may have."""
    if git(source, "config", "--get-regexp", r"^remote\..*\.promisor$", check=False):
        git(source, "archive", "--output=/dev/null", commit)  # a partial clone fetches what it lacks
    git(source, "clone", "--quiet", "--shared", "--no-checkout", ".", str(target))
    folders = dict.fromkeys([inside_git(source, "objects"), *borrowed_objects(source)])
    (target / ".git/objects/info/alternates").write_text("".join(f"{each}\n" for each in folders))
    if (shallow := inside_git(source, "shallow")).exists():
        shutil.copy(shallow, target / ".git/shallow")
    git(target, "checkout", "--quiet", "--force", "--detach", commit)
    for name in products_among(target, git(target, "ls-files", "-z").split("\0")):
        # A build would take a committed binary for up to date.
        os.utime(target / name, (LONG_AGO, LONG_AGO), follow_symlinks=False)
    for path, pinned in submodules(target).items():
        if (source / path / ".git").exists() and git(source / path, "cat-file", "-t", pinned, check=False):
            check_out(source / path, pinned, target / path)
        else:  # a relative URL is resolved against the project's own origin
            origin = git(source, "remote", "get-url", "origin", check=False).strip() or str(source)
            settings = ["-c", "protocol.file.allow=always"]
            git(target, "remote", "set-url", "origin", origin)
            git(target, *settings, "submodule", "update", "--init", "--recursive", "--", path)


def tracked_in(root: Path) -> set[str]:
    """The files in the index, and in those of the submodules."""
    names = set[str]()
    for entry in git(root, "ls-files", "-z", "--stage").split("\0")[:-1]:
        name = entry.partition("\t")[2]
        if entry.startswith(SUBMODULE) and (root / name / ".git").exists():
            names.update(f"{name}/{each}" for each in tracked_in(root / name))
        else:
            names.add(name)
    return names


def edited_between(root: Path | str, base: str, head: str) -> list[str]:
    return git(root, "diff", "--name-only", "--no-renames", "-z", base, head, "--").split("\0")[:-1]


def hide_from_git(folder: Path) -> None:
    """Writes a .gitignore into a folder of generated files, so that `git status` stays as it was."""
    if not (folder / ".gitignore").exists() and not Path.cwd().is_relative_to(folder.resolve()):
        write_atomically(folder / ".gitignore", b"*\n")


def redirect_links(checkout: Path, tree: Path) -> None:
    """Points committed symlinks that lead into the working tree at the checkout's copy of their target."""
    for link in filter(Path.is_symlink, (checkout / name for name in tracked_in(checkout))):
        target = Path(os.path.realpath(tree / link.parent.relative_to(checkout) / link.readlink()))
        committed = checkout / target.relative_to(tree) if target.is_relative_to(tree) else None
        if (
            committed
            and committed != link
            and committed.exists()
            and not link.resolve().is_relative_to(checkout.resolve())
        ):
            link.unlink()
            link.symlink_to(os.path.relpath(committed, link.parent))


def moved_submodules(root: Path, base: str, head: str) -> Iterable[tuple[str, str, str]]:
    """The path of each submodule that the change moves, with its commit on base and on head."""
    fields = git(root, "diff-tree", "-r", "-z", "--ignore-submodules=none", base, head).split("\0")
    for entry, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old, new, _ = entry.removeprefix(":").split()
        if old_mode == new_mode == SUBMODULE:
            yield path, old, new


def submodules(root: Path) -> dict[str, str]:
    """Each submodule's commit, by path. A nested repository that .gitmodules does not list is left out."""
    entries = (entry.partition("\t") for entry in git(root, "ls-files", "-z", "--stage").split("\0"))
    commits = {path: entry.split()[1] for entry, _, path in entries if entry.startswith(SUBMODULE)}
    listed = git(root, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$", check=False)
    return {path: commit for path, commit in commits.items() if f"\n{path}\0" in listed}
