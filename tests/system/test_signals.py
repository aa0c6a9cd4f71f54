"""No signal is lost, wherever it arrives."""

import signal
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, signal, time
def send(): os.kill(os.getpid(), {number})
{hooks}
from kernelwatch.system.interrupts import interruptible
from kernelwatch.system.time_budget import BudgetSpent, TimeBudget, time_budget
"""
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def printed_by(program, number=0, hooks=""):
    """Hooks come first, so that in a child they run before kernelwatch's."""
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE.format(number=int(number), hooks=hooks) + textwrap.dedent(program)],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: [signal.signal(each, signal.SIG_DFL) for each in SIGNALS],
    )
    assert done.stderr == ""
    return done.stdout.strip()


@pytest.mark.parametrize("number", SIGNALS)
def test_a_fork_that_has_only_just_started_is_ended_by_a_signal(number):
    program = """
        with interruptible():
            if not (child := os.fork()):
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert printed_by(program, number, "os.register_at_fork(after_in_child=send)") == str(-number)


def test_a_fork_leaves_both_processes_with_the_signals_that_were_blocked():
    program = """
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGHUP])
        with interruptible():
            if os.fork():
                os.wait()
            print(*(each.name for each in signal.pthread_sigmask(signal.SIG_BLOCK, ())), flush=True)
    """
    assert printed_by(program).split() == ["SIGHUP", "SIGHUP"]


@pytest.mark.parametrize(
    ("hooks", "step"),
    [
        ("os.register_at_fork(before=send)", "os.fork() or os._exit(0)"),
        ("os.register_at_fork(after_in_parent=send)", "os.fork() or os._exit(0)"),
        ("class Finalized:\n  def __del__(self): send()", "Finalized()"),
    ],
)
def test_a_signal_ends_the_command_even_where_python_drops_exceptions(hooks, step):
    program = f"""
        try:
            with interruptible():
                {step}
                time.sleep(20)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert printed_by(program, signal.SIGTERM, hooks) == "interrupted"


def test_a_signal_that_is_dropped_as_the_command_ends_still_counts():
    program = """
        class Finalized:
            def __del__(self): send()
        try:
            with interruptible():
                Finalized()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert printed_by(program, signal.SIGTERM) == "interrupted"


def test_a_budget_that_runs_out_as_a_fork_returns_leaves_no_signal_blocked():
    """The hook is a C function, so the signal's handler first runs within kernelwatch's own hook."""
    hooks = (
        "import ctypes, functools\n"
        "alarm = functools.partial(ctypes.CDLL(None)['raise'], signal.SIGALRM.value)\n"
        "os.register_at_fork(after_in_parent=alarm)"
    )
    program = """
        try:
            with interruptible(), time_budget(TimeBudget(600, time.monotonic())):
                os.fork() or os._exit(0)
                time.sleep(20)
        except BudgetSpent:
            print(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    """
    assert printed_by(program, hooks=hooks) == "set()"


def test_a_budget_that_runs_out_in_a_finalizer_still_ends_the_work():
    program = """
        class Finalized:
            def __del__(self): send()
        try:
            with interruptible(), time_budget(TimeBudget(600, time.monotonic())):
                Finalized()
                time.sleep(20)
        except BudgetSpent:
            print("spent")
    """
    assert printed_by(program, signal.SIGALRM) == "spent"


def test_a_budget_counts_from_the_commands_start_however_old_its_process_is():
    """A shell runs its last command in its own process."""
    program = """
        from kernelwatch.cli import arguments, calibrate, main
        def execute(args):
            with time_budget(arguments.budget_from(args)):
                return 0
        calibrate.execute = execute
        time.sleep(3)
        print(main(["calibrate", "--budget", "4.5"]))
    """
    assert printed_by(program) == "0"
