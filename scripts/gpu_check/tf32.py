"""A product in TF32 is wrong with a message that says so, and is right with the switch that it names."""

from functools import partial
from typing import Any

from scripts.gpu_check.jobs import Job, Result, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject, not_ok

_NEEDS = {"torch": ("torch", "triton"), "jax": ("jax",)}


def tf32_jobs(libraries: Libraries) -> list[Job]:
    return [Job(f"TF32 in {name}", partial(_check, name, libraries)) for name in _NEEDS]


def judge(records: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The faults, and the variants that got the hint. A library is free to use no TF32 where it may."""
    hinted = [
        each
        for each in records
        if each["variant"].endswith("tf32") and each["status"] == "wrong" and "TF32" in each["reason"]
    ]
    return not_ok([each for each in records if each not in hinted]), [each["variant"] for each in hinted]


def _check(name: str, libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, *_NEEDS[name])
    project = ScratchProject(shell, libraries, "tf32")
    faults, hinted = judge(records := project.run("--name", name, "--device", libraries.kind))
    if not faults and not hinted:
        return Result("skipped", "no product was rounded; GPUs before Ampere have no TF32", records)
    return project.result(faults, f"named for {', '.join(hinted)}, and right once it is off", records)
