"""Findings in the edits that a case ran."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kernelwatch.explain.commits import Commits, EditingCommit
from kernelwatch.explain.edits import Edit, Edits
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.ordering import explains_most
from kernelwatch.explain.parts import SourcePart
from kernelwatch.explain.suspects import SEEN, Suspect, Use
from kernelwatch.formatting.sentences import listed, quoted

_LOOP = re.compile(r"^([ \t]*)for\b *(?:\( *(?:[\w:]+ +)*(\w+) *=|(\w+) +in\b)", re.MULTILINE)
_SUBSCRIPT = re.compile(r"\w+(?:\[[^\]\n]*\])+")
_MOST_EDITS = 3
_LONGEST_PART = 5_000  # lines; the diff takes quadratic time


def edit_findings(commits: Commits, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    """`suspects` are in the order to report."""
    timed = [each for each in suspects if each.shift]
    for suspect in timed or suspects:
        yield from swapped_loops(suspect.edit)
    shown = list(dict.fromkeys([*suspects[:1], *(rival for each in suspects[:1] for rival in each.rivals)]))
    shown += [each for each in (timed if explains_most(timed) else suspects) if each not in shown]
    for suspect in (shown := shown[:_MOST_EDITS]):
        text = f"{_subject(suspect)} {_history(commits, suspect.edit)}{summary_of(suspect.edit)}."
        share = suspect.shift.reported_share if suspect.shift else None
        names = listed([quoted(each.edit.name) for each in (suspect, *suspect.rivals)], conjunction="or")
        kind = "rival_files" if suspect in suspects[0].rivals else "files"
        yield Finding(kind, text, None, names, share, suspect.is_direct)
    if others := [each for each in suspects if each not in shown]:
        namesakes = Counter(each.edit.name for each in suspects)
        labels = [each.edit.label if namesakes[each.edit.name] > 1 else each.edit.name for each in others]
        verb = "also uses" if all(each.use in SEEN for each in others) else "may also use"
        yield Finding(
            "other_files", f"It {verb} the edit{'s' * (len(others) > 1)} to {listed([*map(quoted, labels)])}."
        )


def unseen_findings(edits: Edits, commits: Commits, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    """For a case that only loaded edited files."""
    files = list(dict.fromkeys(edits.to_file(each.edit.path) for each in suspects))
    for file in [each for each in files if not all(each.parts)][:_MOST_EDITS]:
        yield Finding("unseen_files", f"{_subject(Suspect(file, Use.LOADED))} {_history(commits, file)}.")
    if names := listed([quoted(each.path) for each in files if all(each.parts)]):
        yield Finding("unseen_files", f"It was not seen to run any of the edits, which are in {names}.")


def commit_findings(
    commits: Commits, suspects: Sequence[Suspect], behind: Sequence[EditingCommit], is_all_that_differs: bool
) -> Iterator[Finding]:
    """`behind` holds the commits of all the suspects. One alone is named by their own findings."""
    if len(behind) < 2:
        return
    lead = suspects[0]
    # An edit that no sample can show may be the cause wherever the time lies.
    unsampled = [each for each in suspects if each.use is Use.LOADED and not each.edit.is_compiled]
    possible = {commit for each in (lead, *lead.rivals, *unsampled) for commit in commits.making(each.edit)}
    if (
        lead.shift
        and explains_most([lead])
        and not lead.shift.exceeds_the_change
        and is_all_that_differs
        and len(possible) == 1
        and commits.making(lead.edit)
    ):
        text = (
            f"Of the {len(behind)} commits that edit what it runs, only {possible.pop()} edits "
            f"{quoted(lead.edit.name)}, where {lead.shift.reported_share:.0%} of the change lies."
        )
    else:
        text = f"In all, {len(behind)} commits edit what it runs: {listed(list(map(str, behind)))}."
    yield Finding("commits", text)


def library_findings(libraries: Sequence[str]) -> Iterator[Finding]:
    if libraries:
        names = listed(list(map(quoted, libraries)))
        yield Finding("build", f"The two builds of {names} differ, though no compiled source was edited.")


def _subject(suspect: Suspect) -> str:
    """The start of the sentence, up to its last verb."""
    edit, path = suspect.edit, quoted(suspect.edit.path)
    it = "Base" if suspect.is_only_on_base or not edit.parts[1] else "It"
    if edit.is_whole_file:
        return f"{it} {'loads' if edit.is_compiled or edit.path.endswith('.py') else 'reads'} {path}, which"
    if not edit.part.name:
        return f"{it} loads {path}, whose code outside any function"
    if suspect.use is Use.LOADED:
        return f"{it} loads {path}, in which {quoted(edit.name)}"
    verb = "run" if edit.part.is_function else "use"
    if suspect.use is Use.POSSIBLE:
        return f"{it} may {verb} {quoted(edit.name)} in {path}, which"
    if suspect.use is Use.PREPARED:
        it = f"Outside the timed call, {it.lower()}"
    return f"{it} {verb}s {quoted(edit.name)} in {path}, which"


def _history(commits: Commits, edit: Edit) -> str:
    what = "changed" if all(edit.parts) else "was added" if edit.parts[1] else "was deleted"
    if not (edit.part.name or edit.is_whole_file):
        what = "changed"
    if made := commits.making(edit):
        return f"{what} in {listed(list(map(str, made)))}"
    if lacking := commits.missing_from_head(edit):
        return f"differs because head lacks {listed(list(map(str, lacking)))}"
    return what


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
            return ": its indentation differs" if edit.path.endswith(".py") else ""
        case [old], [new] if old == new:
            return ": the order of its lines differs"
        case [old], [new]:
            return f": {quoted(old)} became {quoted(new)}"
        case ([], [line]) | ([line], []):
            return f": {quoted(line)} was {'added' if added else 'removed'}"
    return f": {len(added)} line{'s' * (len(added) != 1)} added and {len(removed)} removed"


def _code_lines(part: SourcePart | None, edit: Edit) -> list[str]:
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
        function = f", in {quoted(edit.name)}," if edit.part.is_function else ""
        text = (
            f"The loop order at {quoted(f'{edit.path}:{line}')}{function} was swapped: "
            f"{quoted(new[inner])} now runs inside {quoted(new[outer])}, "
            f"so {quoted(walked[0])} goes through memory with another stride."
        )
        yield Finding("loop_order", text)
