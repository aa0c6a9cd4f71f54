"""The examples for PyTorch with Triton and for JAX: right as they are, and wrong with their bad commit."""

import shutil
from functools import partial

from kernelwatch.measuring.hardware.survey import Gpu
from kernelwatch.model.devices import showing_only
from scripts.gpu_check.commands import KERNELWATCH, ROOT, saved_by
from scripts.gpu_check.jobs import Job, Result, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject, not_ok

# Each example's library, and the variant whose gradient its patch breaks.
_EXAMPLES = {"pytorch": ("torch", "triton"), "jax": ("jax", "jax")}
_PRINT_ARCHITECTURE = "import torch; print('sm_%d%d' % torch.cuda.get_device_capability())"


def library_jobs(libraries: Libraries, gpu: Gpu | None) -> list[Job]:
    examples = [Job(name, partial(_check, name, libraries)) for name in _EXAMPLES]
    return [*examples, Job("the GPU's name", partial(_check_name, libraries, gpu))]


def _check_name(libraries: Libraries, gpu: Gpu | None, shell: Shell) -> Result:
    """PyTorch runs on the GPU that the machine's tags name. The simulated one is AMD's, and is in no tags."""
    libraries.require(shell, "torch")
    project = ScratchProject(shell, libraries, "spins")
    faults = not_ok(records := project.run("--device", "cuda/1x20", **libraries.gpu_variables(shell)))
    name, tagged = records[0]["architecture"], "gfx90a"
    if libraries.kind == "cuda":
        ended = shell.run(
            libraries.python,
            "-c",
            _PRINT_ARCHITECTURE,
            cwd=shell.folder,
            **showing_only(gpu.uuid if gpu else None),
        )
        if ended.code != 0:
            return ended.unexplained()
        name, tagged = f"{name} ({ended.output.split()[-1]})", gpu.architecture if gpu else "none"
    detail = f"PyTorch ran on {name}, and the architecture should be {tagged}"
    if f"({tagged})" not in name:
        faults.append(detail)
    return project.result(faults, detail, records)


def _check(name: str, libraries: Libraries, shell: Shell) -> Result:
    (library, broken), (python, kind), folder = _EXAMPLES[name], libraries, shell.folder / name
    libraries.require(shell, library)
    shutil.copytree(ROOT / "examples" / name, folder)
    run = (*KERNELWATCH, "run", "-E", f"existing:{python}", "--iters", "5", "--device")
    ended, records = saved_by(shell, *run, kind, cwd=folder, KERNELWATCH_REQUIRE=kind)
    if ended.code is None or not records:
        return ended.unexplained()
    if faults := not_ok(records):
        return Result("failed", "; ".join(faults), records)
    if (ended := shell.run("git", "apply", "bad-commit.patch", cwd=folder)).code != 0:
        return ended.unexplained()
    ended, planted = saved_by(shell, *run, f"{kind}/{broken}", "--dtype", "float32", cwd=folder)
    if ended.code is None or not planted:
        return ended.unexplained()
    is_caught = {each["status"] for each in planted} == {"wrong"}
    timers = ", ".join(sorted({each["timer"] for each in records if each["timer"]}))
    planted_was = "caught" if is_caught else "MISSED"
    detail = f"{len(records)} right, timed by {timers}; the planted gradient was {planted_was}"
    return Result("passed" if is_caught else "failed", detail, records)
