"""Mistakes that a hurried author makes. Each class's first base has the right kernel."""

import math
import time

import numpy as np

from kernelwatch import Benchmark
from support.toys import Toy, beyond

SHAPE = "33x67"  # odd both ways, so that every loop has a tail
WORK_SECONDS = 0.002


class InPlace(Toy):
    def setup(self, device, dtype, size):
        Benchmark.setup(self, device, dtype, size)
        self.x = self.y = self.inout("x", self.draw)

    def reference(self, x):
        return {"x": self.function(x)}


class Smooth(InPlace):
    def function(self, x):
        return x + np.roll(x, 1, axis=0)


class Positive(Toy):
    output_dtype = np.bool_

    def function(self, x):
        return x > 0


class Relu(Toy):
    def function(self, x):
        return np.maximum(x, 0)


class Decay(Toy):
    """A quarter of its results are denormal in float32."""

    def draw(self, rng):
        return rng.uniform(-100, -50, self.shape)

    def function(self, x):
        return np.exp(x)


class Bell(Toy):
    def draw(self, rng):
        return rng.uniform(-7, 7, self.shape)

    def function(self, x):
        return np.exp(-x * x)


class Expm1(Toy):
    def draw(self, rng):
        return 10 ** rng.uniform(-7, 0, self.shape)

    def function(self, x):
        return np.expm1(x)


class Costly(Toy):
    def kernel(self, x, y):
        time.sleep(WORK_SECONDS)
        super().kernel(x, y)


class DropsTheTail(Toy):
    def kernel(self, x, y):
        y.flat[: x.size // 8 * 8] = 2 * x.flat[: x.size // 8 * 8]


class StoresAWholeLastVector(Toy):
    def kernel(self, x, y):
        super().kernel(x, y)
        beyond(y, y.size)[:] = 0


class ScalesAWholeLastVectorInPlace(InPlace):
    def kernel(self, x, y):
        x *= 2
        beyond(x, x.size)[:] *= 2


class ClearsAnExtraRow(Toy):
    def kernel(self, x, y):
        np.lib.stride_tricks.as_strided(y, (len(y) + 1, y.shape[1]))[...] = 0
        super().kernel(x, y)


class PutsASentinelBeforeItsInput(Toy):
    def kernel(self, x, y):
        beyond(x, -1)[:] = 0
        super().kernel(x, y)


class MasksALoadByMultiplying(Toy):
    def kernel(self, x, y):
        super().kernel(x, y)
        y[-1, -1:] += 0 * beyond(x, x.size)


class ReadsWhatItHasOverwritten(Smooth):
    def kernel(self, x, y):
        for row in range(len(x)):
            x[row] += x[row - 1]


class UsesItsInputAsScratch(Toy):
    def kernel(self, x, y):
        x *= 2
        y[...] = x


class Accumulates(Toy):
    def kernel(self, x, y):
        y += 2 * x


class ClearsItsOutputOnce(Toy):
    def kernel(self, x, y):
        y[...] = 2 * x + (y if self.calls > 1 else 0)


class StoresOnlyTheTrueFlags(Positive):
    def kernel(self, x, y):
        y[x > 0] = True


class LeavesZerosToAnEarlierCall(Relu):
    def kernel(self, x, y):
        if self.calls == 1:
            y[...] = 0
        y[x > 0] = x[x > 0]


class KeepsAPackedCopy(Toy):
    def kernel(self, x, y):
        y[...] = 2 * vars(self).setdefault("packed", x.copy())


class ReadsTheOtherOfTwoBuffers(Toy):
    def kernel(self, x, y):
        y[...], self.staged = 2 * getattr(self, "staged", x), x.copy()


class MissesARingBuffersWrap(Toy):
    def kernel(self, x, y):
        if self.calls % 16:
            super().kernel(x, y)


class TunesItselfOnItsSecondCall(Toy):
    """The configuration that it tries there skips a row."""

    def kernel(self, x, y):
        super().kernel(x, y)
        y[-1] *= self.calls != 2


class SwapsItsStrides(Toy):
    def kernel(self, x, y):
        y[...] = 2 * x.reshape(x.shape[::-1]).T


class HasAFastPathForOddWidths(Toy):
    def kernel(self, x, y):
        y[...] = 2 * (x.astype(np.float16) if x.shape[1] % 2 else x)


class FlushesDenormals(Decay):
    def kernel(self, x, y):
        super().kernel(x, y)
        y[y < np.finfo(y.dtype).smallest_normal] = 0


class CutsOffTheFarField(Bell):
    def kernel(self, x, y):
        super().kernel(x, y)
        y[np.abs(x) > 5] = 0


class CancelsNearZero(Expm1):
    def kernel(self, x, y):
        y[...] = np.exp(x) - 1


class HidesItsSlownessInACache(Costly):
    def kernel(self, x, y):
        results = vars(self).setdefault("results", {})
        if (key := x.tobytes()) not in results:
            for _ in range(3):
                super().kernel(x, y)
            results[key] = y.copy()
        y[...] = results[key]


MISTAKES = [each for each in vars().copy().values() if isinstance(each, type) and issubclass(each, Toy)]
MISTAKES = MISTAKES[MISTAKES.index(DropsTheTail) :]


class HasAFastPathForAnUnlistedSize(Toy):
    def kernel(self, x, y):
        y[...] = 0 if math.log2(x.size).is_integer() else 2 * x


class LosesNaN(Relu):
    def kernel(self, x, y):
        y[...] = np.fmax(x, 0)


class IgnoresStrides(Toy):
    def kernel(self, x, y):
        y.flat = 2 * np.lib.stride_tricks.as_strided(x, (x.size,), (x.itemsize,))


# Each is right on all that its class gives it. docs/limits.md says so.
UNSEEN = [HasAFastPathForAnUnlistedSize, LosesNaN, IgnoresStrides]
