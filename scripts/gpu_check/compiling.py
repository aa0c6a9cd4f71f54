"""Compiled figures of autotuned kernels and of an extension's source, with the GPU hidden."""

from functools import partial
from typing import Any

from scripts.gpu_check.jobs import Job, Result, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject, not_among, not_ok

_SETTINGS = {"cuda_architectures": ["sm_80"], "gate_on": ["spills"]}
_KERNELS = 3


def compiling_jobs(libraries: Libraries) -> list[Job]:
    checks = {"autotuners": _autotuners, "extension": _extension}
    return [Job(name, partial(check, libraries)) for name, check in checks.items()]


def _autotuners(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch", "triton")
    project = ScratchProject(shell, libraries, "tuners", kernelwatch=_SETTINGS)
    report = project.compare("tuned.py", "places", "positions", CUDA_VISIBLE_DEVICES="")
    if not (entries := _compiled(report)):
        return _without_entries(report)
    faults = not_among(("unchanged",), entries)
    if len(entries) != _KERNELS:
        faults.append(f"{len(entries)} kernels compiled")
    detail = f"{len(entries)} kernels compiled, and a renamed variable changed none"
    if libraries.kind == "cuda":  # Triton itself must accept what was accepted in its name
        faults += not_ok(project.run())
        detail += "; they are right on the GPU"
    return project.result(faults, detail, report)


def _extension(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    settings = _SETTINGS | {"cuda_sources": ["planted/*.cu"]}
    project = ScratchProject(shell, libraries, "first_product", kernelwatch=settings)
    report = project.compare("scale.cu", "factor", "multiplier", CUDA_VISIBLE_DEVICES="")
    if not (entries := [each for each in _compiled(report) if "scale.cu" in each["name"]]):
        return _without_entries(report)
    return project.result(not_among(("unchanged",), entries), "it compiled with PyTorch's headers", report)


def _compiled(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in report["cases"] if each["compiled"]]


def _without_entries(report: dict[str, Any]) -> Result:
    if advice := [note for note in report["notes"] if "cuda-tools" in note]:
        return Result("skipped", advice[0], report)
    return Result("failed", f"nothing was compiled: {report['headline']}", report)
