"""What most of the timing classes share."""

from typing import Any

from kernelwatch import Benchmark


class Doubling(Benchmark):
    arrays, version, tolerance = "torch", "1", 1

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.planted = self.require("planted")
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def reference(self, x: Any) -> dict[str, Any]:
        return {"y": 2 * x}
