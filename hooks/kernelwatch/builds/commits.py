"""Finding commits by name, uncommitted work among them."""

from itertools import chain, zip_longest
from pathlib import Path

from kernelwatch.builds.asv_services import Repository
from kernelwatch.builds.snapshots import snapshot
from kernelwatch.builds.workspace import Workspace
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git


def resolve_commit(repository: Repository, name: str) -> str:
    if ".." in name:  # asv would take the range's last commit
        raise BadInputError(f"{name!r} is a range; name the two commits apart, as in `main HEAD`")
    # git would read a leading `-` as an option, and a leading `^` as an exclusion.
    if not name.startswith(("-", "^")) and (commit := repository.hash_of(name)):
        return commit
    root, hint = repository.git_folder, "name a branch, a tag or a hash that this clone has"
    if root and git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
        depth = git(root, "rev-list", "--count", "--first-parent", "HEAD").strip()
        hint = f"this clone is shallow, with a depth of {depth}: run `git fetch --unshallow`"
    raise BadInputError(f"unknown commit {name!r}; {hint}")


def commit_of_working_tree(workspace: Workspace) -> str:
    config, root = workspace.config, workspace.repository.git_folder
    if not root or not Path(config.repo, ".git").exists():
        raise BadInputError("uncommitted work needs a local git checkout as asv's `repo`; name a commit")
    outputs = (".asv", config.env_dir, config.results_dir, config.html_dir, workspace.settings.cache_dir)
    folders = [Path(each).resolve() for each in outputs]
    return snapshot(root.resolve(), folders, Path(config.env_dir, "snapshots"))


def commits_around(repository: Repository, commit: str) -> list[str]:
    """The commit, then its first parents and its descendants alternately, the nearest first."""
    if not (root := repository.git_folder):
        return [commit]
    earlier = git(root, "rev-list", "--first-parent", commit, "--").split()
    order = ("--reverse", "--topo-order", "--ancestry-path")
    later = git(root, "rev-list", *order, "--all", f"^{commit}", "--").split()
    return [commit, *filter(None, chain.from_iterable(zip_longest(earlier[1:], later)))]


def commit_messages(repository: Repository, *revisions: str) -> list[tuple[str, str]]:
    """The hash and the message of each commit that `git log` lists for these arguments."""
    if not (root := repository.git_folder):
        return []
    entries = git(root, "log", "-z", "--no-show-signature", "--format=%H%n%B", *revisions, "--").split("\0")
    return [(commit, message) for commit, _, message in (each.partition("\n") for each in entries[:-1])]
