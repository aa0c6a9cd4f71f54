"""Moving a kernel's memory to other physical pages between two blocks.

Caches are physically indexed, so the pages that an array happened to get make a kernel a few per cent faster
or slower for as long as it keeps them. A trial averages over many draws, without new processes. A plain
benchmark is left alone: under glibc's default settings, this would change its page faults.
"""

import ctypes
import mmap
import random
from collections.abc import Sequence

LONGEST_CALL_SECONDS = 0.02  # a longer kernel has too few blocks to average over
LARGEST_MOVED_BYTES = 2**22  # NumPy asks for huge pages from here on, and those are all alike

_libc = ctypes.CDLL(None)
_chance = random.SystemRandom()  # forks would share a seeded generator's state
_HELD_BLOCKS, _LARGEST_BLOCK = 16, 100_000  # a larger block would move glibc's threshold for mmap
_SPACER_PAGES = 256


class Placement:
    def __init__(self, arrays: Sequence[tuple[int, int]]) -> None:
        """`arrays` holds addresses and sizes. They must be the harness's own, and unused between blocks."""
        self._arrays = arrays
        self._held: list[object] = []

    def draw_anew(self) -> None:
        if not hasattr(_libc, "malloc_trim"):
            return
        # These shift what the kernel allocates next, and with that its alignment.
        self._held = [bytes(_chance.randrange(1024, _LARGEST_BLOCK)) for _ in range(_HELD_BLOCKS)]
        pages = [_whole_pages(*each) for each in self._arrays]
        contents = [ctypes.string_at(*each) for each in pages]
        _libc.malloc_trim(0)
        for start, size in pages:
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
        # The OS reuses the most recently freed pages first, so a spacer must take those.
        freed = sum(size for _, size in pages) + mmap.PAGESIZE * _SPACER_PAGES
        spacer = mmap.mmap(-1, _chance.randrange(freed // 2, freed), mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
        self._held.append(spacer)
        for (start, size), content in zip(pages, contents, strict=True):
            ctypes.memmove(start, content, size)


def _whole_pages(address: int, nbytes: int) -> tuple[int, int]:
    skipped = -address % mmap.PAGESIZE
    return address + skipped, max(0, nbytes - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
