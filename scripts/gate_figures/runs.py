"""One comparison, ours or stock, and what it concluded."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from scripts.common import time_command
from scripts.gate_figures import projects
from scripts.gate_figures.repositories import commit, git

_PINS = {name: version(name) for name in ("numpy", "numba")}


class Scenario(NamedTuple):
    project: str  # a function of `projects`
    way: str  # stock; gate; all, which gives every case the full test; tree, for uncommitted work; or slowed
    busy: bool = False


def prepare(folder: Path, project: str) -> None:
    """Makes the repository, and builds its environment and its base."""
    (root := folder / project).mkdir(parents=True)
    git(root, "init")
    commit(root, "main", getattr(projects, project)(_PINS), "w")
    if project == "twelve":
        commit(root, "slowed", projects.twelve(_PINS, is_slowed=True), "w")
    time_command([sys.executable, "-m", "asv", "machine", "--yes"], root, {})
    run(folder, Scenario(project, "gate"))


def run(folder: Path, scenario: Scenario) -> dict[str, Any]:
    """All but `slowed` make a new, harmless edit of one function, so that the time includes its build."""
    root = folder / scenario.project
    edited = getattr(projects, scenario.project)(_PINS, edit=f"renamed{time.time_ns()}")
    command = [
        "asv",
        "continuous",
        "--factor",
        "1.05",
        "main",
        "slowed" if scenario.way == "slowed" else "edit",
    ]
    if scenario.way == "tree":
        command = ["kernelwatch", "compare", "main"]
        for name, text in edited.items():
            (root / name).write_text(text)
    elif scenario.way == "slowed":
        config = json.loads(edited["asv.conf.json"]) | {
            "kernelwatch": {"thresholds": {projects.VICTIMS[0.02]: 0.01}}
        }
        (root / "asv.conf.json").write_text(json.dumps(config))
    else:
        commit(root, "edit", edited, "w")
    variables = {
        "KERNELWATCH_STOCK": str(scenario.way == "stock"),
        "KERNELWATCH_MEASURE_ALL": str(scenario.way == "all"),
        "KERNELWATCH_EXPLAIN": "False",  # stock asv gives only a verdict
    }
    with _neighbour(scenario.busy):
        seconds, done = time_command([sys.executable, "-m", *command], root, variables)
    git(root, "checkout", ".")
    if done.returncode not in (0, 1, 3):
        raise SystemExit(done.stdout + done.stderr)
    if scenario.way == "stock":
        worse = [line.split("|")[-2].strip() for line in done.stdout.splitlines() if line.startswith("| +")]
        cases = []
    else:
        cases = json.loads((root / ".asv/reports/latest.json").read_text())["cases"]
        worse = [case["name"] for case in cases if case["verdict"] == "slower"]
    return scenario._asdict() | {
        "seconds": seconds,
        "passed": not done.returncode,
        "worse": worse,
        "verdicts": Counter("identical" if case["identical"] else case["verdict"] for case in cases),
        "pairs": [case["pairs"] for case in cases if not case["identical"]],
    }


@contextmanager
def _neighbour(busy: bool) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", "while True: pass" if busy else ""])
    try:
        yield
    finally:
        process.kill()
        process.wait()
