"""The measuring core, with real workers."""

import json
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise

import pytest

from kernelwatch.config.project import find_project
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.timing import Latency, Timing
from kernelwatch.model.worker_options import Options
from kernelwatch.verdicts.evidence import Evidence
from support.projects import make_project

BRIEF = Plan(sampling=Sampling(warmup=0, warmup_seconds=0, iters=2, number=1))
LATENCY = Latency(round_trip=2e-3)  # enough to explain what the invented events leave out


@pytest.fixture
def sides_of(tmp_path):
    with ExitStack() as stack:

        def make(classes, helds, settings=None, **options):
            project = find_project(make_project(tmp_path, classes, kernelwatch=settings or {}))
            options = Options(cache_dir=str(tmp_path / "cache"), **options)
            return [
                stack.enter_context(Side(project, Interpreter.current(None), options, **held or {}))
                for held in helds
            ]

        yield make


def test_every_worker_describes_a_device_alike_so_its_ceilings_are_kept(sides_of, monkeypatch):
    first, second = sides_of("", [{}, {}])
    assert first.device("cpu") == second.device("cpu")
    monkeypatch.setenv("PYTORCH_TUNABLEOP_TUNING", "0")
    (third,) = sides_of("", [{}])
    assert third.device("cpu").conditions != first.device("cpu").conditions


def test_sides_that_hold_an_axis_take_turns_and_a_wrong_one_has_no_time(sides_of, tmp_path):
    classes = f"""
        class Pause(_Toy):
            param_names = (*_Toy.param_names, "ms")
            params = (*_Toy.params, [1])
            def time_forward(self, device, dtype, size, ms):
                print(ms, file=open({str(tmp_path / "calls")!r}, "a"))
                time.sleep(ms / 1000)
                self.y[:] = 2 * self.x + (ms == 3)
    """
    sides = sides_of(classes, [{"ms": text} for text in ("1", "50", "3")])
    ((short, long, wrong),) = measure_cases(
        sides, sides[0].discover(), ["first_call"], BRIEF.with_schedule(blocks=4)
    )
    assert [each.case.further for each in (short, long, wrong)] == [{"ms": 1}, {"ms": 50}, {"ms": 3}]
    assert (len(short.timing.blocks), len(long.timing.blocks), wrong.status, wrong.timing) == (
        4,
        4,
        "wrong",
        None,
    )
    assert min(short.timing.samples) < 0.05 <= min(long.timing.samples)
    assert long.metrics["first_call"].value >= 0.05
    calls = (tmp_path / "calls").read_text().split()[5:-2]
    assert sum(first != second for first, second in pairwise(calls)) >= 4


def test_a_run_and_the_gate_give_a_case_the_same_clock_check_notes_and_first_call(sides_of):
    classes = """
        class Chatty(_Toy):
            params = (["opencl/kernel"], ["float32"], ["1024"])
            def setup(self, *params):
                super().setup(*params)
                time.sleep(0.3)
                print("hello")
                source = "__kernel void k(__global float *x, __global float *y) {" \\
                    "y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
                program = self.device.build(source)
                self.launch = self.device.launcher(program, "k", (16,), (64,), (self.x, self.y))
            def kernel(self, x, y): self.launch()
    """
    sides = sides_of(classes, [None, None])
    cases = sides[0].discover()
    ((alone,),) = measure_cases(sides[:1], cases, ["first_call"], BRIEF.with_sampling(warmup=20, iters=20))
    (paired,) = Gate(Suites(sides), cases, Rules(threshold=0.99, is_quick=True)).run()
    assert (paired.timer, paired.head_error) == (alone.timing.timer, alone.check.error) == ("events", 0)
    assert "printed, which may be in its time: hello" in set(paired.notes) & set(alone.notes)
    assert min(paired.metrics["first_call"].head, alone.metrics["first_call"].value) > 0.3


@pytest.mark.parametrize(
    ("events", "host", "verdict", "timer"),
    [
        (1, 1, "unchanged", "events"),
        (2, 1, "slower", "events"),
        (1, 1.5, "slower", "host"),
        (0, 1, "unchanged", "host"),
    ],
)
def test_the_gate_reads_the_hosts_clock_beside_the_events(events, host, verdict, timer):
    def side(events, host):
        return Measurement(
            evidence.case,
            "ok",
            timing=Timing(1, 2e-3 * host, [[2e-3 * host]], [[1e-3 * events]], latency=LATENCY),
        )

    evidence = Evidence(Case("a.b", 0), 0.05)
    while evidence.is_open:
        evidence.add(side(1, 1), side(events, host))
        evidence.look(0.001)
    found = evidence.comparison("undecided")
    assert (found.verdict, found.timer) == (verdict, timer)


