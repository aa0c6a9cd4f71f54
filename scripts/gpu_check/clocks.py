"""Device time and host time of PyTorch's calls: beside `triton.testing.do_bench`, and in verdicts."""

from functools import partial
from typing import Any

from scripts.gpu_check.commands import saved_by
from scripts.gpu_check.jobs import EndOfJob, Job, Result, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject, not_ok

_SHARE = 0.1  # a spin counts cycles, and do_bench's flush of the cache may lower the clock
_EVENTS_MICROSECONDS = 10  # do_bench has a pair of events around every call, and finds the caches cold


def clock_jobs(libraries: Libraries) -> list[Job]:
    checks = {
        "beside do_bench": _beside_do_bench,
        "two functions": _two_functions,
        "two commits": _two_commits,
    }
    return [Job(name, partial(check, libraries)) for name, check in checks.items()]


def agrees(device: float | None, host: float | None, do_bench: float) -> bool:
    """do_bench also counts the time that the device waits for the host, which is at most the host time."""
    if not device or not host:
        return False
    least, most = (1 - _SHARE) * device, (1 + _SHARE) * (device + host)
    return least - _EVENTS_MICROSECONDS <= do_bench <= most + _EVENTS_MICROSECONDS


def moved_alone(clock: str, case: dict[str, Any]) -> bool:
    verdicts = {name: each["verdict"] for name, each in case["clocks"].items()}
    return (
        case["verdict"] == "slower"
        and verdicts.keys() == {"device", "host"}
        and [name for name, verdict in verdicts.items() if verdict == "slower"] == [clock]
        and f"its {clock} time rose" in (case["reason"] or "")
    )


def _beside_do_bench(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch", "triton")
    project = ScratchProject(shell, libraries, "spins")
    records = project.run(**libraries.gpu_variables(shell))
    if faults := not_ok(records):
        return project.result(faults, "", records)
    readings, texts, disagrees = _on_torch("do-bench", libraries, shell), [], False
    for record in records:
        device, host = (record[key] and 1e3 * record[key] for key in ("device_ms", "issue_ms"))
        readings[record["variant"]] |= {"run_device": device, "run_host": host}
    for name, read in readings.items():
        by_way = {
            way: (read[f"{way}_device"], read[f"{way}_host"])
            for way in ("run", "measure")
            if f"{way}_host" in read
        }
        shown = [f"{way} {_shown(device)} (host {_shown(host)})" for way, (device, host) in by_way.items()]
        texts.append(f"{name}: {', '.join(shown)}, do_bench {read['do_bench']:.1f} us")
        # Real kernels are only shown: their speed depends on the caches and on the power that they draw.
        if "run" in by_way and not all(agrees(*each, read["do_bench"]) for each in by_way.values()):
            texts[-1] += " (DISAGREES)"
            disagrees = True
    return project.result(texts if disagrees else [], "; ".join(texts), readings)


def _two_functions(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    comparison = _on_torch("compare", libraries, shell)
    is_right = comparison["verdict"] == comparison["clocks"].get("device", {}).get("verdict") == "slower"
    return Result("passed" if is_right else "failed", _in_words(comparison), comparison)


def _two_commits(libraries: Libraries, shell: Shell) -> Result:
    libraries.require(shell, "torch")
    report = ScratchProject(shell, libraries, "two_clocks").compare(
        "__init__.py",
        "IS_HEAD = False",
        "IS_HEAD = True",
        "--threshold",
        "0.2",
        **libraries.gpu_variables(shell),
    )
    cases = report["cases"]
    missed = [each for each in cases if not moved_alone("host" if "host" in each["name"] else "device", each)]
    detail = (
        "; ".join(f"{each['name']} is {_in_words(each)}" for each in missed or cases) or report["headline"]
    )
    if missed and all(each["verdict"] == "inconclusive" for each in missed):
        return Result("not reached", detail, report)
    return Result("passed" if report["exit_code"] == 1 and not missed else "failed", detail, report)


def _shown(microseconds: float | None) -> str:
    return f"{microseconds:.1f}" if microseconds else "none"


def _in_words(comparison: dict[str, Any]) -> str:
    clocks = (
        f"{name} {1e6 * each['base']:.1f} to {1e6 * each['head']:.1f} us"
        for name, each in comparison["clocks"].items()
    )
    return ", ".join(filter(None, [comparison["verdict"], *clocks, comparison["reason"]]))


def _on_torch(task: str, libraries: Libraries, shell: Shell) -> Any:
    command = libraries.python, "-m", "scripts.gpu_check.on_torch", task, libraries.kind
    ended, saved = saved_by(shell, *command, cwd=shell.folder, **libraries.gpu_variables(shell))
    if ended.code != 0:
        raise EndOfJob(ended.unexplained())
    return saved
