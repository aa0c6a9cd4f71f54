"""Seeding the libraries' global random generators, so that a random operator does the same on both sides."""

import random
import sys
from contextlib import suppress

from kernelwatch.worker.gpu_use import has_opened_a_gpu

# The streams differ, or a random operator would draw the very numbers that its inputs were drawn from.
FOR_A_SETUP, FOR_A_CALL = 20240, 20241


def seed_generators(seed: int = FOR_A_SETUP) -> None:
    """Seeds Python's generator, and those of the libraries that are imported. It imports none."""
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)  # a GPU's generator is seeded once that GPU is opened
    if numba := sys.modules.get("numba._helperlib"):  # compiled code has generators of its own
        numba.rnd_seed(numba.rnd_get_np_state_ptr(), seed)
        numba.rnd_seed(numba.rnd_get_py_state_ptr(), seed)
    if (cupy := sys.modules.get("cupy")) and has_opened_a_gpu():
        with suppress(Exception):  # CuPy works without cuRAND until it draws
            cupy.random.seed(seed)
