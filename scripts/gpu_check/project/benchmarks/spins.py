"""The calls that are read beside `do_bench`. The variant is the launches, and the microseconds of each."""

from typing import Any

from .doubling import Doubling

VARIANTS = ("1x2", "1x20", "1x1000", "1x100000", "20x10", "500x2", "500x100")


class Spins(Doubling):
    params = ([f"cuda/{variant}" for variant in VARIANTS], ["float32"], ["256"])
    shares_process = True

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.spin = self.require("planted.spinning").spin
        self.launches, self.microseconds = map(int, self.variant.split("x"))

    def time_forward(self, *_: str) -> Any:
        self.spin(self.launches, self.microseconds)
        return self.x + self.x
