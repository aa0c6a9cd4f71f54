"""Findings in the edited sources that a case loads."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kernelwatch.change_impact.change import Change, Edit
from kernelwatch.explain.findings import Finding
from kernelwatch.formatting.sentences import listed, quoted

_LOOP = re.compile(r"^([ \t]*)for\b *(?:\( *(?:[\w:]+ +)*(\w+) *=|(\w+) +in\b)", re.MULTILINE)
_SUBSCRIPT = re.compile(r"\w+(?:\[[^\]\n]*\])+")
_DEFINITION = re.compile(r"\s*(?:async )?def (\w+)|(?!(?:if|for|while|switch)\b)\w[^(=;]*?(\w+) *\([^;]*$")
_ATTRIBUTE = re.compile(r"__(attribute|launch_bounds)__ *\((\(.*?\))?.*?\)")
_MOST_FILES = 3
_LONGEST_FILE = 20_000  # lines; the diff takes quadratic time


def edit_findings(change: Change, edits: Sequence[Edit]) -> Iterator[Finding]:
    for edit in edits:
        yield from swapped_loops(edit)
    for edit in edits[:_MOST_FILES]:
        commits = [f"{commit} ({quoted(subject)})" for commit, subject in change.commits_to(edit.path)]
        where = f" in {listed(commits)}" if commits else ""
        summary, functions = summary_of(edit)
        yield Finding(
            "files", f"It loads {quoted(edit.path)}, which changed{where}{summary}.", None, functions
        )
    if others := [quoted(each.path) for each in edits[_MOST_FILES:]]:
        yield Finding("files", f"It also loads {listed(others)}, which changed.")


def summary_of(edit: Edit) -> tuple[str, list[str]]:
    """The edit in words, as the end of a sentence, and the functions that it touches."""
    before, after = edit.before.splitlines(), edit.after.splitlines()
    if not after or len(after) > _LONGEST_FILE or "\0" in edit.after:
        return "", []
    steps = [
        each for each in difflib.SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"
    ]
    removed = [line for _, first, end, _, _ in steps for line in before[first:end] if line.strip()]
    added = [at for *_, first, end in steps for at in range(first, end) if after[at].strip()]
    places = added or [max(0, first - 1) for *_, first, _ in steps]
    functions = list(map(quoted, dict.fromkeys(filter(None, (_function_at(after, at) for at in places)))))
    where = f" in {listed(functions)}" if functions else ""
    match removed, [after[at] for at in added]:
        case [old], [new]:
            return f":{where and where + ','} {quoted(old)} became {quoted(new)}", functions
        case ([], [line]) | ([line], []):
            return f": {quoted(line)} was {'added' if added else 'removed'}{where}", functions
    return f": {len(added)} lines added and {len(removed)} removed{where}", functions


def swapped_loops(edit: Edit) -> Iterator[Finding]:
    """Finds a loop interchange: the same loops around the same subscripts, nested in another order."""
    before, after = (list(_LOOP.finditer(text)) for text in edit[1:])
    old, new = ([each[2] or each[3] for each in loops] for loops in (before, after))
    differing = [at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    if not differing or Counter(old) != Counter(new):
        return
    outer = differing[0]
    inner = next((at for at in differing if new[at] == old[outer]), outer)
    if len(after[inner][1]) <= len(after[outer][1]):
        return
    kept = set(_SUBSCRIPT.findall(edit.before))
    subscripts = _SUBSCRIPT.findall(edit.after, after[inner].end())
    walked = [each for each in subscripts if {new[outer], new[inner]} <= set(re.findall(r"\w+", each))]
    if walked and walked[0] in kept:
        line = edit.after.count("\n", 0, after[outer].start()) + 1
        text = (
            f"The loop order at {quoted(f'{edit.path}:{line}')} was swapped: {quoted(new[inner])} now runs "
            f"inside {quoted(new[outer])}, so {quoted(walked[0])} goes through memory with another stride."
        )
        yield Finding("loop_order", text)


def _function_at(lines: Sequence[str], at: int) -> str | None:
    """The name of the function that line `at` is in. A decorator belongs to the function below it."""
    order = range(at, len(lines)) if lines[at].lstrip().startswith("@") else range(at, -1, -1)
    for index in order:
        if match := _DEFINITION.match(_ATTRIBUTE.sub("", lines[index])):
            return match[1] or match[2]
        if re.match(r"\w", lines[index]):
            return None
    return None
