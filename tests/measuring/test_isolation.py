"""A case meets nothing that another case or the other side has left, holds or is doing."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import pytest

from kernelwatch.config.project import find_project
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.measuring.timeouts import limit_for
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import PAIRED_PLAN, Checking, Plan, Sampling
from kernelwatch.model.worker_options import Options
from support.projects import TOY_BASE, make_project, write

pytestmark = pytest.mark.slow

BRIEF = Plan(
    sampling=Sampling(warmup=0, warmup_seconds=0, iters=2, number=1), checking=Checking(calls=0, seconds=0)
)
PAIRED = PAIRED_PLAN.with_schedule(precision=1.0, trial_seconds=0.02)
# A lock that a process keeps until it ends stands in for a device's memory.
HOLDING = """
import fcntl, os, time
held = {}
def hold(name, how=fcntl.LOCK_NB):
    if name not in held:
        held[name] = open(os.path.join(os.environ["FOLDER"], name), "w")
        fcntl.flock(held[name], fcntl.LOCK_EX | how)
def log(*words):
    print(*words, file=open(os.path.join(os.environ["FOLDER"], "log"), "a"))
is_head = os.environ["SIDE"] == "1"
"""


@pytest.fixture
def sides_of(tmp_path):
    with ExitStack() as stack:

        def make(count, python=None, config=None, **modules):
            project = find_project(make_project(tmp_path, "", **config or {}))
            for name, text in modules.items():
                write(tmp_path / f"benchmarks/{name}.py", text)
                path = tmp_path / f"benchmarks/{name}.py"
                path.write_text(TOY_BASE + HOLDING + path.read_text())
            usual = Interpreter.existing(str(python), tmp_path) if python else Interpreter.current(None)
            sides = []
            for number in range(count):
                variables = {**usual.variables, "FOLDER": str(tmp_path), "SIDE": str(number)}
                sides.append(
                    stack.enter_context(Side(project, replace(usual, variables=variables), Options()))
                )
                sides[-1].start_catalogue()
            for side in sides:
                assert not side.await_catalogue().broken
                side.pool.close()
            (tmp_path / "log").write_text("")
            return sides, list(sides[0].catalogue.cases.values())

        yield make


def logged(folder):
    return [line.split() for line in (folder / "log").read_text().splitlines()]


def reasons(found):
    return [each.reason for own in found for each in own if each.status != "ok"]


def test_no_state_passes_from_a_case_or_from_another_module(sides_of, tmp_path):
    first = """
        import subprocess, threading
        np.seterr(over="raise")
        seen = []
        class Forked(_Toy):
            params = (["cpu/numpy"], ["float64"], ["1", "2"])
            def setup(self, *params):
                super().setup(*params)
                hold("gpu")
                subprocess.Popen(["sleep", "60"], pass_fds=[held["gpu"].fileno()])
                log(len(seen), np.geterr()["over"], os.getppid())
                seen.append(1)
    """
    second = """
        import threading
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        seen = []
        class Unforked(_Toy):
            params = (["cpu/numpy"], ["float64"], ["1", "2"])
            def setup(self, *params):
                super().setup(*params)
                log(len(seen), np.geterr()["over"], threading.active_count())
                seen.append(1)
    """
    (side,), cases = sides_of(1, first=first, second=second)
    assert not reasons(measure_cases([side], cases, plan=BRIEF))
    parent = logged(tmp_path)[0][2]
    assert logged(tmp_path) == [["0", "raise", parent]] * 2 + [["0", "warn", "2"]] * 2


def test_numba_compiles_for_each_case_and_its_threads_are_not_forked(sides_of, tmp_path):
    kernels = """
        import numba
        numba.get_num_threads()  # which chooses a threading layer
        @numba.njit(parallel=True)
        def doubled(x): return 2 * x
        class Compiled(_Toy):
            params = (["cpu/numba"], ["float64"], ["1", "2"])
            def setup(self, *params):
                super().setup(*params)
                log(len(doubled.signatures))
            def kernel(self, x, y): y[:] = doubled(x)
    """
    (side,), cases = sides_of(1, kernels=kernels)
    assert not reasons(measure_cases([side], cases, plan=BRIEF))
    assert logged(tmp_path) == [["0"], ["0"]]


def test_pytorch_and_jax_start_afresh_for_each_case(sides_of, tmp_path, libraries_python):
    kernels = """
        import json, torch, torch._dynamo
        graphs = []
        def backend(graph, inputs):
            graphs.append(any(isinstance(each, torch.SymInt) for each in inputs))
            return graph
        double = torch.compile(lambda x: 2 * x, backend=backend)

        class Compiled(_Toy):
            params = (["cpu/torch"], ["float16", "float32", "float64"], ["8", "16", "32"])
            arrays = "torch"
            def kernel(self, x, y): y.copy_(double(x))
            def teardown(self, *params):
                log(json.dumps([graphs, torch.backends.cudnn.benchmark], separators=",:"))
                torch.backends.cudnn.benchmark = True

        class Limited(_Toy):
            def kernel(self, x, y):
                torch._logging.set_logs(dynamo=50)
                torch._dynamo.config.cache_size_limit = 2
                for dtype in (torch.int8, torch.int16, torch.int32):
                    double(torch.ones(1, dtype=dtype))
                super().kernel(x, y)

        class Suppressed(_Toy):
            def kernel(self, x, y):
                torch._dynamo.config.suppress_errors = True
                torch.compile(lambda x: 2 * x, backend=lambda *_: 1 / 0)(torch.ones(1))
                super().kernel(x, y)
    """
    lazy = """
        traces = []
        def double(x):
            traces.append(1)
            return 2 * x
        class Lazy(_Toy):
            params = (["cpu/a", "cpu/b"], ["float32"], ["8"])
            def kernel(self, x, y):
                import jax
                y[:] = jax.jit(double)(x)
            def setup(self, *params):
                super().setup(*params)
                log(len(traces))
    """
    (side,), cases = sides_of(1, libraries_python, kernels=kernels, lazy=lazy)
    found = list(measure_cases([side], cases, plan=BRIEF))
    assert not reasons(found)
    assert [json.loads(line) for (line,) in logged(tmp_path)] == [[[False], False]] * 9 + [0, 0]
    notes = [" ".join(each.run_notes) for (each,) in found]
    assert "limit of recompilations" in notes[9] and "suppressed the error" in notes[10]
    assert not any(notes[:9])


def test_the_sides_imports_setups_and_first_calls_take_turns(sides_of, tmp_path):
    tuned = """
        import functools, threading
        def tune():
            log("starts"); time.sleep(0.25); log("ends")
        tune()
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()  # as a GPU's driver does
        once = functools.cache(tune)
        class Tuned(_Toy):
            def kernel(self, x, y): once(); super().kernel(x, y)
        def time_tuned(): once()
    """
    sides, cases = sides_of(2, tuned=tuned)
    assert not reasons(measure_cases(sides, cases * 2, plan=PAIRED))
    assert logged(tmp_path) == [["starts"], ["ends"]] * 16


def test_the_gpus_queue_is_empty_before_the_other_side_runs(sides_of, tmp_path):
    queued = """
        import sys, types
        sys.modules["torch.cuda"] = types.SimpleNamespace(
            is_initialized=lambda: True, synchronize=lambda: log("waits", is_head)
        )
        def time_launch(): log("launches", is_head)
    """
    sides, cases = sides_of(2, queued=queued)
    assert not reasons(measure_cases(sides, cases, plan=PAIRED))
    handovers = [first[0] for first, second in pairwise(logged(tmp_path)) if first[1] != second[1]]
    assert set(handovers) == {"waits"}


def test_what_holds_a_device_until_its_process_ends_is_compared_one_process_at_a_time(sides_of):
    in_calls = """
        def time_call(): hold("gpu")
        def time_waiting(): hold("gpu", 0)
        def track_value(): hold("gpu"); return 1
        def peakmem_peak(): hold("gpu")
        class Held(_Toy):
            def kernel(self, x, y): hold("gpu"); super().kernel(x, y)
        class Skipping:
            def setup(self):
                try: hold("gpu")
                except OSError: raise NotImplementedError
            def time_skipping(self): pass
        class Cached:
            def setup_cache(self): hold("gpu"); return 1
            def timeraw_cached(self, _):
                path = os.path.join(os.environ["FOLDER"], "gpu")
                return "fcntl.flock(file, 6)", f"import fcntl; file = open({path!r})"  # exclusive, no wait
        def time_broken(): hold("gpu"); assert not is_head
    """
    sides, cases = sides_of(2, in_calls=in_calls)
    gate = Gate(Suites(sides), cases, Rules())
    gate.observe([(1, cases), (2, [case for case in cases if "broken" not in case.name])])
    found = {each.name: (each.verdict, each.pairs) for each in gate.comparisons()}
    assert found.pop("in_calls.time_broken") == ("failed", 0)
    assert [pairs for _, pairs in found.values()] == [2] * 7
    assert {verdict for verdict, _ in found.values()} <= {"inconclusive", "unchanged"}


def test_so_is_what_takes_it_at_import_also_in_setup_cache_and_in_a_study(sides_of):
    at_import = """
        hold("gpu")
        def time_call(): pass
        def track_value(): return 1
        def peakmem_peak(): pass
        class Cached:
            def setup_cache(self): return 1
            def time_cached(self, _): pass
        class Runtimes(_Toy):
            params = (["cpu/numpy", "cpu/cxx"], ["float64"], ["1"])
    """
    sides, cases = sides_of(2, at_import=at_import)
    assert not reasons(measure_cases(sides[:1], cases, plan=BRIEF))
    found = list(measure_cases(sides, cases, plan=PAIRED))
    assert not reasons(found)
    assert all(len(base.timing.blocks) == len(head.timing.blocks) > 0 for base, head in found)
    studied = Gate(Suites(sides), cases, Rules()).profile(
        cases[-1], (0, 1), ("resources",), time.monotonic() + 60
    )
    assert all(each.profiles["resources"] for each in studied)


def test_so_is_what_polls_for_it_but_a_hang_or_a_failure_now_and_then_is_not_excused(sides_of, tmp_path):
    polling = """
        class Polling(_Toy):
            timeout = 0.2
            def setup(self, *params):
                super().setup(*params)
                with open(os.path.join(os.environ["FOLDER"], "gpu"), "w") as file:
                    while not self.has_locked(file): time.sleep(0.05)
                    held["gpu"] = os.dup(file.fileno())
            def has_locked(self, file):
                try: return not fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError: return False
    """
    flaky = """
        def is_first(name):
            path = os.path.join(os.environ["FOLDER"], name)
            return is_head and not os.path.exists(path) and open(path, "w")
        class Deadlocks(_Toy):
            timeout = 0.2
            def kernel(self, x, y):
                if is_first("deadlock"): time.sleep(60)
                super().kernel(x, y)
        def track_raises(): assert not is_first("raise"); return 1
    """
    sides, cases = sides_of(2, polling=polling, flaky=flaky)
    found = {
        base.case.benchmark: (base.status, head.status)
        for base, head in measure_cases(sides, cases, plan=BRIEF)
    }
    assert {name.split(".")[1]: each for name, each in found.items()} == {
        "Polling": ("ok", "ok"),
        "Deadlocks": ("ok", "timeout"),
        "track_raises": ("ok", "failed"),
    }


def test_a_library_that_takes_the_gpus_memory_runs_apart_although_nothing_fails(sides_of, tmp_path):
    greedy = """
        import sys, types
        from kernelwatch.worker import gpu_use
        gpu_use._GPU_FILES = (os.path.join(os.environ["FOLDER"], "gpu"),)
        def time_greedy():
            if not held:
                sys.modules["jax"] = types.ModuleType("jax")
                try: hold("gpu")
                except OSError: log("falls back")
            time.sleep(0.001)
    """
    sides, cases = sides_of(2, greedy=greedy)
    found = list(measure_cases(sides, cases * 2, plan=PAIRED))
    assert not reasons(found) and all(each.timing for pair in found for each in pair)
    assert not logged(tmp_path)


def test_a_case_that_minds_a_fork_gets_a_new_interpreter(sides_of):
    fussy = """
        importer = os.getpid()
        class Fussy(_Toy):
            def kernel(self, x, y):
                assert os.getpid() == importer, "Cannot re-initialize CUDA in forked subprocess"
                super().kernel(x, y)
    """
    (side,), cases = sides_of(1, fussy=fussy)
    assert not reasons(measure_cases([side], cases, plan=BRIEF))


def test_cases_do_not_share_a_file_that_the_import_opened(sides_of, tmp_path):
    reading = """
        source = open(__file__, "rb", buffering=0)
        class Reads(_Toy):
            params = (["cpu/numpy"], ["float64"], ["1", "2"])
            def setup(self, *params):
                super().setup(*params)
                log(bool(source.read()))
    """
    (side,), cases = sides_of(1, reading=reading)
    assert not reasons(measure_cases([side], cases, plan=BRIEF))
    assert logged(tmp_path) == [["True"]] * 2


def test_a_collision_may_raise_any_error_and_leaves_a_note(sides_of):
    colliding = """
        class Held(_Toy):
            def setup(self, *params):
                super().setup(*params)
                try: hold("gpu")
                except OSError: raise ImportError("cannot initialise the device")
    """
    sides, cases = sides_of(2, colliding=colliding)
    ((base, head),) = measure_cases(sides, cases, plan=PAIRED)
    assert base.timing and head.timing and "cannot initialise the device" in " ".join(head.notes)


def test_a_plain_benchmarks_rare_crash_is_no_collision(sides_of):
    crashing = """
        def time_crashes():
            path = os.path.join(os.environ["FOLDER"], "crashed")
            if is_head and not os.path.exists(path):
                open(path, "w")
                os.kill(os.getpid(), 11)
    """
    sides, cases = sides_of(2, crashing=crashing)
    ((_, head),) = measure_cases(sides, cases, plan=PAIRED)
    assert head.status == "failed" and "SIGSEGV" in head.reason


def test_only_a_busy_first_call_gets_all_the_further_time(sides_of, monkeypatch):
    monkeypatch.setattr("kernelwatch.measuring.timeouts._MOST_EXTRA_IDLE_SECONDS", 0.5)
    first_calls = """
        class Busy(_Toy):
            timeout = 1
            def setup(self, *params):
                super().setup(*params)
                end = time.monotonic() + 2
                while time.monotonic() < end: pass
        class Deadlocked(_Toy):
            timeout = 1
            def kernel(self, x, y): time.sleep(60)
    """
    (side,), cases = sides_of(1, first_calls=first_calls)
    (reason,) = reasons(measure_cases([side], cases, plan=BRIEF))
    assert reason.startswith("its setup and first call took over 1.5 s, mostly waiting")


def test_a_process_that_has_loaded_a_tuner_is_not_shared(sides_of, tmp_path):
    first = """
        import sys, types
        sys.modules["triton"] = types.ModuleType("triton")
        def time_first(): pass
    """
    second = """
        import sys, types
        def track_second(): log("triton" in sys.modules); return 1
        class Inherits(_Toy):
            params = (["cpu/numpy"], ["float64"], ["1", "2"])
            shares_process = True
            def setup(self, *params):
                super().setup(*params)
                log("triton" in sys.modules)
                sys.modules["triton"] = types.ModuleType("triton")
    """
    (side,), cases = sides_of(1, first=first, second=second)
    assert not reasons(measure_cases([side], cases, plan=BRIEF))
    assert logged(tmp_path) == [["False"]] * 3


def test_a_side_that_runs_alone_is_not_failed_by_the_idle_workers_of_others(sides_of):
    sides, cases = sides_of(2, held="hold('gpu')\ndef track_value(): return 1")
    assert not reasons(
        [*measure_cases(sides[:1], cases, plan=BRIEF), *measure_cases(sides[1:], cases, plan=BRIEF)]
    )


def test_a_first_call_gets_more_time_than_the_other_steps(sides_of):
    slow = """
        import functools
        compile_once = functools.cache(lambda: time.sleep(1.2))
        def time_compiles(): compile_once()
        class Compiles(_Toy):
            timeout = 0.9
            def kernel(self, x, y): compile_once(); super().kernel(x, y)
        class Endless(_Toy):
            timeout = 0.1
            def kernel(self, x, y): time.sleep(60)
        class Stuck(_Toy):
            def teardown(self, *params): time.sleep(60)
    """
    (side,), cases = sides_of(1, config={"default_benchmark_timeout": 1}, slow=slow)
    advice = "mostly waiting; to allow more, set `timeout` above {} on the benchmark or its class"
    assert [each.reason for (each,) in measure_cases([side], cases, plan=BRIEF)] == [
        *(None, None),
        f"its setup and first call took over 1 s, {advice.format(0.1)}",
        f"its last check and teardown took over 1 s, {advice.format(1)}",
    ]


@pytest.mark.parametrize(("timeout", "first"), [(5, 50), (60, 600), (180, 780), (3600, 4200)])
def test_the_time_for_a_first_call_is_bounded(timeout, first):
    limits = [limit_for(task, Case("a.b", 0), None, timeout).seconds for task in ("open", "take_block")]
    assert limits == [first, timeout]
    stated = limit_for("open", Case("a.b", 0, timeout=99), timeout, 1)
    assert stated.seconds == first and "-a timeout=" in stated.advice
