"""Scores so large that rounding shows in the gradients, and grids too coarse for a filter."""

import numpy as np
import pytest

from tests.kernels.problems import Case
from tests.kernels.sphere.running import PARAMETERS, VARIANTS, open_variant, run

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("name", VARIANTS)]
each_attention = pytest.mark.parametrize(
    ("workload", "settings"), [("attention", {}), ("neighborhood_attention", {"theta_cutoff": 1.2})]
)
SHAPE = 1, 8, 5, 7


def parameters(draw):
    return {name: draw((8, 8) if "weights" in name else 8).astype(np.float32) for name in PARAMETERS}


@each_attention
def test_scores_have_no_gradient_where_one_weight_is_one(name, workload, settings):
    normal = np.random.default_rng(0).standard_normal
    query, grad_y = normal((2, *SHAPE), np.float32)
    results = run(workload, name, {"query": 4096 * query, **parameters(normal)}, grad_y, **settings)
    assert not results["grad_q_weights"].any()
    assert not results["grad_k_weights"].any()


@each_attention
def test_equal_large_scores_keep_weights_that_add_up_to_one(name, workload, settings):
    inputs = {"query": np.full(SHAPE, 32, np.float32), **parameters(np.ones)}
    results = run(workload, name, inputs, np.ones(SHAPE, np.float32), **settings)
    np.testing.assert_allclose(results["grad_v_bias"], 8 * 5 * 7, rtol=1e-5)
    assert np.abs(results["grad_q_bias"]).max() < 1e-3  # its terms are about 1e8


@each_attention
def test_a_large_bias_of_the_keys_changes_nothing(name, workload, settings):
    normal = np.random.default_rng(0).standard_normal
    query, grad_y = normal((2, *SHAPE), np.float32)
    inputs = {"query": query, **parameters(normal)}
    plain, biased = (
        run(workload, name, inputs | {"k_bias": np.full(8, bias, np.float32)}, grad_y, **settings)
        for bias in (0, 1e6)
    )
    np.testing.assert_equal(biased, plain)


def test_a_filter_that_is_zero_at_all_its_points_adds_nothing(name):
    Case("disco", "2x9_c2_tc0.06", "float64").check(*open_variant(name), launches=1)
