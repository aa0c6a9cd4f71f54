"""The folder of results, which is whole after every job."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from threading import Lock

from kernelwatch.formatting.terminal import printable
from kernelwatch.system.files import replacing
from scripts.gpu_check.jobs import Job, Step

_BAD = ("failed", "not reached")


class Summary:
    def __init__(self, folder: Path, title: str) -> None:
        self.folder, self._title, self._lock = folder, title, Lock()
        self.steps: Sequence[Step] = ()
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def has_passed(self) -> bool:
        return {job.result.status for step in self.steps for job in step.jobs} - {"skipped"} == {"passed"}

    def add(self, step: Step, job: Job, log: str) -> None:
        with self._lock:
            with (self.folder / f"{step.name}.log").open("a") as file:
                file.write(f"=== {job.name}\n{log}\n")
            print(_line(step, job), flush=True)
            self.save()

    def save(self) -> None:
        jobs = [(step, job) for step in self.steps for job in step.jobs]
        records = [
            {"step": step.name, "job": job.name, "seconds": job.seconds, **job.result._asdict()}
            for step, job in jobs
        ]
        lines = [*self.headlines(), "", *(_line(*each) for each in jobs if each[1].result.status not in _BAD)]
        for name, text in {"records.json": json.dumps(records), "summary.txt": "\n".join(lines)}.items():
            with replacing(self.folder / name) as draft:
                draft.write_text(f"{text}\n")

    def headlines(self) -> list[str]:
        """The answer, a count for each step, and every job that failed or was not reached."""
        lines = [f"{self._title}: {'passed' if self.has_passed else 'NOT passed'}"]
        for step in self.steps:
            counts = Counter(job.result.status for job in step.jobs)
            counted = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
            lines.append(f"  {step.name}: {counted or 'left out'}")
        for status in _BAD:
            lines += [
                _line(step, job) for step in self.steps for job in step.jobs if job.result.status == status
            ]
        return lines


def _line(step: Step, job: Job) -> str:
    return printable(
        f"{job.result.status:11} {job.seconds:4.0f} s  {step.name} {job.name}: {job.result.detail}"
    )
