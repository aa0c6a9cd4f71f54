"""`kernelwatch run --probes`: the probes that the working tree fails against its references."""

from dataclasses import replace

from kernelwatch.formatting.terminal import progress
from kernelwatch.measuring.side import Side
from kernelwatch.model.measurements import Measurement
from kernelwatch.probing.search import PassedProbes, ProbeSearch
from kernelwatch.probing.trials import open_trials


def probe_all(side: Side, measurements: list[Measurement], lines: list[str]) -> None:
    """Replaces each measurement that fails a probe by a wrong one, and adds to `lines` as it goes."""
    passed: PassedProbes = {}
    places = {
        each.case: at for at, each in enumerate(measurements) if each.status == "ok" and each.check.outputs
    }
    tried = failed = left_out = 0
    for case in progress([case for case in places if case.probes and case.source.checks_results], "Probing"):
        measurement = measurements[places[case]]
        with open_trials([side], [measurement], None) as trials:
            search = ProbeSearch(trials, case, passed)
            failures = list(search.failures())
        tried, failed, left_out = tried + search.tried, failed + len(failures), left_out + trials.left_out
        lines += (f"{case.name}: {each.reason}" for each in failures[1:])  # the table has the first
        if failures:
            check = replace(measurement.check, probe=failures[0])
            measurements[places[case]] = replace(
                measurement, status="wrong", reason=failures[0].reason, timing=None, check=check
            )
    more = f"; {left_out} more were left out for lack of time" if left_out else ""
    lines.append(f"{failed} of {tried} probes failed{more}.")
