"""The harness's event timer beside a peer's, on kernels that run for a known time."""

import json
import shutil

from scripts.gpu_check.commands import KERNELWATCH, ROOT, saved_by
from scripts.gpu_check.jobs import Result, Shell
from scripts.gpu_check.layer import ON_DEVICE

_SHARE = 0.05  # the least change that the gate reports
_LAUNCH_MICROSECONDS = 20  # CuPy's events include one launch from Python, which the harness's leave out
_TICK_MICROSECONDS = 2  # the steps of the clock that the kernel watches


def compare_timers(kind: str, shell: Shell) -> Result:
    shutil.copytree(ROOT / "scripts/known_length", shell.folder / "benchmarks")
    (shell.folder / "asv.conf.json").write_text(json.dumps({"version": 1, "project": "known_length"}))
    ended, records = saved_by(shell, *KERNELWATCH, "run", "--device", kind, cwd=shell.folder)
    if ended.code != 0:
        return ended.unexplained()._replace(data=records)
    ended, peer = saved_by(shell, *ON_DEVICE, "peer-timer", kind)
    if ended.code != 0:
        return ended.unexplained()._replace(data=records)
    ours = {record["size"]: record for record in records}
    readings = [
        {
            "us": int(size),
            "ours": 1e3 * ours[size]["fwd_ms"],
            "peer": 1e6 * seconds,
            "timer": ours[size]["timer"],
        }
        for size, seconds in peer.items()
    ]
    texts = [
        "{us} us read as {ours:.1f} by {timer} and {peer:.1f} by the peer".format(**reading)
        + ("" if agrees(**reading) else " (DISAGREES)")
        for reading in readings
    ]
    return Result(
        "passed" if all(agrees(**each) for each in readings) else "failed", "; ".join(texts), readings
    )


def agrees(us: float, ours: float, peer: float, timer: str) -> bool:
    is_long_enough = ours >= (1 - _SHARE) * us - _TICK_MICROSECONDS
    return timer == "events" and is_long_enough and abs(ours - peer) <= _SHARE * peer + _LAUNCH_MICROSECONDS
