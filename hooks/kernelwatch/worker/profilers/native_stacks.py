"""A sampled profile of a call with its native frames, by py-spy."""

from kernelwatch.worker.profilers.stacks import SampledStacks


class NativeStacks(SampledStacks):
    # Unwinding takes milliseconds, during which the process is stopped.
    rate, options = 250, ("--native",)


PROFILER = NativeStacks
