"""Which OpenCL devices there are. Run as a program, it prints them, so that no driver loads in the caller."""

import json
from dataclasses import asdict
from typing import Any

from kernelwatch.model.devices import OpenClListing
from kernelwatch.worker.devices.pocl_wheel import load_pocl_for_this_processor, name_unknown_processor


def find_devices() -> list[tuple[OpenClListing, Any]]:
    """Every device with its pyopencl handle, GPUs first."""
    import pyopencl as cl

    load_pocl_for_this_processor()
    try:
        platforms = cl.get_platforms()
    except cl.LogicError:  # how the loader says that no driver is installed
        return []
    devices = [
        (_describe(device, is_gpu=bool(device.type & cl.device_type.GPU)), device)
        for platform in platforms
        for device in platform.get_devices()
    ]
    for _, device in devices:
        name_unknown_processor(device)
    return sorted(devices, key=lambda entry: not entry[0].is_gpu)


def _describe(device: Any, is_gpu: bool) -> OpenClListing:
    name = architecture = device.name.strip()
    extensions = device.extensions.split()
    if "cl_nv_device_attribute_query" in extensions:
        architecture = f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
    elif is_gpu and "cl_amd_device_attribute_query" in extensions:
        # AMD's driver gives the instruction set, such as gfx90a:xnack-, as the name.
        architecture = name.partition(":")[0]
        name = device.board_name_amd.strip() or name
    return OpenClListing(device.platform.name.strip(), name, is_gpu, architecture)


if __name__ == "__main__":
    print(json.dumps([asdict(listing) for listing, _ in find_devices()]))
