"""The kernels under compute-sanitizer, or under Oclgrind in its place."""

import os
import re
import shutil
import sys
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from scripts.gpu_check.commands import ROOT
from scripts.gpu_check.jobs import Job, Result, Shell

_DRIVER = (sys.executable, "-m", "tests.kernels.under_sanitizer")


class Tool(NamedTuple):
    command: tuple[str, ...]
    findings: tuple[str, ...]  # what it must say of the planted faults
    complaint: str  # a pattern for anything that it finds


# Libraries try calls that may fail, and check the answer.
_SANITIZER = ("compute-sanitizer", "--error-exitcode", "9", "--print-limit", "5", "--report-api-errors", "no")
_TOOLS = {
    "cuda": {
        "memcheck": Tool(
            (*_SANITIZER, "--padding", "256"), ("Invalid __global__ write",), r"ERROR SUMMARY: [1-9]"
        ),
        "racecheck": Tool(
            (*_SANITIZER, "--tool", "racecheck"), ("Race reported",), r"RACECHECK SUMMARY: [1-9]"
        ),
    },
    "opencl": {
        "oclgrind": Tool(
            ("oclgrind", "--data-races", "--uniform-writes"),
            ("Invalid write", "data race"),
            r"Invalid|data race|divergence|Entity:|OCLGRIND FATAL",
        )
    },
}


def sanitizer_jobs(kind: str, shell: Shell) -> list[Job]:
    """Planted faults come first, since silence means nothing without them, and libraries' kernels last."""
    ended = shell.run(*_DRIVER, "list", kind, cwd=ROOT)
    if ended.code != 0:
        raise RuntimeError(f"cannot list the workloads: {ended.unexplained().detail}")
    pairs = re.findall(rf"^(\w+) ({kind}/\w+)$", ended.output, re.MULTILINE)
    tools = _TOOLS[kind].items()
    planted = [Job(f"{name} planted faults", partial(_planted, tool, kind)) for name, tool in tools]
    jobs = [
        Job(f"{name} {workload} {device}", partial(_clean, tool, workload, device))
        for name, tool in tools
        for workload, device in pairs
        if (name, device) != ("racecheck", "cuda/cupy")
    ]
    return planted + sorted(jobs, key=lambda job: job.name.endswith("cuda/cupy"))


def _planted(tool: Tool, kind: str, shell: Shell) -> Result:
    ended = shell.run(*_command_of(tool), *_DRIVER, "planted", kind, cwd=ROOT)
    if all(finding in ended.output for finding in tool.findings) and re.search(tool.complaint, ended.output):
        return Result("passed", f"reported {' and '.join(tool.findings)}")
    return Result("failed", "they were not reported") if ended.code == 0 else ended.unexplained()


def _clean(tool: Tool, workload: str, device: str, shell: Shell) -> Result:
    ended = shell.run(*_command_of(tool), *_DRIVER, workload, device, cwd=ROOT)
    if complaint := re.search(rf".*(?:{tool.complaint}).*", ended.output):
        return Result("failed", complaint[0])
    checked = re.findall(r"^checked (.*)", ended.output, re.MULTILINE)
    if ended.code != 0 or not checked:
        return ended.unexplained()
    return Result("passed", f"{len(checked)} right, with no finding", checked)


def _command_of(tool: Tool) -> tuple[str, ...]:
    """NVIDIA's wheel puts its program on no path."""
    name, *flags = tool.command
    wheels = distributions(name="nvidia-cuda-sanitizer-api")  # that for CUDA 12 lacks the launchers
    folders = [
        str(Path(file.locate()).parent) for wheel in wheels for file in wheel.files or () if file.name == name
    ]
    if program := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *folders])):
        return program, *flags
    raise FileNotFoundError(f"{name} is not installed; see scripts/gpu_check/README.md")
