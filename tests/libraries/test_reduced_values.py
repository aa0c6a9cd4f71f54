"""PyTorch's and JAX's values as the results and the inputs of a plain benchmark."""

import jax.numpy as jnp
import torch

from kernelwatch.worker.results.perturbation import Perturber, floating_inputs
from kernelwatch.worker.results.reduction import Reducer

X = torch.linspace(0.1, 9, 24).reshape(4, 6).bfloat16()


def test_the_library_and_the_layout_make_no_difference():
    expected = Reducer().reduce(X)
    assert expected[""].epsilon == 2**-7 and expected[""].shape == (4, 6)
    for same in (X.T.contiguous().T, X.to_sparse(), torch.nn.Parameter(X), jnp.array(X.tolist(), "bfloat16")):
        assert Reducer().reduce(same) == expected
    assert Reducer().reduce(X.flip(0)) != expected


def test_a_modules_parameters_and_an_immutable_array_are_perturbed_by_a_rounding():
    layer, array, perturber = torch.nn.Linear(8, 8), jnp.linspace(0.1, 9, 24), Perturber("scattered", 1)
    weight = layer.weight.detach().clone()
    perturber.move_in_place(floating_inputs([layer], 100))
    assert 0 < (layer.weight / weight - 1).abs().max() < 4e-7
    assert 0 < abs(perturber.substitute(({"w": [array]},))[0]["w"][0] / array - 1).max() < 4e-7
