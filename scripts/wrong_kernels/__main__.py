"""Runs the gate on wrong kernels and on right rewrites, and prints each verdict and the totals."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kernelwatch.verdicts.comparison import TIMED
from scripts.common import ROOT
from scripts.gate_figures.repositories import commit, git
from scripts.wrong_kernels.changes import FRAMEWORKS, HALVES, LABELS, Change, load
from scripts.wrong_kernels.project import project_files

ReportedCase = Mapping[str, Any]

_FAILURES = ("wrong", "less-accurate", "failed")
_THRESHOLD = "0.99"  # as high as it goes, so that few pairs settle the time


def run_gate(
    folder: Path, changes: Sequence[Change], command: Sequence[str], python: str, variables: Mapping[str, str]
) -> list[ReportedCase]:
    folder.mkdir(parents=True)
    git(folder, "init", "--initial-branch=main")
    commit(folder, "main", project_files(changes, "base"), "w")
    commit(folder, "changed", project_files(changes, "head"), "w")
    arguments = ["compare", "main", "changed", "--threshold", _THRESHOLD, "-E", f"existing:{python}"]
    done = subprocess.run(
        [*command, *arguments], cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True
    )
    path = folder / ".asv/reports/latest.json"
    report = json.loads(path.read_text()) if path.exists() else {}
    if not report.get("cases"):
        raise SystemExit(done.stdout + done.stderr)
    print(
        f"The gate took {report['seconds']:.0f} s for {len(report['cases'])} cases in {python}.", flush=True
    )
    return list(report["cases"])


def outcome(cases: Sequence[ReportedCase]) -> str:
    """Of one change, which may have a forward and a backward case.

    A case that fails on base too, is skipped, or is taken to be identical says nothing about the change.
    """
    if any(case["verdict"] in _FAILURES and not case["base_fails_too"] for case in cases):
        return "failed"
    is_judged = cases and all(case["verdict"] in TIMED and not case["identical"] for case in cases)
    return "passed" if is_judged else "not judged"


def summary(changes: Sequence[Change], reported: Sequence[ReportedCase]) -> Iterator[str]:
    outcomes = {}
    for change in changes:
        cases = [case for case in reported if case["benchmark"].startswith(f"{change.name}.")]
        outcomes[change.name] = outcome(cases)
        is_expected = outcomes[change.name] == ("failed" if change.label == "wrong" else "passed")
        yield f"{' ' if is_expected else '!'} {change.label} {change.name}: {outcomes[change.name]}"
        for case in cases:
            reason = (case.get("probe") or {}).get("text") or case["reason"]
            yield f"      {case['name']}: {case['verdict']}" + (f": {reason}" if reason else "")
        if change.wrong_on and not is_expected:
            yield f"      It is wrong on {change.wrong_on}."
    for half in HALVES:
        for label, words in zip(LABELS, ("wrong kernels caught", "right rewrites failed"), strict=True):
            if group := [outcomes[each.name] for each in changes if (each.half, each.label) == (half, label)]:
                unjudged = f", {group.count('not judged')} not judged" if "not judged" in group else ""
                yield f"{half}: {group.count('failed')} of {len(group)} {words}{unjudged}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", nargs="+", choices=HALVES, default=HALVES[:1], help="default: development")
    parser.add_argument("--label", nargs="+", choices=LABELS, default=LABELS, help="default: both")
    parser.add_argument("--only", default="", metavar="REGEX", help="some of the changes, by name")
    parser.add_argument("--no-probes", action="store_true", help="run with KERNELWATCH_PROBES=0")
    parser.add_argument("--kernelwatch", type=Path, metavar="PATH", help="another installation's command")
    parser.add_argument(
        "--libraries-python",
        type=Path,
        default=ROOT / ".venv/libraries/bin/python",
        metavar="PATH",
        help="a Python with PyTorch, Triton and JAX",
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the repositories")
    args = parser.parse_args()
    changes = load(args.half, args.label, args.only)
    if not changes:
        parser.error(f"no change's name matches {args.only!r}")
    command = (
        [str(args.kernelwatch.absolute())] if args.kernelwatch else [sys.executable, "-m", "kernelwatch"]
    )
    variables = {"KERNELWATCH_EXPLAIN": "False"} | ({"KERNELWATCH_PROBES": "0"} if args.no_probes else {})
    projects = {
        "numpy": (sys.executable, [each for each in changes if each.library not in FRAMEWORKS]),
        "frameworks": (
            str(args.libraries_python.absolute()),
            [each for each in changes if each.library in FRAMEWORKS],
        ),
    }
    reported = []
    with TemporaryDirectory() as scratch:
        for name, (python, chosen) in projects.items():
            if chosen:
                reported += run_gate(
                    (args.keep or Path(scratch)).resolve() / name, chosen, command, python, variables
                )
    print(*summary(changes, reported), sep="\n")


if __name__ == "__main__":
    main()
