"""A calibration as figures and as text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from scipy.special import betaincinv

from kernelwatch.formatting.terminal import aligned
from kernelwatch.gate import calibration
from kernelwatch.gate.calibration import CANDIDATE_THRESHOLDS, FEWEST_PAIRS, RELIABLE, Calibration

CALIBRATION_FORMAT = 1
SECONDS_NEEDED = 2.0  # to work out the supported threshold


def figures_of(results: Calibration, threshold: float) -> dict[str, Any]:
    planted = [
        {
            "slowdown": size,
            "cases": counts.total(),
            "caught": counts["slower"],
            "inconclusive": counts["inconclusive"],
        }
        for size, counts in sorted(results.planted.items())
    ]
    return {
        "format": CALIBRATION_FORMAT,
        "threshold": threshold,
        "comparisons": results.runs,
        "false_alarms": results.false_alarms,
        "unchanged_cases": dict(results.unplanted),
        "planted": planted,
        "supported_threshold": calibration.supported_threshold(results.noise)
        if results.knows_the_noise
        else None,
    }


def calibration_as_text(
    results: Calibration, figures: dict[str, Any], slowdowns: Sequence[float]
) -> Iterator[str]:
    left_out = Counter((each.verdict, each.reason) for each in results.left_out.values())
    for (verdict, reason), count in left_out.items():
        yield f"{count} left out as {verdict}: {reason}"
    if not results.runs:
        yield "No comparison of timed cases was finished."
        return
    alarms, runs, cases = results.false_alarms, results.runs, results.unplanted
    # The Clopper-Pearson bound, which says how little a few trials prove.
    bound = float(betaincinv(alarms + 1, runs - alarms, 0.95)) if alarms < runs else 1.0
    rate = f"{alarms / runs:.0%}; at most {bound:.0%} with 95% confidence"
    yield f"False alarms: {alarms} of {runs} comparisons ({rate})."
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in cases.most_common())
    yield f"Their {cases.total()} cases: {verdicts}."
    yield f"Detection at a threshold of {figures['threshold']:.1%}:"
    rows = [["slowdown", "caught", "rate", "inconclusive"]]
    for size, counts in sorted(results.planted.items()):
        caught, undecided, total = counts["slower"], counts["inconclusive"], counts.total()
        rows.append([f"+{size:.1%}", f"{caught} of {total}", f"{caught / total:.0%}", str(undecided)])
    yield from (f"  {line}" for line in aligned(rows, 0))
    if untried := sorted(set(slowdowns) - set(results.planted)):
        yield f"Not planted, for lack of trials or time: {', '.join(f'+{size:.1%}' for size in untried)}."
    if not results.knows_the_noise:
        yield f"Naming a threshold takes {FEWEST_PAIRS} pairs of each case, which three trials give."
    elif supported := figures["supported_threshold"]:
        yield (
            f"This machine supports a threshold of {supported:.0%}: its noise lets the gate clear an "
            f"unchanged case, and catch +{2 * supported:.0%}, at least {RELIABLE:.0%} of the time."
        )
    else:
        yield f"This machine supports no threshold up to {CANDIDATE_THRESHOLDS[-1]:.0%} for these cases."
