"""Whether a kernel is quicker on values that it has just seen, as one that memoises results is."""

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelwatch.worker.base_class.operands import Operands

# Memoising pays only where the work takes longer than recognising the input, which gives a factor of 2.
_FACTOR = 1.5
_TRIES, _MOST_MISSES = 8, 1  # noise that favours one try in five passes this once in 50,000 cases
_QUICK_SECONDS = 0.02  # a shorter call is also slowed by cold caches and sleeping threads, so it is repeated


def is_memoising(operands: "Operands", call: Callable[[], float]) -> bool:
    """Times `call`, which returns its seconds, on new and on repeated inputs. Leaves the first input loaded.

    The inputs are written before every call, so that only their values differ. Most kernels are cleared
    by the first new input, which the second check needs anyway.
    """

    def seconds_on(generation: int) -> float:
        operands.load(generation)
        return call()

    def seconds_again(generation: int) -> float:
        first = seconds_on(generation)
        return min(first, seconds_on(generation)) if first < _QUICK_SECONDS else first

    def is_slower_when_new(generation: int) -> bool:
        operands.draw(generation)
        before = seconds_again(operands.generation)
        new = seconds_on(generation)
        # The time may depend on the values, so the same ones must be quicker the second time too.
        return new > _FACTOR * before and new > _FACTOR * seconds_again(generation)

    misses = (generation for generation in range(2, _TRIES + 1) if not is_slower_when_new(generation))
    memoises = is_slower_when_new(1) and len(list(islice(misses, _MOST_MISSES + 1))) <= _MOST_MISSES
    operands.load(0)
    return memoises
