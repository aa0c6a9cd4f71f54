"""The processor and the memory, as far as this process may use them."""

import math
import os
import re
from pathlib import Path

import psutil

from kernelwatch.model.worker_options import Options

_CGROUP = Path("/sys/fs/cgroup")


def cpu_name() -> str:
    """The model's name as torch-harmonics writes it: no trademarks, no clock speed."""
    listed = re.search(r"^model name\s*:(.*)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    if listed:
        name = listed[1]
    else:
        import cpuinfo  # takes a second, but knows macOS and Arm

        name = cpuinfo.get_cpu_info().get("brand_raw", "")
    return " ".join(re.sub(r"\((R|TM)\)|(CPU )?@.*", "", name, flags=re.IGNORECASE).split()) or "Generic CPU"


def usable_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def cpu_count() -> int:
    """The processors left by the affinity mask and by a container's quota."""
    count = len(usable_cores())
    quota, _, period = _read(_CGROUP / "cpu.max").partition(" ")
    return min(count, math.ceil(int(quota) / int(period))) if quota.isdecimal() else count


def cache_bytes() -> int:
    """All second- and third-level caches together."""
    caches = {
        (_read(index / "level"), _read(index / "shared_cpu_list")): _read(index / "size")
        for index in Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cache/index[2-9]")
    }
    kilobytes = sum(int(size[:-1]) for size in caches.values() if size.endswith("K"))
    return 1024 * kilobytes or Options.cpu_cache_bytes


def free_memory_bytes() -> int:
    free = int(psutil.virtual_memory().available)
    limit = _read(_CGROUP / "memory.max")
    return min(free, int(limit)) if limit.isdecimal() else free


def _read(path: Path) -> str:
    return path.read_text().strip() if path.exists() else ""
