"""Against results of the C++ GTBench."""

import numpy as np
import pytest

from benchmarks.weather.reference import Reference
from benchmarks.weather.studies.solutions import Grid
from tests.kernels.devices import open_or_skip
from tests.kernels.problems import DTYPES, WORKLOADS
from tests.kernels.weather.fields import read_golden, solved

pytestmark = pytest.mark.golden("gtbench_*.npz")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", WORKLOADS["gtbench"].variants)
def test_variant_matches(golden_file, name, dtype):
    variant, device = open_or_skip(name)
    fields, arguments, expected = read_golden(golden_file)
    tolerance = 1e-10 if dtype == "float64" else 1e-5 if arguments["steps"] == 1 else 1e-4
    for case in expected.keys() & {"advdiff"} if variant == "gt4py" else expected:
        result = solved(variant, device, dtype, fields, case=case, **arguments)
        np.testing.assert_allclose(result, expected[case], rtol=0, atol=tolerance, err_msg=case)


def test_the_timing_classes_reference_matches(golden_file):
    fields, arguments, expected = read_golden(golden_file)
    q, steps = fields.pop("q"), arguments.pop("steps")
    for case, values in expected.items():
        result = Reference(**arguments, velocity=fields).solve(case, q, steps)
        np.testing.assert_allclose(result, values, rtol=0, atol=1e-10, err_msg=case)


def test_the_benchmark_starts_from_the_same_fields(golden_file):
    with np.load(golden_file) as file:
        if "q_final" not in file or "delta" in file:
            pytest.skip("this file is no run of the benchmark")
        size = file["q"].shape
    fields, _, _ = read_golden(golden_file)
    for name, values in Grid.of_benchmark(size).initial_fields("float64").items():
        np.testing.assert_allclose(values, fields[name], rtol=0, atol=1e-12, err_msg=name)
