"""Peak memory and the first call: what is read, and what fails the gate."""

import pytest

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement, Metric
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.evidence import Evidence
from support.projects import make_project, run_records

CLASSES = """
    import pyopencl.array
    table = []
    def fragments(): return [np.ones(125_000) for _ in range(200)]

    class Temporary(_Toy):
        def kernel(self, x, y): np.ones(25_000_000); super().kernel(x, y)
    class Fragments(_Toy):
        def kernel(self, x, y): fragments(); super().kernel(x, y)
    class Small(_Toy): pass
    class Workspace(_Toy):
        def setup(self, *params): super().setup(*params); self.workspace = fragments()
    class Table(_Toy):
        def kernel(self, x, y): table or table.extend(fragments()); super().kernel(x, y)
    class Compiles(_Toy):
        ready = False
        def kernel(self, x, y):
            if not self.ready: self.ready = len(fragments()); time.sleep(0.5)
            super().kernel(x, y)
    class Arrays(_Toy):
        params = (["cpu/numpy"], ["float64"], ["12500000"])
    class Device(_Toy):
        params = (["opencl/kernel"], ["float64"], ["125000"])
        def kernel(self, x, y):
            scratch = pyopencl.array.empty(x.queue, 2_500_000, np.float64)
            y.set(2 * x.get())
"""


@pytest.mark.slow
def test_a_case_is_charged_for_its_own_memory_and_not_for_a_compilers_or_the_checks(tmp_path):
    done, records = run_records(make_project(tmp_path, CLASSES), "--iters", "1")
    found = {name.split()[0]: record for name, record in records.items()}
    assert done.returncode == 0, done.stderr
    expected = dict.fromkeys(["temporary", "fragments", "workspace", "table", "arrays"], 200)
    for name, megabytes in (expected | {"small": 0, "compiles": 0}).items():
        assert found[name]["peak_memory_mb"] == pytest.approx(megabytes, abs=10), name
        assert found[name]["peak_device_memory_mb"] is None
    assert found["device"]["peak_device_memory_mb"] == pytest.approx(22)
    assert found["compiles"]["first_call_ms"] >= found["compiles"]["compile_ms"] > 450


def test_a_gated_metric_that_cannot_be_read_is_said_so():
    evidence = Evidence(Case("a.b", 0), 0.05, ["peak_memory"])
    evidence.add(*[Measurement(evidence.case, "ok", timing=Timing(1, 1, [[1.0]]))] * 2)
    assert "peak_memory cannot be read" in evidence.comparison("undecided").notes[0]


def judged(name, unit, base, heads, gated):
    def side(value):
        timing = Timing(1, 1, [[1.0]])
        return Measurement(evidence.case, "ok", timing=timing, metrics={name: Metric(value, unit)})

    evidence = Evidence(Case("a.b", 0), 0.05, [name] * gated)
    for pair in range(25):
        if evidence.is_open:
            evidence.add(side(base), side(heads[min(pair, len(heads) - 1)] * (1 + pair % 2 / 100)))
            evidence.look(0.001)
    return evidence.comparison("undecided")


@pytest.mark.parametrize(
    ("name", "unit", "base", "heads", "gated", "verdict"),
    [
        ("peak_memory", "bytes", 1e6, [201e6], True, "slower"),
        ("peak_memory", "bytes", 0, [200e6], True, "slower"),
        ("peak_memory", "bytes", 2e9, [2.2e9], True, "slower"),
        ("peak_memory", "bytes", 1e6, [201e6], False, "unchanged"),
        ("peak_memory", "bytes", 1e6, [5e6], True, "unchanged"),
        ("peak_memory", "bytes", 1e6, [300e6, 1e6], True, "unchanged"),
        ("peak_memory", "bytes", 201e6, [0], True, "unchanged"),
        ("first_call", "seconds", 0.1, [1.0], True, "slower"),
        ("first_call", "seconds", 0.1, [30.0, 0.1], True, "unchanged"),
        ("first_call", "seconds", 0.001, [0.01], True, "unchanged"),
    ],
)
def test_a_gated_metric_fails_when_it_rises_and_not_for_a_cold_first_pair(
    name, unit, base, heads, gated, verdict
):
    found = judged(name, unit, base, heads, gated)
    assert found.verdict == verdict
    assert (found.metrics[name].base, found.metrics[name].head) == pytest.approx((base, heads[-1]), rel=0.02)
    assert found.unit == (unit if verdict == "slower" else "seconds")
    assert (name in (found.reason or "")) == (verdict == "slower")
