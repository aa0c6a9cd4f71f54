"""Which finding is the likeliest cause."""

from collections.abc import Sequence

from kernelwatch.explain.findings import Finding
from kernelwatch.formatting.sentences import listed
from kernelwatch.verdicts.comparison import ReportedFinding

# A cause comes before its symptoms: float64 by accident also narrows the vectors and allocates more.
_ORDER = (
    *("mistakes", "gpu_code", "loop_order", "cores", "threads", "precision", "transfers", "waits", "vectors"),
    *("copy", "flags", "launches", "subnormals", "profile", "other_precision", "divisions", "calls"),
    *("stack", "operators"),
    *("other_vectors", "line", "native_profile", "dependencies", "allocations", "page_faults", "metric"),
    *("files", "clocks"),
)
# Where none of the project's loaded code was edited, these are all that the commits differ in.
_SURROUNDINGS = ("dependencies", "threads", "flags")
# A changed compiler flag is joined to a finding of these kinds: it is the cause, and they are the effect.
_EFFECTS_OF_FLAGS = ("cores", "vectors")
# These kinds miss inlined functions, so if one ranks first it also names the edited functions.
_VAGUE = ("other_precision", "divisions", "calls", "stack", "line", "native_profile", "allocations")
_KINDS = {
    "other_precision": "precision",
    "other_vectors": "vectors",
    "line": "profile",
    "native_profile": "profile",
}
_MOST = 6


def ranked(findings: Sequence[Finding], is_worse: bool | None, has_changed: bool) -> list[ReportedFinding]:
    """The findings to report, likeliest cause first. An unchanged case with only edited files gets none."""
    kept = [each for each in findings if is_worse is None or each.is_worse in (None, is_worse)]
    copies = [each for each in kept if each.kind == "copy"]  # two profilers may see the same one
    kept = [each for each in kept if each not in copies[1:]]
    kinds = {each.kind for each in kept}
    if kinds <= {"files"} and not has_changed:
        return []
    leading = ("mistakes", *(_SURROUNDINGS if "files" not in kinds else ()))
    kept.sort(key=lambda each: (*leading, *_ORDER).index(each.kind))
    flags = next((each for each in kept if each.kind == "flags"), None)
    effect = next((each for each in kept if each.kind != "flags"), None)
    if flags and effect and effect.kind in _EFFECTS_OF_FLAGS:
        joined = effect._replace(text=f"{effect.text[:-1]}; {flags.text[0].lower()}{flags.text[1:]}")
        kept = [joined, *(each for each in kept if each not in (flags, effect))]
    edited = [name for each in kept for name in each.functions]
    if edited and kept[0].kind in _VAGUE and not all(name in kept[0].text for name in edited):
        kept[0] = kept[0]._replace(text=f"{kept[0].text[:-1]}; the change edits {listed(edited)}.")
    changes = [each for each in kept[_MOST:] if each.kind == "dependencies"]
    changes += [each for each in kept[_MOST:] if each.kind == "files"][:1]
    return [
        ReportedFinding(_KINDS.get(each.kind, each.kind), each.text) for each in [*kept[:_MOST], *changes]
    ]
