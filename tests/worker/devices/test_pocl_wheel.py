"""A processor that the LLVM in PoCL's wheel does not know."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelwatch.worker.devices import pocl_wheel
from kernelwatch.worker.devices.opencl_listing import find_devices


def target_of(device):
    return ctypes.c_char_p.from_address(device.int_ptr + pocl_wheel._TARGET_OFFSET).value


def test_the_pinned_wheel_is_recognised_and_keeps_its_target_at_the_offset():
    pytest.importorskip("pocl_binary_distribution")
    (device,) = [each for _, each in find_devices() if each.platform.version == pocl_wheel._WHEEL_PLATFORM]
    detected = device.version.partition("-linux-gnu-")[2].encode()
    assert target_of(device) in ((b"skx", b"haswell") if detected == b"generic" else (detected,))


@pytest.mark.parametrize(
    ("platform", "detected", "flags", "expected"),
    [
        (pocl_wheel._WHEEL_PLATFORM, "generic", "avx2 avx512f", b"skx"),
        (pocl_wheel._WHEEL_PLATFORM, "generic", "avx avx2", b"haswell"),
        (pocl_wheel._WHEEL_PLATFORM, "znver3", "avx2 avx512f", b"znver3"),
        ("OpenCL 3.0 PoCL 3.1+debian", "generic", "avx2 avx512f", b"generic"),
    ],
)
def test_only_the_wheels_unknown_processor_gets_a_target(monkeypatch, platform, detected, flags, expected):
    monkeypatch.setattr(Path, "read_text", lambda _: f"flags : {flags}\n")
    name, fields = ctypes.create_string_buffer(detected.encode()), (ctypes.c_void_p * 128)()
    fields[pocl_wheel._TARGET_OFFSET // 8] = ctypes.addressof(name)
    device = SimpleNamespace(
        platform=SimpleNamespace(version=platform),
        version=f"pthread-x86_64-unknown-linux-gnu-{detected}",
        int_ptr=ctypes.addressof(fields),
    )
    pocl_wheel.name_unknown_processor(device)
    assert name.value == expected
