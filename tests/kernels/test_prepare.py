"""What `prepare` refuses, and what importing and preparing cost."""

import numpy as np
import pytest

from tests.kernels import discovery
from tests.kernels.devices import open_or_skip, run_python
from tests.kernels.problems import WORKLOADS, Case


def small_call(workload):
    _, device = open_or_skip("cpu/numpy")
    case = Case(workload, WORKLOADS[workload].sizes[3], "float32")
    problem = case.problem()
    return case, device, case.arrays(device, problem), problem.scalars


@pytest.mark.parametrize("variant", ["fortran", "kernel", "cupy"])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_variant_that_the_device_lacks_is_refused_with_the_choices(workload, variant):
    case, device, arrays, scalars = small_call(workload)
    with pytest.raises(NotImplementedError, match=f"{workload} has no cpu/{variant} variant") as refusal:
        case.prepare(variant, device, arrays | scalars)
    assert set(str(refusal.value).partition("it has: ")[2].split(", ")) == set(WORKLOADS[workload].variants)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda array: np.zeros_like(array, np.int16), "has dtype int16"),
        (lambda array: array[None], "has shape"),
        (lambda array: array[:0], "has shape"),
        (lambda array: array[::-1], "is not C-contiguous"),
    ],
)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_bad_array_is_named(workload, spoil, cause):
    case, device, arrays, scalars = small_call(workload)
    for name, array in arrays.items():
        if array.size == 1 and "contiguous" in cause:
            continue
        with pytest.raises(ValueError, match=f"^{name} {cause}"):
            case.prepare("numpy", device, arrays | scalars | {name: spoil(array)})


@pytest.mark.parametrize(("workload", "name"), [("triad", "c"), ("gemm", "b"), ("black_scholes", "put")])
def test_arrays_must_agree(workload, name):
    case, device, arrays, scalars = small_call(workload)
    with pytest.raises(ValueError, match=f"^{name} has shape .*; expected"):
        case.prepare("numpy", device, arrays | scalars | {name: arrays[name][1:]})
    with pytest.raises(ValueError, match=f"^{name} has dtype float64; expected float32"):
        case.prepare("numpy", device, arrays | scalars | {name: arrays[name].astype(float)})


@pytest.mark.parametrize("volatility", [0, -0.2, np.nan])
def test_volatility_must_be_positive(volatility):
    case, device, arrays, scalars = small_call("black_scholes")
    with pytest.raises(ValueError, match=r"^volatility is"):
        case.prepare("numpy", device, arrays | scalars | {"volatility": volatility})


def test_importing_a_workload_loads_no_runtime():
    program = f"import sys, {', '.join(discovery.workload_names())}; print(*sys.modules)"
    loaded = set(run_python("-c", program).split())
    assert "kernelzoo.linalg.gemm" in loaded
    assert not loaded & {"numba", "cupy", "scipy", "pyopencl", "kernelwatch"}
