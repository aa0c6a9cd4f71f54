"""Notes on what a change edits besides the kernels: the suite, the settings, the build, submodules."""

import ast
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from kernelwatch.builds.checkouts import edited_between, moved_submodules
from kernelwatch.builds.configurations import Configuration, differing_keys, section_in
from kernelwatch.gate.suite_layout import KERNEL_SOURCES
from kernelwatch.system.git import git

_NOT_BENCHMARKS = (".md", ".csv", ".pyc", *KERNEL_SOURCES)
_BUILD_KEYS = {"build_command", "install_command", "repo_subdir", "matrix"}
_ENVIRONMENT_KEYS = {"python", "pythons", "include", "exclude", "environment_type", "conda_environment_file"}


def notes_on_edits(
    config: Configuration,
    root: Path,
    base: str,
    head: str,
    shares_environment: bool = True,
    places: Sequence[str] = (),
) -> list[str]:
    """`places` are those of the tests and scripts."""
    files_by_edit: dict[str, list[str]] = {}
    for name in edited_between(root, base, head):
        for edit in dict.fromkeys(_edits_in(config, root, name, (base, head), shares_environment, places)):
            files_by_edit.setdefault(edit, []).append(name)
    notes = [f"The change edits {edit.format(', '.join(names))}." for edit, names in files_by_edit.items()]
    for path, old, new in moved_submodules(root, base, head):
        notes.append(f"Each side has its own commit of the submodule {path}: {old[:10]} -> {new[:10]}.")
    return notes


def _edits_in(
    config: Configuration,
    root: Path,
    name: str,
    commits: tuple[str, str],
    shares_environment: bool,
    places: Sequence[str],
) -> Iterator[str]:
    """Describes what the change edits in this file. Each text has a `{}` for the names of the files."""
    path, suite = Path(name), config.in_repository(config.benchmark_dir)
    if shares_environment and fnmatch(path.name, "*environment.y*ml"):
        yield "a dependency in {}, but both sides shared one environment"
    elif config.file and path == config.in_repository(config.file):
        if config.edited_settings:
            yield f"the gate's {', '.join(config.edited_settings)} in {{}}; base's settings judged both sides"
        before, after = map(config.at, commits)
        keys = differing_keys(before, after) if before and after else set()
        if before and after and "python" in differing_keys(section_in(before), section_in(after)):
            keys.add("python")
        if keys & _BUILD_KEYS:
            yield f"{', '.join(sorted(keys & _BUILD_KEYS))} in {{}}; each side was built with its own"
        if shares_environment and keys & _ENVIRONMENT_KEYS:
            named = ", ".join(sorted(keys & _ENVIRONMENT_KEYS))
            yield f"{named} in {{}}, but both sides shared one environment"
    elif any(map(path.is_relative_to, filter(None, [suite, *places]))) and path.suffix not in _NOT_BENCHMARKS:
        versions = (git(root, "cat-file", "blob", f"{each}:{name}", check=False) for each in commits)
        aspects = edited_aspects(*versions) if path.suffix == ".py" else ["benchmark"]
        yield from (f"a {aspect} in {{}}; base's suite judged the cases that it has" for aspect in aspects)


def edited_aspects(before: str, after: str) -> list[str]:
    """What differs between two versions of a benchmark module, formatting and comments aside."""
    try:
        old, new = _aspects(ast.parse(before)), _aspects(ast.parse(after))
    except (SyntaxError, ValueError):
        return ["benchmark"]
    changed = [aspect for aspect in old if old[aspect] != new[aspect]]
    return [aspect for aspect in changed if aspect != "benchmark"] or changed


def _aspects(module: ast.Module) -> dict[str, list[str]]:
    nodes = list(ast.walk(module))
    assignments = (node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return {
        "tolerance": [text for text in map(ast.unparse, assignments) if "tolerance" in text.casefold()],
        "reference": [ast.dump(node) for node in functions if "reference" in node.name],
        "benchmark": [ast.dump(module)],
    }
