"""Making what is random in a benchmark the same on both sides, and what is arbitrary differ between runs."""

import builtins
import ctypes
import random
import resource
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Any

from kernelwatch.worker.seeding import seed_generators

_SEEDED_LIBRARIES = ("numpy", "torch")
_FILLS = (
    0x40,
    0xC1,
    0x3F,
    0xC0,
    0x41,
    0xBF,
    0x42,
)  # each gives moderate numbers in every floating-point dtype
_M_PERTURB = -6  # glibc's option to fill the memory that `malloc` returns
_LARGEST_CACHED_BYTES = 2048  # NumPy and glibc hand out smaller blocks again without filling them


class Seeder:
    """Seeds the generators that a suite's inputs come from, until this process ends."""

    def __init__(self, suite_folders: tuple[str, ...]) -> None:
        self._suite_folders = suite_folders
        self._generators_made = Counter[str]()  # by the suite's line
        # What the project draws from a generator that it gives no seed, none of its users can rely on.
        self.seeds_new_generators = True
        self._stock_import = builtins.__import__
        self._seed_after_imports()
        stock_seed = random.Random.seed

        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            is_the_suites = a is None and self._is_in_suite(sys._getframe(2))
            stock_seed(generator, self._entropy(64) if is_the_suites else a, version)

        random.Random.seed = seed  # type: ignore[method-assign, assignment]
        self._reseed(0)

    def restart(self, seed: int) -> None:
        """Begins a step, such as a setup. Each has a seed of its own, or their inputs would be equal."""
        self._generators_made.clear()
        self._reseed(seed)

    def stop_watching_imports(self) -> None:
        """Call it before any sample, since the watch slows each import statement."""
        builtins.__import__ = self._stock_import

    def _reseed(self, seed: int) -> None:
        seed_generators(seed)
        if bit_generator := sys.modules.get("numpy.random.bit_generator"):
            vars(bit_generator)["randbits"] = self._entropy  # the source of `default_rng()`'s seed

    def _is_in_suite(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self._suite_folders)

    def _entropy(self, bits: int) -> int:
        """A seed for each line of the suite, so that a generator which only head makes shifts no other."""
        frame: FrameType | None = sys._getframe()
        while frame and not self._is_in_suite(frame):
            frame = frame.f_back
        if not frame or not self.seeds_new_generators:
            return random.SystemRandom().getrandbits(bits)
        line = f"{frame.f_code.co_name}:{frame.f_lineno}"
        self._generators_made[line] += 1
        return zlib.crc32(f"{line}:{self._generators_made[line]}".encode())

    def _seed_after_imports(self) -> None:
        """Seeds a library once it is imported, and again after the suite's imports, which may have drawn."""
        stock_import, importing = self._stock_import, set[str]()

        def seeding_import(name: str, *arguments: Any, **named: Any) -> Any:
            library, caller = name.partition(".")[0], sys._getframe(1)
            is_first = library in _SEEDED_LIBRARIES and library not in sys.modules
            if is_first:
                importing.add(library)
            try:
                module = stock_import(name, *arguments, **named)
            finally:
                if is_first:
                    importing.discard(library)
            is_the_suites = caller.f_code.co_name == "<module>" and self._is_in_suite(caller)
            if (is_first or is_the_suites) and not importing:
                self._reseed(caller.f_lineno if is_the_suites else 0)
            return module

        builtins.__import__ = seeding_import


def generators_digest() -> int:
    """Tells whether two sides have drawn equally much from the global generators since they were seeded."""
    states = [hash(random.getstate()[1])]
    if numpy_random := sys.modules.get("numpy.random"):
        _, key, position, *_ = numpy_random.get_state()
        states.append(zlib.crc32(key, position))
    if (torch := sys.modules.get("torch")) and numpy_random:
        states.append(zlib.crc32(torch.get_rng_state().numpy()))
    return hash(tuple(states))


def limit_memory(further_bytes: int) -> None:
    """Filling touches memory that a benchmark may only reserve. Too much of that must fail, and not swap."""
    with suppress(OSError, ValueError):
        pages = int(Path("/proc/self/statm").read_text().split()[5])
        limit = pages * resource.getpagesize() + further_bytes
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def fill_new_memory(run: int) -> None:
    """Fills uninitialised memory, alike on both sides and otherwise in the next run."""
    fill_allocations_with(_FILLS[run % len(_FILLS)])


def fill_allocations_with(byte: int) -> None:
    # glibc fills with the complement of the lowest byte, and takes 0 to mean no filling.
    getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)(_M_PERTURB, 0x100 | byte ^ 0xFF)
    numpy = sys.modules.get("numpy")
    if not numpy or "numba" in sys.modules:  # Numba knows NumPy's functions by their identity
        return

    def filling(allocate: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(allocate)
        def allocate_filled(*arguments: Any, **named: Any) -> Any:
            values = allocate(*arguments, **named)
            is_plain = type(values) is numpy.ndarray and values.dtype.kind in "iufc"
            if is_plain and values.nbytes <= _LARGEST_CACHED_BYTES:
                ctypes.memset(values.ctypes.data, byte, values.nbytes)
            return values

        return allocate_filled

    for name in ("empty", "empty_like"):
        setattr(numpy, name, filling(getattr(numpy, name)))
