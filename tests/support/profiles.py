"""A slower case, with made-up profiles on both sides."""

from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.verdicts.comparison import Comparison


def profiled(profiler, base, head, ratio=2.0):
    verdict = Comparison(
        name="a", verdict="slower", ratio=ratio, base_value=1e-3, unit="seconds", threshold=0.05
    )
    return ProfiledCase(
        verdict, [Measurement(Case("a", 0), "ok", profiles={profiler: each}) for each in (base, head)]
    )
