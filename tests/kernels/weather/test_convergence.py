"""The orders of the seven cases, and the errors that the C++ GTBench has."""

from dataclasses import replace

import pytest

from benchmarks.weather.studies.convergence import REFINEMENTS, Convergence, examine
from tests.kernels.devices import open_or_skip

pytestmark = pytest.mark.slow

TESTS = {(each.case, each.kind): each for each in REFINEMENTS}
# Spatial at n / 2 and n, then temporal.
ERRORS = {
    "hdiff": (3.80288e-08, 5.89317e-10, 1.48934e-04, 7.41620e-05),
    "vdiff": (2.49316e-03, 6.24872e-04, 1.67496e-03, 4.15396e-04),
    "diff": (2.55559e-06, 6.39752e-07, 2.91797e-04, 1.44985e-04),
    "hadv": (7.48125e-09, 2.34368e-10, 7.49530e-05, 3.74889e-05),
    "vadv": (3.84103e-04, 9.62678e-05, 6.89973e-02, 1.76350e-02),
    "rkadv": (7.65148e-05, 1.92395e-05, 1.10106e-02, 5.52379e-03),
    "advdiff": (2.99712e-07, 7.51857e-08, 8.10174e-05, 4.04955e-05),
}


def examined(refinement, dtype="float64"):
    return examine(refinement, *open_or_skip("cpu/numba"), dtype, full_range=False)


@pytest.mark.parametrize("case", ERRORS)
def test_orders_and_errors(case):
    findings = [examined(TESTS[case, kind]) for kind in ("spatial", "temporal")]
    assert all(finding.passed for finding in findings)
    errors = [error for finding in findings for error in finding.errors.values()]
    assert errors == pytest.approx(ERRORS[case], rel=1e-4, abs=0)


def test_spatial_rkadv_misses_its_order_on_gtbenchs_own_grid():
    finding = examined(replace(TESTS["rkadv", "spatial"], n=32))
    assert finding.orders == pytest.approx([1.97], abs=0.005)
    assert not finding.passed


def test_float32_is_judged_by_its_distance_from_float64():
    finding = examined(TESTS["advdiff", "spatial"], "float32")
    assert finding.passed
    assert 0 < finding.float32_distance < 2e-5
    assert not Convergence(finding.refinement, finding.errors, 2e-4).passed
