"""On head, one clock moves and the other does not. The variant names it."""

from typing import Any

from .doubling import Doubling

# Launches, the microseconds of each on the device, and those of the call on the host: on base, and on head.
_CALLS = {
    "device-1": ((1, 40, 210), (1, 80, 210)),
    "device-200": ((200, 2, 4000), (200, 6, 4000)),
    "host-1": ((1, 400, 100), (1, 400, 200)),
}


class TwoClocks(Doubling):
    params = ([f"cuda/{variant}" for variant in _CALLS], ["float32"], ["256"])
    shares_process = True

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.spin = self.require("planted.spinning").spin

    def time_forward(self, *_: str) -> Any:
        self.spin(*_CALLS[self.variant][self.planted.IS_HEAD])
        return self.x + self.x
