"""What the families share in order to run a callback on every thread."""

import pickle

from kernelzoo import _callbacks
from tests.kernels.devices import open_or_skip
from tests.kernels.problems import WORKLOADS, Case


def test_the_shared_cache_names_no_class_of_a_family():
    """Or renaming that class would break the other families, in every commit that shares the cache."""
    for name in ("sht", "disco", "attention", "neighborhood_attention", "gemm", "gemm_ex"):
        Case(name, WORKLOADS[name].sizes[0], "float32").check(*open_or_skip("cpu/numba"))
    assert _callbacks._fill.signatures
    assert b"kernelzoo" not in pickle.dumps(_callbacks._fill.signatures)
