"""One job of the matrix: asv on its share of the cases."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kernelwatch.config.project import find_project
from kernelwatch.gate.report.markdown import FLAME_GRAPH, REPORTS_FOLDER
from kernelwatch.github.matrix import Job
from kernelwatch.history.storage import durations, results_branch
from kernelwatch.history.storage.result_file import MACHINE_FILE
from kernelwatch.model.errors import ExitCode
from kernelwatch.system.files import write_atomically
from kernelwatch.system.git import git


def run_job(job: Job, config: Path, results_dir: Path, output: Path) -> ExitCode:
    """Leaves the report, or the results, in `output`."""
    root = config.parent
    known_durations = job.history and git(
        root, "cat-file", "blob", f"{job.history}:{durations.FILE}", check=False
    )
    if known_durations:
        write_atomically(results_dir / durations.FILE, known_durations.encode())
    variables = os.environ | {"KERNELWATCH_SHARD": job.shard, "KERNELWATCH_RUNNER": job.runner}

    def asv(*arguments: str, stdin: str = "") -> int:
        command = [sys.executable, "-m", "asv", *arguments, "--config", str(config)]
        with subprocess.Popen(command, cwd=root, env=variables, stdin=subprocess.PIPE, text=True) as process:
            try:
                process.communicate(stdin)
            except KeyboardInterrupt:  # the job's time limit signals only this process
                process.terminate()
        return process.wait()

    output.mkdir(parents=True, exist_ok=True)
    if job.base is None:
        earlier_results = _copy_earlier_results(root, job, results_dir)
        failed = asv("run", "--show-stderr", "HASHFILE:-", stdin="\n".join(job.commits))
        for path in earlier_results:
            path.unlink(missing_ok=True)
        if results_dir.is_dir():
            shutil.copytree(results_dir, output, dirs_exist_ok=True)
        if failed == ExitCode.UNDECIDED:  # all were skipped, which is in order while other jobs measure
            return ExitCode.UNDECIDED if job.shard == job.runner == "1/1" else ExitCode.OK
        return ExitCode.WORSE if failed else ExitCode.OK

    report = root / REPORTS_FOLDER / "latest.json"
    report.unlink(missing_ok=True)
    asv("continuous", job.base, job.commits[0])
    if not report.exists():
        return ExitCode.UNDECIDED
    # The verdict is for `merge` to give: one shard may have nothing to compare while the whole passes.
    shutil.copy(report, output / f"{job.name}.json")
    if (flame_graph := root / FLAME_GRAPH).exists():
        shutil.copy(flame_graph, output / f"{job.name}.html")
    return ExitCode.OK


def _copy_earlier_results(root: Path, job: Job, results_dir: Path) -> list[Path]:
    """Copies the results with a paired history's anchors. Returns the copies, which must not be uploaded."""
    if not (job.history and find_project(root).settings.paired_history):
        return []
    if not git(root, "rev-parse", "--quiet", "--verify", f"{job.history}^{{commit}}", check=False):
        return []  # the results branch has been replaced since the plan
    measured_here, copied = {commit[:8] for commit in job.commits}, []
    with TemporaryDirectory() as folder:
        results_branch.copy_out(root, job.history, Path(folder))
        for path in Path(folder).glob("*/*"):
            target = results_dir / path.relative_to(folder)
            if path.name[:8] not in measured_here and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
                if path.name != MACHINE_FILE:
                    copied.append(target)
    return copied
