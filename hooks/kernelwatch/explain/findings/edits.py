"""Findings in the edits that a case ran."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kernelwatch.explain.attribution import MOST_OF_THE_CHANGE
from kernelwatch.explain.edits import Commit, Edit, Edits
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.parts import Part
from kernelwatch.explain.suspects import Suspect, Use
from kernelwatch.formatting.sentences import listed, quoted

_LOOP = re.compile(r"^([ \t]*)for\b *(?:\( *(?:[\w:]+ +)*(\w+) *=|(\w+) +in\b)", re.MULTILINE)
_SUBSCRIPT = re.compile(r"\w+(?:\[[^\]\n]*\])+")
_MOST_EDITS = 3
_LONGEST_PART = 5_000  # lines; the diff takes quadratic time


def edit_findings(edits: Edits, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    """`suspects` are in the order to report."""
    if suspects and suspects[0].use is Use.UNSEEN:
        yield from _unseen(edits, suspects)
        return
    timed = [each for each in suspects if each.shift]
    for suspect in timed or suspects:
        yield from swapped_loops(suspect.edit)
    last = max(at for at, each in enumerate(suspects) if each.shift) if explains_most(timed) else _MOST_EDITS
    shown = suspects[: min(_MOST_EDITS, last + 1)]
    for suspect in shown:
        text = f"{_subject(suspect)} {_history(edits, suspect.edit)}{summary_of(suspect.edit)}."
        yield Finding("files", text, name=name_of(suspect.edit), share=suspect.shift and suspect.shift.share)
    if others := [name_of(each.edit) for each in suspects[len(shown) :]]:
        opening = "The other edits that it may use" if suspects[-1].use is Use.POSSIBLE else "Its other edits"
        yield Finding("other_files", f"{opening} are to {listed(list(dict.fromkeys(others)))}.")


def commit_findings(edits: Edits, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    """Says nothing where one commit made all the edits, since their own findings name it."""
    if len(commits := commits_behind(edits, suspects)) < 2:
        return
    lead = suspects[0]
    if lead.shift and explains_most([lead]) and len(only := edits.commits_of(lead.edit)) == 1:
        text = (
            f"Of the {len(commits)} commits that edit what it runs, only {_described(only[0])} edits "
            f"{name_of(lead.edit)}, where {lead.shift.share:.0%} of the change lies."
        )
    else:
        text = f"In all, {len(commits)} commits edit what it runs: {listed(list(map(_described, commits)))}."
    yield Finding("commits", text)


def commits_behind(edits: Edits, suspects: Sequence[Suspect]) -> list[Commit]:
    used = (each.edit for each in suspects if each.use < Use.UNSEEN)
    return list(dict.fromkeys(commit for edit in used for commit in edits.commits_of(edit)))


def library_findings(libraries: Sequence[str]) -> Iterator[Finding]:
    if libraries:
        names = listed(list(map(quoted, libraries)))
        yield Finding("build", f"The two builds of {names} differ, though no compiled source was edited.")


def explains_most(suspects: Sequence[Suspect]) -> bool:
    return sum(each.shift.share for each in suspects if each.shift) > MOST_OF_THE_CHANGE


def name_of(edit: Edit) -> str:
    return quoted(edit.part.name or edit.path)


def _unseen(edits: Edits, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    files = list(dict.fromkeys(edits.to_file(each.edit.path) for each in suspects))
    for file in [each for each in files if not all(each.parts)][:_MOST_EDITS]:
        yield Finding("unseen_files", f"{_subject(Suspect(file, Use.LOADED))} {_history(edits, file)}.")
    if names := [quoted(each.path) for each in files if all(each.parts)]:
        yield Finding(
            "unseen_files", f"It was not seen to run any of the edits, which are in {listed(names)}."
        )


def _subject(suspect: Suspect) -> str:
    """The start of the sentence, up to its last verb."""
    edit, path = suspect.edit, quoted(suspect.edit.path)
    it = "It" if edit.parts[1] else "Base"
    if edit.is_whole_file:
        return f"{it} {'loads' if edit.is_compiled or edit.path.endswith('.py') else 'reads'} {path}, which"
    if not edit.part.name:
        return f"It loads {path}, whose code outside any function"
    if suspect.use is Use.LOADED:
        return f"It loads {path}, in which {name_of(edit)}"
    verb = "run" if edit.part.is_function else "use"
    if suspect.use is Use.POSSIBLE:
        return f"{it} may {verb} {name_of(edit)} in {path}, which"
    if suspect.use is Use.PREPARED:
        it = f"Outside the timed call, {it.lower()}"
    return f"{it} {verb}s {name_of(edit)} in {path}, which"


def _history(edits: Edits, edit: Edit) -> str:
    what = "changed" if all(edit.parts) else "was added" if edit.parts[1] else "was deleted"
    if not (edit.part.name or edit.is_whole_file):
        what = "changed"
    commits = list(map(_described, edits.commits_of(edit)))
    return f"{what} in {listed(commits)}" if commits else what


def _described(commit: Commit) -> str:
    return f"{commit.hash} ({quoted(commit.subject)})"


def summary_of(edit: Edit) -> str:
    """The edit in words, as the end of a sentence."""
    if not all(edit.parts) and (edit.part.is_function or edit.is_whole_file):
        return ""
    before, after = (_code_lines(each, edit) for each in edit.parts)
    if max(len(before), len(after)) > _LONGEST_PART or any("\0" in each for each in after):
        return ""
    steps = [
        each for each in difflib.SequenceMatcher(None, before, after).get_opcodes() if each[0] != "equal"
    ]
    removed = [line for _, first, end, _, _ in steps for line in before[first:end]]
    added = [line for *_, first, end in steps for line in after[first:end]]
    match removed, added:
        case [], []:
            return ""
        case [old], [new]:
            return f": {quoted(old)} became {quoted(new)}"
        case ([], [line]) | ([line], []):
            return f": {quoted(line)} was {'added' if added else 'removed'}"
    return f": {len(added)} line{'s' * (len(added) != 1)} added and {len(removed)} removed"


def _code_lines(part: Part | None, edit: Edit) -> list[str]:
    """Without their indentation, so that a new loop around old lines is one added line."""
    lines = (each.strip() for each in (part.lines.values() if part else ()))
    return [each for each in lines if each and not (edit.path.endswith(".py") and each.startswith("#"))]


def swapped_loops(edit: Edit) -> Iterator[Finding]:
    """Finds a loop interchange: the same loops around the same subscripts, nested in another order."""
    old_text, new_text = ("\n".join(each.lines.values()) if each else "" for each in edit.parts)
    before, after = (list(_LOOP.finditer(text)) for text in (old_text, new_text))
    old, new = ([each[2] or each[3] for each in loops] for loops in (before, after))
    differing = [at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    if not differing or Counter(old) != Counter(new):
        return
    outer = differing[0]
    inner = next((at for at in differing if new[at] == old[outer]), outer)
    if len(after[inner][1]) <= len(after[outer][1]):
        return
    kept = set(_SUBSCRIPT.findall(old_text))
    subscripts = _SUBSCRIPT.findall(new_text, after[inner].end())
    walked = [each for each in subscripts if {new[outer], new[inner]} <= set(re.findall(r"\w+", each))]
    if walked and walked[0] in kept:
        line = list(edit.part.lines)[new_text.count("\n", 0, after[outer].start())]
        function = f", in {name_of(edit)}," if edit.part.is_function else ""
        text = (
            f"The loop order at {quoted(f'{edit.path}:{line}')}{function} was swapped: "
            f"{quoted(new[inner])} now runs inside {quoted(new[outer])}, "
            f"so {quoted(walked[0])} goes through memory with another stride."
        )
        yield Finding("loop_order", text)
