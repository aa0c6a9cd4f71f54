"""Each case is measured as if it were alone, whatever its library compiles, tunes or keeps."""

import sys
from functools import partial
from itertools import pairwise

from scripts.gpu_check.jobs import EndOfJob, Job, Result, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject, not_among, not_ok

_A_COMMENT = "__init__.py", "IS_HEAD = False", "IS_HEAD = False  # on both commits"
_TIMEOUT_SECONDS = 8  # in place of asv's 60
_CALLS_OF_TWO_PAIRS = 4
_MOST_MEGABYTES = 1  # the smallest workspace, cuBLASLt's, has 1 MiB


def isolation_jobs(libraries: Libraries) -> list[Job]:
    """They time nothing, and so may run at once."""
    checks = {
        "nine compiled cases": _nine_graphs,
        "first calls": _first_calls,
        "second command": _second_command,
        "slow first call": _slow_start,
        "first product": _first_product,
    }
    return [Job(name, partial(check, libraries)) for name, check in checks.items()]


def hoarding_job(libraries: Libraries) -> Job:
    """It takes most of the GPU's memory, so no other job may run beside it."""
    return Job("memory that is kept", partial(_hoarding, libraries._replace(python=sys.executable)))


def first_call_faults(calls: list[dict[str, float]]) -> list[str]:
    in_order = sorted(calls, key=lambda call: call["started"])
    overlaps = sum(later["started"] < earlier["ended"] for earlier, later in pairwise(in_order))
    untuned = sum(not call["is_tuned"] for call in calls)
    faults = []
    if overlaps:
        faults.append(f"{overlaps} first calls overlapped another")
    if untuned:
        faults.append(f"{untuned} processes took an earlier one's tuning")
    if len(calls) < _CALLS_OF_TWO_PAIRS:
        faults.append("fewer than two pairs of processes ran")
    return faults


def _nine_graphs(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    project = ScratchProject(shell, libraries, "nine_graphs")
    faults = not_ok(records := project.run("--device", libraries.kind))
    compiled = {tuple(each["inputs"]) for each in project.facts()}
    expected = {(f"torch.{each['dtype']}[{each['size']}]",) for each in records}
    if compiled != expected:
        faults.append(
            f"only {len(compiled & expected)} of {len(expected)} cases had a static graph of their own"
        )
    return project.result(
        faults, f"each of {len(expected)} cases had a static graph of its own", project.facts()
    )


def _first_calls(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch", "triton")
    project = ScratchProject(shell, libraries, "first_calls")
    flags = "--measure-all", "--threshold", "0.9"  # which the fewest pairs decide, even beside other jobs
    try:
        cases = project.compare(*_A_COMMENT, *flags, **libraries.gpu_variables(shell))["cases"]
    except EndOfJob as end:
        if end.result.status != "not reached" or len(project.facts()) < _CALLS_OF_TWO_PAIRS:
            raise
        cases = []  # the gate's verdict is not needed
    faults = not_among(("unchanged", "inconclusive"), cases) + first_call_faults(calls := project.facts())
    return project.result(faults, f"{len(calls)} first calls took turns, and each tuned anew", calls)


def _second_command(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    project = ScratchProject(shell, libraries, "inductor")
    for _ in range(2):  # with one thread, Inductor starts its compilers from the process that is watching
        if faults := not_ok(
            records := project.run("--device", libraries.kind, TORCHINDUCTOR_COMPILE_THREADS="1")
        ):
            return project.result(faults, "", records)
    first, *_, second = facts = project.facts()
    detail = f"torch.compile ran a compiler {first['builds']} times, and then {second['builds']} times"
    faults = [detail] if not first["builds"] or second["builds"] > 0 else []
    if first["is_tuned"] and not second["is_tuned"]:
        faults.append("the second command took the first one's tuning")
    return project.result(faults, detail, facts)


def _slow_start(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    project = ScratchProject(shell, libraries, "slow_start", default_benchmark_timeout=_TIMEOUT_SECONDS)
    records = project.run("--device", libraries.kind, GPU_CHECK_FIRST_CALL_SECONDS=str(_TIMEOUT_SECONDS + 1))
    impatient, patient = sorted(records, key=lambda record: record["workload"])
    faults = not_ok([patient])
    if impatient["status"] != "timeout" or "`timeout`" not in impatient["reason"]:
        faults.append("a class with a timeout of its own is {status}: {reason}".format(**impatient))
    return project.result(
        faults, "it got more time, and the message of one that ran out names `timeout`", records
    )


def _first_product(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    project = ScratchProject(shell, libraries, "first_product")
    faults = not_ok(records := project.run(**libraries.gpu_variables(shell)))
    megabytes = records[0]["peak_device_memory_mb"]
    detail = f"it was charged {megabytes} MB of the device's memory"
    if megabytes is None or megabytes >= _MOST_MEGABYTES:
        faults.append(detail)
    return project.result(faults, detail, records)


def _hoarding(libraries: Libraries, shell: Shell) -> Result:
    project = ScratchProject(shell, libraries, "hoarding")
    report = project.compare(*_A_COMMENT, "--threshold", "0.9")
    faults = not_among(("unchanged",), report["cases"])
    if not faults and report["exit_code"] != 0:
        faults.append(report["headline"])
    return project.result(faults, report["headline"], report)
