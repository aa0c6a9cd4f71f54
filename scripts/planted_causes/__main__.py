"""Explains each planted commit, and a comment in the same file, and prints the findings and the counts."""

import argparse
import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.common import time_command
from scripts.planted_causes import first_half, second_half
from scripts.planted_causes.projects import Planted, make

PLANTED = first_half.PLANTED | second_half.PLANTED
# Any slowdown may bring these with it. A finding of another kind names a cause, which may be false.
_SYMPTOMS = ("files", "profile", "allocations", "page_faults", "clocks", "operators")


def findings(folder: Path, branch: str, environment: list[str]) -> list[str]:
    """Each as "kind: text"."""
    command = [sys.executable, "-m", "kernelwatch", "explain", "main", branch, "--measure-all", *environment]
    variables = {"PIP_FIND_LINKS": str(folder / ".asv/wheels")}
    _, done = time_command([*command, "--save-json", ".asv/explained.json"], folder, variables)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    report = json.loads((folder / ".asv/explained.json").read_text())
    print(
        f"{folder.name}, {branch}:",
        *(f"{each['verdict']} {each['ratio'] or 0:.2f}" for each in report["cases"]),
    )
    texts = [f"{each['kind']}: {each['text']}" for case in report["cases"] for each in case["explanation"]]
    print(*(f"    {line}\n" for line in [*texts, *report["notes"]]), sep="", end="", flush=True)
    return texts


def false_ones(planted: Planted, texts: list[str]) -> list[str]:
    true = {planted.is_named_by.partition(":")[0], *planted.also_true.split(), *_SYMPTOMS}
    return [each for each in texts if each.partition(":")[0] not in true]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="some of the causes, by name")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the repositories")
    parser.add_argument("--no-comments", action="store_true", help="leave out the unchanged commits")
    args = parser.parse_args()
    chosen = {name: each for name, each in PLANTED.items() if re.search(args.only, name)}
    failures: dict[str, list[str]] = {"not named first": [], "with a false cause": []}
    if not args.no_comments:
        failures["with a finding for a comment"] = []
    with TemporaryDirectory() as scratch:
        for name, planted in chosen.items():
            folder = (args.keep or Path(scratch)).resolve() / name.replace(" ", "-")
            environment = make(folder, planted)
            texts = findings(folder, "planted", environment)
            if not texts or not re.match(planted.is_named_by, texts[0]):
                failures["not named first"].append(name)
            if false_ones(planted, texts):
                failures["with a false cause"].append(name)
            if not args.no_comments and findings(folder, "comment", environment):
                failures["with a finding for a comment"].append(name)
    for what, names in failures.items():
        print(f"{len(names)} of {len(chosen)} {what}", *names, sep="; ")


if __name__ == "__main__":
    main()
