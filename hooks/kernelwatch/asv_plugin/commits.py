"""Naming commits, uncommitted work among them, and saying what else a change edits."""

from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from asv import util
from asv.repo import NoSuchNameError

from kernelwatch.asv_plugin import session
from kernelwatch.builds import checkouts, snapshots
from kernelwatch.builds.configurations import config_at, differing, in_repository
from kernelwatch.gate.suite_edits import edited_aspects
from kernelwatch.gate.suite_versions import KERNEL_SOURCES
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git, variables_for

_NO_YARDSTICK = (".md", ".csv", ".pyc", *KERNEL_SOURCES)
_BUILD_KEYS = {"build_command", "install_command", "repo_subdir", "matrix"}
_ENVIRONMENT_KEYS = {"pythons", "include", "exclude", "environment_type", "conda_environment_file"}


def resolve(repo: Any, name: str | None) -> str:
    if name and ".." in name:  # asv would take the range's last commit
        raise BadInputError(f"{name!r} is a range; name the two commits apart, as in `main HEAD`")
    try:
        if name and name.startswith(("-", "^")):  # git would read an option, or an exclusion
            raise NoSuchNameError(name)
        return str(repo.get_hash_from_name(name))
    except (NoSuchNameError, util.ProcessError, IndexError):
        hint = "name a branch, a tag or a hash that this clone has"
        if repo.dvcs == "git" and git(repo._path, "rev-parse", "--is-shallow-repository").strip() == "true":
            depth = git(repo._path, "rev-list", "--count", "--first-parent", "HEAD").strip()
            hint = f"this clone is shallow, with a depth of {depth}: run `git fetch --unshallow`"
        raise BadInputError(f"unknown commit {name!r}; {hint}") from None


def commit_of_working_tree(conf: Any, repo: Any) -> str:
    """The working tree as a commit."""
    if repo.dvcs != "git" or not Path(conf.repo, ".git").exists():
        raise BadInputError("uncommitted work needs a local git checkout as asv's `repo`; name a commit")
    outputs = [Path(folder).resolve() for folder in (".asv", conf.env_dir, conf.results_dir, conf.html_dir)]
    outputs.append(session.current().settings.cache_dir)
    commit = snapshots.snapshot(Path(repo._path).resolve(), outputs, Path(conf.env_dir, "snapshots"))
    repo._run_git = partial(repo._run_git, env=variables_for(repo._path))
    return commit


def around(repo: Any, commit: str) -> list[str]:
    """The commit, then its first parents and its descendants in turns, the nearest first."""
    if repo.dvcs != "git":
        return [commit]
    earlier = git(repo._path, "rev-list", "--first-parent", commit, "--").split()
    order = ("--reverse", "--topo-order", "--ancestry-path")
    later = git(repo._path, "rev-list", *order, "--all", f"^{commit}", "--").split()
    return [commit, *filter(None, chain.from_iterable(zip_longest(earlier[1:], later)))]


def messages_between(repo: Any, base: str, head: str) -> list[tuple[str, str]]:
    """The hash and the message of each commit that head has and base lacks."""
    if repo.dvcs != "git":
        return []
    listed = git(repo._path, "log", "-z", "--no-show-signature", "--format=%H%n%B", f"{base}..{head}", "--")
    return [(commit, message) for commit, _, message in (each.partition("\n") for each in listed.split("\0"))]


def notes_on_edits(conf: Any, repo: Any, base: str, head: str) -> list[str]:
    if repo.dvcs != "git":
        return []
    edits: dict[str, list[str]] = {}
    for name in checkouts.edited_between(repo._path, base, head):
        for what in dict.fromkeys(_edits_in(conf, repo, name, (base, head))):
            edits.setdefault(what, []).append(name)
    notes = [f"The change edits {what.format(', '.join(names))}." for what, names in edits.items()]
    for path, old, new in checkouts.moved_submodules(Path(repo._path), base, head):
        notes.append(f"Each side has its own commit of the submodule {path}: {old[:10]} -> {new[:10]}.")
    return notes


def _edits_in(conf: Any, repo: Any, name: str, commits: tuple[str, str]) -> Iterator[str]:
    path, suite = Path(name), in_repository(conf, conf.benchmark_dir)
    if fnmatch(path.name, "*environment.y*ml"):
        yield "a dependency in {}, but both sides shared one environment"
    elif path == in_repository(conf, conf.kernelwatch_file):
        if judged := getattr(conf, "kernelwatch_edited", None):
            yield f"the gate's {', '.join(judged)} in {{}}; base's settings judged both sides"
        before, after = (config_at(conf, commit) for commit in commits)
        keys = differing(before, after) if before and after else set()
        if keys & _BUILD_KEYS:
            yield f"{', '.join(sorted(keys & _BUILD_KEYS))} in {{}}; each side was built with its own"
        if keys & _ENVIRONMENT_KEYS:
            named = ", ".join(sorted(keys & _ENVIRONMENT_KEYS))
            yield f"{named} in {{}}, but both sides shared one environment"
    elif suite and path.is_relative_to(suite) and path.suffix not in _NO_YARDSTICK:
        versions = (git(repo._path, "cat-file", "blob", f"{each}:{name}", check=False) for each in commits)
        aspects = edited_aspects(*versions) if path.suffix == ".py" else ["benchmark"]
        yield from (f"a {aspect} in {{}}; base's suite judged the cases that it has" for aspect in aspects)
