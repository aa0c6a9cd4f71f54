"""The gate on a commit that changes no kernel's speed, and on one that slows a kernel by a quarter."""

import json
import os
import shutil
import sys
import time
from functools import partial
from typing import Any

from scripts.gpu_check.commands import KERNELWATCH, ROOT, commit, saved_by
from scripts.gpu_check.jobs import GRACE_SECONDS, Job, Result, Shell

_SUITE = ("benchmarks/__init__.py", "benchmarks/common.py", "benchmarks/linalg.py")
_WRITTEN = {
    "asv.conf.json": json.dumps(
        {
            "version": 1,
            "project": "kernelzoo",
            "repo": ".",
            "repo_subdir": "kernels",
            "branches": ["main"],
            "plugins": [".kernelwatch.asv_plugin"],
        }
    ),
    # The gate has setuptools at hand without a network.
    "kernels/pyproject.toml": """
build-system = {requires = ["setuptools"], build-backend = "setuptools.build_meta"}
project = {name = "kernelzoo", version = "0"}
tool.setuptools.package-data = {"*" = ["*.cl", "*.h"]}
""",
}
_TRIAD = "kernels/kernelzoo/linalg/triad/_kernel.py"
_REPEATING = """

_bind_once = bind


def bind(*arguments):
    launch = _bind_once(*arguments)
    return lambda: [launch() for _ in range({})]
"""


def gate_jobs(kind: str) -> list[Job]:
    return [
        Job("slowed commit", partial(_compare, kind, "5", "slower", 1)),
        # Other code to the gate, which must therefore time it, but the same work.
        Job("unchanged commit", partial(_compare, kind, "int(4)", "unchanged", 0)),
    ]


def _compare(kind: str, head_launches: str, verdict: str, code: int, shell: Shell) -> Result:
    repository = shell.folder / "repository"
    shutil.copytree(ROOT / "kernels", repository / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    (repository / "benchmarks").mkdir()
    for name in _SUITE:
        shutil.copy(ROOT / name, repository / name)
    for name, text in _WRITTEN.items():
        (repository / name).write_text(text)
    for launches in ("4", head_launches):
        (repository / _TRIAD).write_text((ROOT / _TRIAD).read_text() + _REPEATING.format(launches))
        commit(shell, repository, f"Launch {launches} times")
    ended, report = saved_by(
        shell,
        *(*KERNELWATCH, "compare", "HEAD~1", "HEAD", "-E", f"existing:{sys.executable}"),
        *("--name", "triad", "--device", f"{kind}/kernel", "--dtype", "float32", "--preset", "default"),
        *("--budget", f"{max(1, shell.deadline - time.monotonic() - GRACE_SECONDS):.0f}"),
        cwd=repository,
        PIP_NO_INDEX="1",
        PYTHONPATH=shell.variables["PYTHONPATH"].replace(f"{ROOT / 'kernels'}{os.pathsep}", "", 1),
    )
    if ended.code is None or not report:
        return ended.unexplained()._replace(data=report)
    return judged(report, ended.code == code, verdict)


def judged(report: dict[str, Any], has_right_code: bool, verdict: str) -> Result:
    cases = report["cases"]
    is_right = has_right_code and {(case["verdict"], bool(case["ratio"])) for case in cases} == {
        (verdict, True)
    }
    detail = "; ".join(
        f"{case['name']} is {case['verdict']}" + (f" at {case['ratio']:.3f}" if case["ratio"] else "")
        for case in cases
    )
    if (problem := report["problem"] or "").startswith("the budget of"):  # it ended before any case
        return Result("not reached", problem, report)
    if {case["verdict"] for case in cases} - {verdict} == {"inconclusive"}:
        return Result("not reached", detail, report)
    return Result("passed" if is_right else "failed", detail or report["headline"], report)
