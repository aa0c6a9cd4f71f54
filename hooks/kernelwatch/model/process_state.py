"""The state of a worker after an import or a first call, as far as it affects other cases and sides."""

from typing import NamedTuple

# These libraries keep what they have compiled, autotuned and allocated, which affects later calls' speed.
TUNING_LIBRARIES = frozenset({"torch", "triton", "jax", "tensorflow"})


class ProcessState(NamedTuple):
    forks: bool  # whether the case runs in a fork, which leaves the worker as it was
    may_tune: bool  # whether one of the TUNING_LIBRARIES is loaded
    only_compiles: bool  # whether its setup is known to time nothing, and so may overlap another side's
    takes_the_gpu: bool  # whether it holds so much of a GPU that another process has too little
