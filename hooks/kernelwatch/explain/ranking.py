"""Which finding is the likeliest cause."""

from collections.abc import Sequence

from kernelwatch.explain.findings import Finding
from kernelwatch.verdicts.comparison import ReportedFinding

OF_PROGRAMS = ("recompilations", "graph_breaks", "operations", "fusions")
# A cause comes before its symptoms: float64 by accident also narrows the vectors and allocates more.
_ORDER = (
    *("mistakes", "gpu_code", *OF_PROGRAMS),
    *("loop_order", "cores", "threads", "precision", "transfers", "waits", "vectors"),
    *("copy", "flags", "launches", "subnormals", "profile", "other_precision", "divisions", "calls"),
    *("stack", "operators"),
    *("other_vectors", "line", "call_counts", "callee", "native_profile", "dependencies", "allocations"),
    *(
        "page_faults",
        "metric",
        "files",
        "rival_files",
        "build",
        "commits",
        "other_files",
        "clocks",
        "unseen_files",
    ),
)
# Where no edit ran, or no edited line has a share of the change, these are all that the commits differ in.
SURROUNDINGS = ("dependencies", "threads", "flags")
# A changed compiler flag is joined to a finding of these kinds: it is the cause, and they are the effect.
_EFFECTS_OF_FLAGS = ("cores", "vectors")
_EDITS = ("files", "rival_files", "build", "commits", "other_files", "unseen_files")
_SPEAK_FOR_THEMSELVES = ("mistakes", "gpu_code", *SURROUNDINGS, *_EDITS)
_KINDS = {
    "other_precision": "precision",
    "other_vectors": "vectors",
    "line": "profile",
    "callee": "profile",
    "native_profile": "profile",
    "build": "files",
    "rival_files": "files",
    "other_files": "files",
    "unseen_files": "files",
}
_MOST_SYMPTOMS = 5


def ranked(
    findings: Sequence[Finding], is_worse: bool | None, has_changed: bool, has_shares: bool = False
) -> list[ReportedFinding]:
    """The findings to report, likeliest cause first. An unchanged case with only edits gets none.

    `has_shares` says whether the edits' shares of the change were measured.
    """
    kept = [each for each in findings if is_worse is None or each.is_worse in (None, is_worse)]
    copies = [each for each in kept if each.kind == "copy"]  # two profilers may see the same one
    kept = [each for each in kept if each not in copies[1:]]
    kinds = {each.kind for each in kept}
    if kinds.issubset(_EDITS) and not has_changed:
        return []
    edits = [each for each in kept if each.kind == "files"]
    is_an_edit_to_blame = any(not has_shares or each.is_direct for each in edits)
    leading = ("mistakes", *(() if is_an_edit_to_blame else SURROUNDINGS))
    kept.sort(key=lambda each: (*leading, *_ORDER).index(each.kind))
    if kinds.intersection(SURROUNDINGS):
        kept = [each for each in kept if each.kind != "unseen_files"]
    if not kept:
        return []
    first, *others = _with_flags_joined(kept)
    if first.kind not in _SPEAK_FOR_THEMSELVES and edits:
        first = _naming_the_edit(first, edits)
    # The edit and its commit follow at once, since a short comment shows no more.
    close = [each for each in others if each in edits[:1] or each.kind == "rival_files"]
    close += [each for each in others if each.kind in ("dependencies", "commits")]
    symptoms = [each for each in others if each.kind not in (*_EDITS, "dependencies")][_MOST_SYMPTOMS - 1 :]
    others = [each for each in others if each not in (*close, *symptoms)]
    return [ReportedFinding(_KINDS.get(each.kind, each.kind), each.text) for each in [first, *close, *others]]


def _with_flags_joined(findings: list[Finding]) -> list[Finding]:
    flags = next((each for each in findings if each.kind == "flags"), None)
    effect = next((each for each in findings if each.kind != "flags"), None)
    if not (flags and effect and effect.kind in _EFFECTS_OF_FLAGS):
        return findings
    joined = _joined(effect, f"{flags.text[0].lower()}{flags.text[1:-1]}")
    return [joined, *(each for each in findings if each not in (flags, effect))]


def _naming_the_edit(finding: Finding, edits: Sequence[Finding]) -> Finding:
    """A symptom may lie far from its edit: in a library, or wherever the edit's result is used."""
    lead = edits[0]
    if lead.name in finding.text:
        return finding
    if lead.share:
        return _joined(finding, f"{lead.share:.0%} of the change is under the edit to {lead.name}")
    if len(edits) > 1:
        return _joined(finding, f"the likeliest of its edits is that to {lead.name}")
    return _joined(finding, f"the change edits {lead.name}")


def _joined(finding: Finding, clause: str) -> Finding:
    return finding._replace(text=f"{finding.text[:-1]}; {clause}.")
