"""The work that one call does."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Cost:
    flops: float
    bytes: float  # the least that any implementation must move to and from memory
    memory: float | None = None  # the bytes that its arrays and temporaries take, if not `bytes`
    scratch: float = 0  # further bytes on the device, of which the check makes no copy