@pytest.mark.parametrize(("events", "is_open"), [(0.8, True), (0.1, False)])
def test_quiet_events_do_not_clear_a_case_whose_host_time_is_in_doubt_unless_that_is_latency(events, is_open):
    evidence = Evidence(Case("a.b", 0), 0.05)
    for host in (1.0, 1.2, 0.95, 1.2, 1.0):
        timings = (
            Timing(1, each, [[each]], [[2e-5 * events]], latency=LATENCY) for each in (2e-5, 2e-5 * host)
        )
        evidence.add(*(Measurement(evidence.case, "ok", timing=timing) for timing in timings))
        evidence.look(0.001)
    assert evidence.is_open == is_open


def test_a_run_starts_without_asv_or_scipy():
    script = "import sys, kernelwatch.cli.run; assert not {'asv', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


# A lock that a process keeps until it ends stands in for a GPU in exclusive-process mode.
EXCLUSIVE = """
    import fcntl
    held = []
    class Holds(_Toy):
        shares_process = True
        params = (["cpu/numpy", "cpu/gt4py-like"], ["float64"], ["100"])
        def setup(self, *params):
            super().setup(*params)
            if not held:
                held.append(open(__file__))
                fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
"""


@pytest.mark.parametrize(("is_exclusive", "statuses"), [(True, ["ok", "ok"]), (False, ["ok", "failed"])])
def test_no_suspended_worker_keeps_an_exclusive_gpu_from_the_next(sides_of, is_exclusive, statuses):
    (side,) = sides_of(EXCLUSIVE, [None], cuda_exclusive=is_exclusive)
    assert [each.status for (each,) in measure_cases([side], side.discover(), plan=BRIEF)] == statuses


def test_two_sides_take_turns_at_an_exclusive_gpu(sides_of):
    sides = sides_of(EXCLUSIVE, [None, None], cuda_exclusive=True)
    for side in sides:
        side.devices["cpu"] = DeviceDescription("sm_90", "gpu", "", 1, 1, is_gpu=True)
    (found,) = measure_cases(sides, sides[0].discover()[:1], plan=BRIEF.with_schedule(blocks=2))
    assert [(each.status, len(each.timing.blocks)) for each in found] == [("ok", 2)] * 2


@pytest.mark.parametrize(("settings", "plain_sees"), [({"cuda_device": "1"}, "GPU-b"), ({}, None)])
def test_the_gpu_is_chosen_before_the_suite_is_imported(
    sides_of, tmp_path, monkeypatch, settings, plain_sees
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    seen = tmp_path / "seen"
    suite = f"import json; json.dump(os.environ.get('CUDA_VISIBLE_DEVICES'), open({str(seen)!r}, 'w'))"
    (side,) = sides_of(suite, [None], settings, cuda_uuid="GPU-b")
    side.start_catalogue()
    side.await_catalogue()
    assert json.loads(seen.read_text()) == plain_sees
    side.discover()
    assert json.loads(seen.read_text()) == "GPU-b"


def test_an_amd_gpu_is_chosen_by_the_variable_that_hip_prefers(sides_of, tmp_path, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0,1")
    suite = f"open({str(tmp_path / 'seen')!r}, 'w').write(os.environ['HIP_VISIBLE_DEVICES'])"
    sides_of(suite, [None], {}, cuda_uuid="1")[0].discover()
    assert (tmp_path / "seen").read_text() == "1"


def test_sides_take_turns_at_a_device_that_admits_one_process(sides_of, tmp_path):
    classes = f"""
        import fcntl
        held = []
        class Exclusive(_Toy):
            def setup(self, *params):
                super().setup(*params)
                if not held:
                    held.append(open({str(tmp_path / "gpu")!r}, "w"))
                    fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
        class LockedOut(_Toy):
            params = (["cpu/a", "cpu/b"], *_Toy.params[1:])
            def setup(self, *params):
                if params[0] == "cpu/a":
                    raise RuntimeError("CUDA-capable device(s) is/are busy or unavailable")
                super().setup(*params)
    """
    sides = sides_of(classes, [{"device": "cpu/a"}, {"device": "cpu/b"}])
    cases = sides[0].discover()[:2]
    sides[0].catalogue = None
    exclusive, locked_out = Gate(Suites(sides), cases, Rules(is_quick=True)).run()
    assert exclusive.pairs and exclusive.verdict in ("inconclusive", "unchanged")
    assert (locked_out.verdict, locked_out.pairs) == ("inconclusive", 0)
    assert "base could not open the device" in locked_out.reason
