"""Every case of the suite against its reference, and every kind of GEMM that a suite can ask for."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from scripts.gpu_check.commands import KERNELWATCH, ROOT, saved_by
from scripts.gpu_check.jobs import Job, Result, Shell

_GEMM_KINDS = Path(__file__).with_name("gemm_kinds.yaml")
_GEMM_DTYPES = ("float32", "int8", "uint8", "bfloat16", "float16", "float64")
_GEMM_VARIANTS = {"cuda": ("cuda/kernel", "cuda/cupy"), "opencl": ("opencl/kernel",)}
# The skips that are by design. Any other leaves a case unchecked.
_DECLARED_LACK = re.compile(r"of gemm_ex (has|have) no |^gt4py is not installed|^GT4Py needs nvcc")


class Listed(NamedTuple):
    name: str
    device: str
    dtype: str
    size: str

    @property
    def title(self) -> str:
        return self.name.rpartition(f"_{self.size}_")[0] or self.name


def list_cases(shell: Shell, selection: Sequence[str]) -> list[Listed]:
    ended = shell.run(*KERNELWATCH, "list", *selection, cwd=ROOT)
    if ended.code != 0:
        raise RuntimeError(f"cannot list the cases: {ended.unexplained().detail}")
    table = re.split(r"^name +device .*\n", ended.output, flags=re.MULTILINE)[1]
    return [Listed(*re.split(r" {2,}", row)[:4]) for row in table.splitlines()]


def smallest(cases: Sequence[Listed]) -> list[Listed]:
    """One size for each timing method, variant and dtype."""
    chosen: dict[tuple[str, ...], Listed] = {}
    for case in sorted(
        cases, key=lambda case: math.prod(map(int, re.findall(r"\d+", case.size.split("_")[0])))
    ):
        chosen.setdefault((case.title, case.device, case.dtype), case)
    return [case for case in cases if case in chosen.values()]


def case_jobs(cases: Sequence[Listed], flags: Sequence[str]) -> list[Job]:
    """The variants alternate, so that a run that is cut short has tried each. YAML suites repeat the most."""
    groups: dict[str, dict[str, list[Listed]]] = defaultdict(lambda: defaultdict(list))
    for case in sorted(cases, key=lambda case: (case.title != "triad", "." in case.title)):
        groups[case.device][case.title].append(case)
    by_variant = [
        [_case_job(title, device, group, flags) for title, group in groups[device].items()]
        for device in sorted(groups, key=lambda device: not device.endswith("/kernel"))
    ]
    jobs = [job for one_of_each in zip_longest(*by_variant) for job in one_of_each if job]
    return sorted(jobs, key=lambda job: job.name.endswith("/gt4py"))  # never the first case


def _case_job(title: str, device: str, cases: Sequence[Listed], flags: Sequence[str]) -> Job:
    command = ["run", "--name", title, "--device", device, "--check-outputs", *flags]
    command += ["--dtype", *sorted({case.dtype for case in cases})]
    command += ["--size", *sorted({case.size for case in cases})]
    return Job(f"{title} {device}", partial(_check, command, {case.name for case in cases}))


def gemm_kind_jobs(kind: str, flags: Sequence[str]) -> list[Job]:
    return [
        Job(
            f"gemm kinds {dtype} {device}",
            partial(_check, ["suite", str(_GEMM_KINDS), "--device", device, "--dtype", dtype, *flags], ()),
        )
        for dtype in _GEMM_DTYPES
        for device in _GEMM_VARIANTS[kind]
        if (device, dtype) != ("cuda/cupy", "bfloat16")
    ]


def _check(command: Sequence[str], expected: Collection[str], shell: Shell) -> Result:
    ended, records = saved_by(shell, *KERNELWATCH, *command)
    if not records:
        return ended.unexplained()
    others = [record for record in records if record["status"] != "ok"]
    faults = [
        each for each in others if not (each["status"] == "skipped" and _DECLARED_LACK.search(each["reason"]))
    ]
    detail = f"{len(records) - len(others)} right"
    if faults:
        first = "{name} is {status}: {reason}".format(**faults[0])
        return Result("failed", f"{detail} and {len(faults)} not; {first}", records)
    if ended.code is None:
        return Result("not reached", f"stopped for time after {detail}", records)
    if missing := sorted(set(expected) - {record["name"] for record in records}):
        return Result("failed", f"no record of {', '.join(missing)}", records)
    if others:
        detail += f", and {len(others)} skipped since {others[0]['reason']}"
    if len(others) == len(records):
        return Result("skipped", others[0]["reason"], records)
    return (
        Result("passed", detail, records) if ended.code == 0 else ended.unexplained()._replace(data=records)
    )


def save_records(jobs: Sequence[Job], path: Path) -> None:
    records = {
        each["name"]: each for job in jobs if isinstance(job.result.data, list) for each in job.result.data
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(list(records.values()), indent=2))
