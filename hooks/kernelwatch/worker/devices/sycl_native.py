"""SYCL C++ kernels, compiled at run time. dpctl has no call for that, so `sycl_host.cpp` makes it."""

import ctypes
import hashlib
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kernelwatch.system.files import replacing
from kernelwatch.worker.devices.device import Launch
from kernelwatch.worker.devices.sycl_runtime import installed_file

_HOST_SOURCE = Path(__file__).with_name("sycl_host.cpp")
_Handle = ctypes.c_void_p


class Compiler:
    def __init__(self, queue: Any, cache_dir: Path) -> None:
        self._queue = _Handle(queue.addressof_ref())
        self._host = _load_host(cache_dir)
        self.build = cache(self._build)

    def launcher(
        self, program: _Handle, name: str, groups: int, group_size: int, args: Sequence[Any]
    ) -> Launch:
        kernel = self._call("find_kernel", program, name.encode())
        values = [arg if isinstance(arg, np.generic) else np.uint64(arg.data.ptr) for arg in args]
        words = b"".join(value.tobytes().ljust(8, b"\0") for value in values)
        sizes = bytes(arg.itemsize if isinstance(arg, np.generic) else 0 for arg in args)
        grid = (ctypes.c_size_t(groups), ctypes.c_size_t(group_size))

        def launch(_arrays: object = args) -> None:  # an address does not keep its array alive
            self._call("launch", self._queue, kernel, *grid, len(values), words, sizes)

        return launch

    def _build(self, source: str, options: tuple[str, ...]) -> _Handle:
        flags = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        return self._call("build", self._queue, source.encode(), len(options), flags)

    def _call(self, function: str, *arguments: object) -> _Handle:
        if not (result := getattr(self._host, function)(*arguments)):
            raise RuntimeError(self._host.last_error().decode(errors="replace"))
        return _Handle(result)


def _load_host(cache_dir: Path) -> ctypes.CDLL:
    runtime = installed_file("intel-sycl-rt", "libsycl.so")
    tools = [Path(each) for each in (runtime, shutil.which("g++")) if each]
    versions = [(each, each.stat().st_size, each.stat().st_mtime_ns) for each in tools]
    digest = hashlib.sha256(_HOST_SOURCE.read_bytes() + ascii(versions).encode())
    path = cache_dir / "sycl" / f"{digest.hexdigest()[:16]}.so"
    if not path.exists():
        with replacing(path) as draft:
            places = [f"-I{runtime.parents[1] / 'include'}", f"-Wl,-rpath,{runtime.parent}"]
            command = ["g++", "-std=c++17", "-O1", "-w", "-fPIC", "-shared", *places]
            subprocess.run([*command, _HOST_SOURCE, runtime, "-o", draft], check=True)
    host = ctypes.CDLL(str(path))
    host.build.restype = host.find_kernel.restype = host.launch.restype = _Handle
    host.last_error.restype = ctypes.c_char_p
    return host
