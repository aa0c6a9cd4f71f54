"""Seeding the libraries' global random generators, so that a random operator does the same on both sides."""

import random
import sys

_SEED = 20240


def seed_generators() -> None:
    """Seeds Python's generator, and those of the libraries that are imported. It imports none."""
    random.seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(_SEED)  # a GPU's generator is seeded once that GPU is opened
