"""Bad settings and shapes name their argument. tests/kernels/test_prepare.py spoils each array in turn."""

import numpy as np
import pytest

from kernelzoo.sphere import attention, sht
from tests.kernels.devices import open_or_skip
from tests.kernels.problems import Case

SIZES = {
    "sht": "7x12_b3",
    "isht": "7x12_b3",
    "disco": "9x12_to6x6_c6_o4_g2_tc0.9",
    "attention": "9x12_to6x6_c4_o6_h2",
    "neighborhood_attention": "9x12_to6x6_c4_o6_h2_tc0.9",
}
TRANSFORMS, ATTENTIONS = ["sht", "isht"], ["attention", "neighborhood_attention"]
LOCAL = ["disco", "neighborhood_attention"]


def zeros(*shape):
    return np.zeros(shape, np.float32)


REFUSALS = [
    (TRANSFORMS, {"grid": "healpix"}, "grid is 'healpix'; choose from: equiangular, legendre-gauss, lobatto"),
    (TRANSFORMS, {"norm": "unit"}, "norm is 'unit'; choose from: ortho"),
    (TRANSFORMS, {"grid": ["lobatto"]}, r"grid is \['lobatto'\]; choose from"),
    (TRANSFORMS, {"csphase": "false"}, "csphase is 'false'; expected True or False"),
    (TRANSFORMS, {"y": zeros(4, 8)}, r"x has shape \(3, .*\) and y has shape .*; they must have the same"),
    (TRANSFORMS, {"lmax": 0}, "lmax is 0; expected a whole number"),
    (TRANSFORMS, {"mmax": 2.5}, "mmax is 2.5; expected a whole number"),
    (TRANSFORMS, {"lmax": 9, "mmax": 8}, "mmax is 8, but the 12 columns of . hold only 7 orders"),
    (["sht"], {"lmax": 3}, r"y has shape \(3, 4, 4\); expected \(3, 3, 3\)"),
    (["isht"], {"grid": "lobatto"}, r"x has shape \(3, 4, 4\); expected \(3, 6, 6\)"),
    (["sht"], {"x": zeros(3, 1, 12)}, "x has shape .*; a grid has at least 2 rows"),
    (["sht"], {"x": zeros(3, 7, 12).astype("float16")}, "x has dtype float16; expected float32 or float64"),
    (["disco", *ATTENTIONS], {"grid_in": "Gauss"}, "grid_in is 'Gauss'; choose from"),
    (["disco", *ATTENTIONS], {"grid_out": None}, "grid_out is None; choose from"),
    (["disco"], {"groups": 4}, "groups is 4, which does not divide the 6 channels of x"),
    (["disco"], {"groups": 3}, "groups is 3, which does not divide the 4 channels of y"),
    (["disco"], {"groups": 0}, "groups is 0; expected a whole number"),
    (["disco"], {"groups": 1}, r"weight has shape \(4, 3, 9\); expected \(4, 6, 9\)"),
    (["disco"], {"fused": "no"}, "fused is 'no'; expected True or False"),
    (["disco"], {"kernel_shape": 3}, "kernel_shape is 3; expected a pair"),
    (["disco"], {"kernel_shape": (-3, -3)}, r"kernel_shape\[0\] is -3"),
    (["disco"], {"basis_norm_mode": "modal"}, "basis_norm_mode is 'modal'; choose from: mean, nodal, none"),
    (["disco"], {"y": zeros(1, 4, 6, 24)}, "y has shape .*; its 24 columns must divide the 12 of x"),
    (["disco"], {"y": zeros(2, 4, 6, 6)}, r"y has shape \(2, 4, 6, 6\); expected \(1, 4, 6, 6\)"),
    (ATTENTIONS, {"num_heads": 3}, "num_heads is 3, which does not divide the 4 channels of q_weights"),
    (ATTENTIONS, {"num_heads": 4}, "num_heads is 4, which does not divide the 6 channels of y"),
    (ATTENTIONS, {"key": zeros(1, 4, 9, 8)}, "query has shape .*; its 6 columns must divide the 8 of key"),
    (ATTENTIONS, {"key": zeros(1, 5, 9, 12)}, r"key has shape .*; expected \(1, 4, 9, 12\)"),
    (ATTENTIONS, {"value": zeros(1, 4, 8, 12)}, r"value has shape .*; expected \(1, 4, 9, 12\)"),
    (ATTENTIONS, {"y": zeros(1, 6, 9, 12)}, r"y has shape .*; expected \(1, 6, 6, 6\)"),
    (["attention"], {"key": zeros(1, 4, 9, 3)}, "query has shape .*; its 6 columns must divide the 3 of key"),
    (["neighborhood_attention"], {"key": zeros(1, 4, 9, 4)}, "key has shape .*; its 4 columns must divide"),
    *((LOCAL, {"theta_cutoff": bad}, "theta_cutoff is .*; expected a positive") for bad in (0, np.nan, "1")),
    (LOCAL, {"theta_cutoff": 0.01}, "theta_cutoff is 0.01, which leaves the neighbourhood of output row 1,"),
]


def prepare(workload, changes, patches=()):
    variant, device = open_or_skip("cpu/numpy")
    case = Case(workload, SIZES[workload], "float32", dict(patches))
    problem = case.problem()
    case.prepare(variant, device, case.arrays(device, problem) | problem.scalars | changes)


@pytest.mark.parametrize(
    ("workload", "changes", "message"),
    [(workload, *rest) for workloads, *rest in REFUSALS for workload in workloads],
)
def test_the_error_names_the_argument(workload, changes, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        prepare(workload, changes)


@pytest.mark.parametrize("workload", LOCAL)
def test_too_many_neighbours_are_refused(workload):
    with pytest.raises(ValueError, match=r"^theta_cutoff is 0.9, which puts more than the limit of 50 "):
        prepare(workload, {}, {"kernelzoo.sphere._neighbourhoods.MOST_ENTRIES": 50})


def test_too_large_a_table_is_refused():
    with pytest.raises(ValueError, match=r"^lmax is 1024, .* more than the limit"):
        sht.prepare(*open_or_skip("cpu/numpy"), zeros(2048, 4096), np.zeros((1024, 1024), np.complex64))


@pytest.mark.parametrize("name", ["cpu/numpy", "cpu/numba"])
def test_degrees_that_would_underflow_are_refused(name):
    with pytest.raises(
        ValueError, match=r"^lmax is 1601, which is more than the 4 rows of x and than the limit"
    ):
        sht.prepare(*open_or_skip(name), zeros(4, 4096), np.zeros((1601, 1601), np.complex64), lmax=1601)


def test_missing_parameters_are_listed():
    x = zeros(1, 2, 3, 4)
    with pytest.raises(ValueError, match=r"^parameters must map exactly these names to arrays: q_weights, "):
        attention.prepare(*open_or_skip("cpu/numpy"), x, x, x, {"q_weights": zeros(2, 2)}, zeros(1, 2, 3, 4))


@pytest.mark.parametrize("workload", ATTENTIONS)
def test_two_views_of_one_gradient_are_refused(workload):
    key = zeros(1, 4, 9, 12)
    with pytest.raises(ValueError, match=r"^grad_value overlaps grad_key; pass one array object for both"):
        prepare(workload, {"grad_key": key, "grad_value": key[:]})
