"""Which of the libraries' arrays hold their values, and which must be read within the timed call."""

import jax.numpy as jnp
import torch

from kernelwatch.worker.arrays.any_array import computed, is_computed


class Wrapped(torch.Tensor):
    pass


def test_the_libraries_own_arrays_are_left_alone():
    tensor = torch.ones(2, 3)
    for array in (tensor, tensor.T, tensor.to_sparse(), torch.nn.Parameter(tensor), jnp.ones(3)):
        assert computed(array) is array


def test_a_lazy_conjugate_and_a_subclass_are_read():
    tensor = torch.tensor([1 + 2j])
    for lazy, value in ((tensor.conj(), 1 - 2j), (tensor.as_subclass(Wrapped), 1 + 2j)):
        assert not is_computed(lazy)
        assert is_computed(computed(lazy)) and computed(lazy).tolist() == [value]
