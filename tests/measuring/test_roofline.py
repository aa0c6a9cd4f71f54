"""Ceilings that are too low, with invented figures."""

import time

import pytest

from kernelwatch.measuring import roofline
from kernelwatch.measuring.hardware import load
from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Cache, Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Cost, Measurement, RunConditions
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from kernelwatch.records.record import make_records

DEVICE = DeviceDescription("CPU", "CPU", "", cache_bytes=10, compute_units=2)


class Machine:
    def __init__(self, folder):
        self.folder, self.peak, self.is_busy, self.measured, self.busy_seconds = folder, 100.0, False, 0, 0.0

    def measure(self):
        self.measured += 1
        return Ceilings(10 * self.peak, {"float32": self.peak, "float64": self.peak / 2})

    def others(self):
        self.busy_seconds += 1000 * self.is_busy
        return self.busy_seconds

    def run(self, *rates, dtype="float32", moved=1):
        """The records of cases that take a second each."""
        line = roofline.Roofline(self.folder, DEVICE, self.measure, lambda: 0.0)
        ceilings, found = line.ceilings(), []
        for size, flops in enumerate(rates):
            case = Case("suite.K.time_forward", 0, "k", "cpu/numpy", dtype, str(size), source=TIMING_CLASSES)
            cost = Cost(flops=flops, bytes=moved)
            found.append(
                Measurement(
                    case,
                    "ok",
                    timing=Timing(1, 1.0, [[1.0]]),
                    cost=cost,
                    conditions=RunConditions(ceilings=ceilings),
                )
            )
        line.settle(found)
        return make_records(found)

    def shares(self, *rates, **how):
        return [record.roofline_share for record in self.run(*rates, **how)]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = Machine(tmp_path)
    monkeypatch.setattr(load, "busy_seconds", made.others)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    return made


@pytest.mark.parametrize(("dtype", "shares"), [("float32", [0.05, 0.4]), ("float64", [0.1, 0.8])])
def test_a_beaten_ceiling_is_measured_again_for_all_of_the_run_and_for_the_next(machine, dtype, shares):
    machine.run(1)
    machine.peak = 1000.0
    for _ in range(2):
        assert (machine.shares(50, 400, dtype=dtype), machine.measured) == (shares, 2)


def test_a_beaten_bandwidth_is_measured_again(machine):
    machine.peak = 1.0
    machine.run(0)
    machine.peak = 10.0
    assert (machine.shares(0, moved=50), machine.measured) == ([0.5], 2)


@pytest.mark.parametrize(
    ("flops", "moved", "is_cold", "roof"),
    [
        (0, 50, False, (0.5, "L1")),
        (0, 1000, False, (1000 / 50, "L2")),
        (0, 2000, False, (1000 / 50 + 1000 / 10, "memory")),
        (0, 4000, False, (400, "memory")),
        (0, 50, True, (5, "memory")),
        (2000, 50, False, (2, "arithmetic")),
    ],
)
def test_the_roof_is_that_of_the_level_that_holds_the_data(flops, moved, is_cold, roof):
    ceilings = Ceilings(10, {"float32": 1000}, [Cache("L1", 100, 100), Cache("L2", 1000, 50)])
    assert ceilings.roof(flops, moved, "float32", is_cold) == roof
    assert ceilings.roof(1, moved, "float16") is None


def test_a_result_far_above_a_busy_machines_ceiling_raises_it(machine):
    machine.is_busy = True
    records = machine.run(100, 1000)
    assert [(each.roofline_share, each.roofline_bound) for each in records] == [
        (0.1, "arithmetic"),
        (1, "arithmetic"),
    ]


def test_ceilings_of_a_busy_machine_last_only_while_it_is_busy(machine):
    machine.is_busy, machine.peak = True, 20.0
    assert (machine.shares(10), machine.shares(10), machine.measured) == ([0.5], [0.5], 1)
    machine.is_busy, machine.peak = False, 100.0
    assert (machine.shares(10), machine.shares(10), machine.measured) == ([0.1], [0.1], 2)


def test_a_kernel_that_outruns_the_blas_is_the_ceiling_and_an_impossible_one_has_no_share(machine):
    for _ in range(2):
        slow, fast, impossible = machine.run(30, 150, 10_000)
        assert [each.roofline_share for each in (slow, fast, impossible)] == [0.2, 1, None]
        assert ("cost()" in impossible.notes, machine.measured) == (True, 2)
    assert machine.shares(30) == [0.3]


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_a_measurement(machine, tmp_path):
    machine.run(1)
    (path,) = tmp_path.rglob("*.json")
    path.write_text('{"bytes_per')
    assert machine.shares(10) == [0.1]
    machine.folder = path
    assert (machine.shares(10), machine.measured) == ([0.1], 3)
