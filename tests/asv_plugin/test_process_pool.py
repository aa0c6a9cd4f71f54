"""However the processes of `--parallel` end, the command ends too, and leaves no build running."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from kernelwatch.asv_plugin.process_pool import ProcessPool
from support.projects import all_gone, wait_until

PROGRAM = """
import subprocess, sys
from asv import util
from kernelwatch.asv_plugin.process_pool import ProcessPool
from kernelwatch.system.interrupts import interruptible

def build(command):
    return subprocess.run(command, shell=True, start_new_session=True, check=True).returncode

try:
    with interruptible(), ProcessPool(2) as pool:
        print(pool.map(build, sys.argv[1:]))
except (KeyboardInterrupt, util.UserError, subprocess.CalledProcessError) as error:
    print(type(error).__name__)
"""


def start(folder, *commands):
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *commands],
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_each_task_gets_its_own_result_as_publish_asks_for_them():
    pool = ProcessPool(3)
    tasks = [pool.apply_async(pow, (each, 2)) for each in range(10)]
    assert [each.get() for each in tasks] == [each**2 for each in range(10)]
    assert pool.apply_async(os.getpid, ()).get() != os.getpid()


def test_a_build_that_fails_lets_the_others_finish(tmp_path):
    assert start(tmp_path, "true", "true", "true").communicate(timeout=60)[0] == "[0, 0, 0]\n"
    output, _ = start(tmp_path, "false", "sleep 0.3; touch built").communicate(timeout=60)
    assert output == "CalledProcessError\n" and (tmp_path / "built").exists()


def test_a_builds_daemon_outlives_the_command(tmp_path):
    start(tmp_path, "(sleep 2; touch stayed) >/dev/null &").communicate(timeout=60)
    wait_until((tmp_path / "stayed").exists, seconds=30)


@pytest.mark.parametrize(
    ("target", "number", "printed"),
    [
        ("group", signal.SIGINT, "KeyboardInterrupt"),
        ("group", signal.SIGTERM, "KeyboardInterrupt"),
        ("command", signal.SIGTERM, "KeyboardInterrupt"),
        ("command", signal.SIGKILL, ""),
        ("builder", signal.SIGKILL, "UserError"),
    ],
)
def test_a_signal_ends_everything_while_one_process_builds_and_one_is_done(tmp_path, target, number, printed):
    process = start(tmp_path, "echo $PPID > pid; touch started; exec sleep 300", "true")
    wait_until((tmp_path / "started").exists)
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.kill(
        {"group": -process.pid, "command": process.pid, "builder": int((tmp_path / "pid").read_text())}[
            target
        ],
        number,
    )
    assert process.communicate(timeout=60)[0].strip() == printed
    wait_until(lambda: all_gone(descendants), seconds=30)
