"""Runs the comparisons that FOLDER's results still lack, and prints the tables."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from kernelwatch.formatting.terminal import aligned, show
from scripts.gate_figures.projects import VICTIMS
from scripts.gate_figures.runs import Scenario, prepare, run

Result = dict[str, Any]


def schedule() -> Iterator[Scenario]:
    """Every other repeat has a busy process beside it."""
    timed = [("single", "tree"), ("single", "stock"), ("twelve", "all"), ("twelve", "stock")]
    timed += [("hundred", "gate"), ("hundred", "stock")]
    for repeat in range(20):
        ways = [("twelve", "gate"), ("twelve", "slowed"), *(timed if repeat < 6 else ())]
        yield from (Scenario(project, way, busy=bool(repeat % 2)) for project, way in ways)


def tables(results: Sequence[Result]) -> Iterator[str]:
    """A run is set beside the median of stock's under the same load."""
    by_way: dict[tuple[str, str], list[Result]] = {}
    for each in results:
        by_way.setdefault((each["project"], each["way"]), []).append(each)
    rows = [["project", "way", "runs", "seconds", "of stock", "worst", "passed", "+10%", "+2%", "others", ""]]
    for (project, way), runs in sorted(by_way.items()):
        ratios = []
        for each in runs:
            stock = by_way.get((project, "stock"), [])
            if beside := [other["seconds"] for other in stock if other["busy"] == each["busy"]]:
                ratios.append(each["seconds"] / median(beside))
        worse = [name for each in runs for name in each["worse"]]
        caught = [sum(name.endswith(victim) for name in worse) for victim in VICTIMS.values()]
        verdicts = sum((Counter(each["verdicts"]) for each in runs), Counter[str]())
        times = [len(runs), f"{median(each['seconds'] for each in runs):.1f}"]
        times += [f"{summary(ratios):.2f}" if ratios else "" for summary in (median, max)]
        counts = [sum(each["passed"] for each in runs), *caught, len(worse) - sum(caught)]
        tally = " ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        rows.append([project, way, *map(str, [*times, *counts]), tally])
    return aligned(rows, text_columns=2)


def _scenario_of(result: Result) -> Scenario:
    return Scenario(*(result[key] for key in Scenario._fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", default="", metavar="REGEX", help="such as 'twelve all False'")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    (file := args.folder / "results.jsonl").touch()
    results = list(map(json.loads, file.read_text().splitlines()))
    done = Counter(map(_scenario_of, results))
    with suppress(KeyboardInterrupt), file.open("a") as log:
        for scenario in schedule():
            done[scenario] -= 1
            if done[scenario] < 0 and re.search(args.only, " ".join(map(str, scenario))):
                if not (args.folder / scenario.project).exists():
                    prepare(args.folder.resolve(), scenario.project)
                results.append(run(args.folder.resolve(), scenario))
                print(json.dumps(results[-1]), file=log, flush=True)
    show(tables(results))


if __name__ == "__main__":
    main()
