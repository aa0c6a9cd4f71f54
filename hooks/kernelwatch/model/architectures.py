"""The limits of NVIDIA's architectures, which are named as in `sm_90`."""

from typing import NamedTuple

WARP, REGISTERS, MOST_THREADS = 32, 65536, 1024  # the registers of a multiprocessor, the threads of a block
MULTIPROCESSORS = 108  # as on an A100, for code that chooses its kernel by their number
_PARTITIONS, _REGISTER_UNIT = 4, 256


class Multiprocessor(NamedTuple):
    """From the table of compute capabilities in NVIDIA's programming guide."""

    shared_kib: int
    blocks: int
    threads: int


_BY_CAPABILITY = {
    70: Multiprocessor(96, 32, 2048),
    75: Multiprocessor(64, 16, 1024),
    80: Multiprocessor(164, 32, 2048),
    86: Multiprocessor(100, 16, 1536),
    87: Multiprocessor(164, 16, 1536),
    88: Multiprocessor(100, 16, 1536),
    89: Multiprocessor(100, 24, 1536),
    90: Multiprocessor(228, 32, 2048),
    107: Multiprocessor(228, 16, 1024),
    110: Multiprocessor(228, 24, 1536),
    120: Multiprocessor(100, 24, 1536),
}


def capability_of(architecture: str) -> int:
    return int(architecture[3:].rstrip("af"))


def multiprocessor_of(architecture: str) -> Multiprocessor:
    capability = capability_of(architecture)
    return _BY_CAPABILITY[max((each for each in _BY_CAPABILITY if each <= capability), default=70)]


def most_shared_bytes(architecture: str) -> int:
    """The most shared memory that one thread block can ask for."""
    return multiprocessor_of(architecture).shared_kib * 1024 - _reserved_bytes(architecture)


def most_warps(registers: int) -> int:
    """How many warps fit into a multiprocessor's register file, at `registers` a thread."""
    return REGISTERS // _PARTITIONS // _rounded_up(max(1, registers) * WARP, _REGISTER_UNIT) * _PARTITIONS


def occupancy(architecture: str, threads: int, registers: int, shared_bytes: int) -> float:
    """The share of a multiprocessor's warps that can be resident at once."""
    limits, warps = multiprocessor_of(architecture), _rounded_up(threads, WARP) // WARP
    unit = 128 if capability_of(architecture) >= 80 else 256
    a_block = _rounded_up(shared_bytes + _reserved_bytes(architecture), unit)
    blocks = min(
        limits.blocks,
        limits.threads // WARP // warps,
        most_warps(registers) // warps,
        limits.shared_kib * 1024 // max(1, a_block),
    )
    return blocks * warps * WARP / limits.threads


def _reserved_bytes(architecture: str) -> int:
    """The shared memory that CUDA reserves for each thread block."""
    return 1024 if capability_of(architecture) >= 80 else 0


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
