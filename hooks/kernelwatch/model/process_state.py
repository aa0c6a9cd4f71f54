"""What a worker's process holds after an import or a first call, as far as other cases and sides care."""

from typing import NamedTuple

# Each of them keeps what it has compiled, tuned and allocated, and a later call's speed depends on that.
TUNING_LIBRARIES = frozenset({"torch", "triton", "jax", "tensorflow"})


class ProcessState(NamedTuple):
    forks: bool  # whether the case runs in a fork, which leaves the worker as it was
    may_tune: bool  # whether one of the TUNING_LIBRARIES is loaded
    only_compiles: bool  # whether its setup is known to time nothing, and so may run beside another
    takes_the_gpu: bool  # whether it leaves another process too little of a GPU
