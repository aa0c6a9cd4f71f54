"""What the weather classes check, and which of them the gate times."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from benchmarks.weather import gtbench as classes
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import Catalogue
from kernelwatch.worker.sources.timing_classes.listing import find_cases
from kernelzoo.weather import gtbench
from support.trials import measure_here

CASES = find_cases([classes])


def status(owner, size, **members):
    (case,) = (
        each
        for each in CASES
        if each.params == ("cpu/numba", "float32", size) and hasattr(owner, each.method)
    )
    return measure_here(type("Changed", (owner,), members), case).status


@pytest.mark.parametrize("component", "uvw")
@pytest.mark.parametrize("owner", [classes.Step, classes.Solve])
def test_a_solver_that_ignores_a_velocity_fails(owner, component):
    prepare, size = gtbench.prepare, owner.params[2][0]

    def without_it(*positional, **arguments):
        return prepare(*positional, **arguments | {component: np.zeros_like(arguments[component])})

    assert status(owner, size) == "ok"
    with mock.patch.object(gtbench, "prepare", without_it):
        assert status(owner, size) == "wrong"


@pytest.mark.parametrize("owner", [classes.HorizontalAdvection, classes.Step])
def test_a_field_wider_than_the_period_has_the_right_reference(owner):
    assert status(owner, classes.TINY, period=4) == "ok"


@pytest.mark.parametrize("preset", ["default", "large"])
def test_the_gate_times_a_step_and_a_solve_only_when_asked(preset):
    catalogue = Catalogue({case.name: case for case in CASES})

    def methods(**filters):
        chosen = Suites([SimpleNamespace(catalogue=catalogue)] * 2).cases(Selection(preset=preset, **filters))
        return {case.method for case in chosen}

    assert methods() == {f"time_{name}" for name in ("hdiff", "vdiff", "hadv", "vadv", "step")}
    assert methods(name="gtbench_solve") == {"time_solve"}
    assert methods(tags=["weather", "ungated"]) == {case.method for case in CASES}
