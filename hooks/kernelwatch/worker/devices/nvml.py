"""What only NVIDIA's management library knows. It comes with the driver, so this needs no package."""

import ctypes
from functools import cache

# The bits of nvmlClocksEventReasons that mean a forced slowdown, as against idling or a user's own setting.
_THROTTLES = {0x04: "power cap", 0x08: "hardware slowdown", 0x60: "temperature", 0x80: "power brake"}


@cache
def _library() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return None if library.nvmlInit_v2() else library


def loaded_driver_version() -> str:
    text = ctypes.create_string_buffer(80)
    if nvml := _library():
        nvml.nvmlSystemGetDriverVersion(text, len(text))
    return text.value.decode()


def throttling(uuid: str) -> str | None:
    """Why the GPU is throttled, or None. Virtual and some consumer GPUs do not say: their bits stay zero."""
    gpu, card, bits = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_ulonglong()
    if (nvml := _library()) and not nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(gpu)):
        nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(gpu, ctypes.byref(card))
        ask = getattr(nvml, "nvmlDeviceGetCurrentClocksEventReasons", None)  # from driver 535
        (ask or nvml.nvmlDeviceGetCurrentClocksThrottleReasons)(card or gpu, ctypes.byref(bits))
    return ", ".join(sorted(reason for mask, reason in _THROTTLES.items() if bits.value & mask)) or None
