"""What two commits' compiled figures differ in, and whether that fails the gate."""

from collections.abc import Iterator

from kernelwatch.cuda_figures.pairing import Pairs, architecture_of, paired
from kernelwatch.formatting.sentences import listed, moved, quoted
from kernelwatch.model.compiled import Compiled, Figures
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding

# The likeliest causes first.
_TITLES = {
    "spills": "register spills",
    "double_instructions": "double-precision (float64) instructions",
    "atomic_instructions": "atomic instructions",
    "local_memory": "local memory",
    "occupancy": "occupancy",
    "shared_memory": "shared memory",
    "registers": "registers",
}
_MOST_FINDINGS = 8


def judge(name: str, base: Compiled, head: Compiled, gates_spills: bool) -> Comparison | None:
    """The report's entry for one case or .cu file, or None if neither commit has a kernel in it."""
    entry = Comparison(name=name, verdict="unchanged", compiled=True)
    if head.error and base.error:
        entry.verdict, entry.reason = "skipped", f"it compiles on neither commit: {head.error}"
        entry.blocks_pass = True
    elif head.error:
        entry.verdict = "failed"
        entry.reason = f"it {'no longer compiles' if base.kernels else 'does not compile'}: {head.error}"
    elif not head.kernels:
        if not head.obstacle and not base.kernels:
            return None
        entry.verdict, entry.reason = "skipped", f"not compiled: {head.obstacle or 'it has no kernel now'}"
        entry.blocks_pass = bool(gates_spills and base.kernels and head.obstacle)
    else:
        pairs = paired(base, head)
        entry.explained, entry.explanation = True, [*_lost_configurations(base, head), *_findings(pairs)]
        entry.reason = head.obstacle and f"any later kernels were not compiled: {head.obstacle}"
        spilling = [name for name, (old, new) in pairs.items() if new.spills > (old.spills if old else 0)]
        stops_sooner = not base.obstacle or (
            head.obstacle != base.obstacle and len(head.kernels) < len(base.kernels)
        )
        if spilling and gates_spills and not base.error and not (base.obstacle and not base.kernels):
            entry.verdict = "slower"
            entry.reason = f"new spills in {listed(spilling)}: a compiled figure, not a timing"
        elif gates_spills and head.obstacle and base.kernels and stops_sooner:
            entry.blocks_pass = True
        elif not base.kernels:
            entry.verdict = "fixed" if base.error else "new"
    return entry


def _lost_configurations(base: Compiled, head: Compiled) -> Iterator[ReportedFinding]:
    """Configurations that only base's autotuner can use. One of them may have been the fastest."""
    lost = [name for name in head.passed_over if name in base.kernels and name not in head.kernels]
    for name in lost[:_MOST_FINDINGS]:
        kernel, _, architecture = name.rpartition(" for ")
        text = f"On {quoted(architecture)}, the autotuner now passes over {quoted(kernel)}"
        yield ReportedFinding("configuration", f"{text}: {quoted(head.passed_over[name])}.")


def _findings(pairs: Pairs) -> list[ReportedFinding]:
    """One sentence for each kernel, and for the architectures on which it changed alike."""
    architectures: dict[tuple[int, str, str, str], list[str]] = {}
    for name, (base, head) in pairs.items():
        if changes := dict(_changes(base, head)):
            kind, kernel = next(iter(changes)), name.replace(f" for {architecture_of(name)}", "")
            key = list(_TITLES).index(kind), kind, kernel, "; ".join(changes.values())
            architectures.setdefault(key, []).append(architecture_of(name))
    return [
        ReportedFinding(
            kind, f"In {quoted(kernel)}, as compiled for {listed(list(map(quoted, names)))}, {text}."
        )
        for (_, kind, kernel, text), names in sorted(architectures.items())[:_MOST_FINDINGS]
    ]


def _changes(base: Figures | None, head: Figures) -> Iterator[tuple[str, str]]:
    if base is None:
        if head.spills:
            yield "spills", f"which is new, register spills are {head.spills} bytes"
        return
    for figure, title in _TITLES.items():
        before, after = getattr(base, figure), getattr(head, figure)
        if before != after:
            amounts = f"{before:.0%} to {after:.0%}" if figure == "occupancy" else f"{before} to {after}"
            unit = " bytes" if figure == "spills" or figure.endswith("memory") else ""
            yield figure, f"{title} {moved(before, after)} from {amounts}{unit}"
