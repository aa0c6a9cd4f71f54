"""Show the devices, the machine's tags, the measured ceilings, and what to install for what is missing."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from kernelwatch.builds.compiler_caches import COMPILER_CACHE_HINT, installed_compiler_cache
from kernelwatch.cli.arguments import add_environment
from kernelwatch.cli.working_tree import open_side
from kernelwatch.config.project import find_project
from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import aligned, show
from kernelwatch.measuring.hardware.survey import Hardware, measuring_options, survey
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import FRAMEWORKS
from kernelwatch.model.devices import KINDS, OPTIONAL_VARIANTS
from kernelwatch.model.errors import ExitCode

add_arguments = add_environment


def execute(args: argparse.Namespace) -> ExitCode:
    project = find_project(Path.cwd())
    hardware = survey(project.settings)
    options = measuring_options(hardware, project.settings)
    tags = {key: value for key, value in hardware.tags().items() if value}
    facts = tags | {"threads": options.threads, "suite": project.suite_dir, "cache": options.cache_dir}
    facts["compiler cache"] = installed_compiler_cache(os.environ) or f"none. {COMPILER_CACHE_HINT}"
    show(aligned([[key, str(value)] for key, value in facts.items()], text_columns=2))

    missing = set()
    with open_side(project, args.environment, options) as side:
        for kind in KINDS:
            places = [kind, *(f"{kind}/{library}" for library in FRAMEWORKS if kind == "cuda")]
            is_absent = all(isinstance(side.device(place), str) for place in places)
            lacking = {} if isinstance(side.device(kind), str) else side.ask(kind, "missing_variants", kind)
            show(["", *_device_lines(kind, side, is_absent and kind in options.required)])
            show(f"  {name}: missing: {why}" for name, why in lacking.items())
            for place in places[1:]:
                show(_device_lines(place, side))
            show(_device_choices(kind, hardware))
            if is_absent or lacking.keys() - OPTIONAL_VARIANTS:
                missing.add(kind)
    return ExitCode.WORSE if missing & set(options.required) else ExitCode.OK


def _device_lines(place: str, side: Side, is_required: bool = False) -> Iterator[str]:
    device, title = side.device(place), place.replace("/", " through ")
    if isinstance(device, str):
        yield f"{title}: {'required, but missing' if is_required else 'missing'}: {device}"
        return
    driver = f", driver {device.driver}" if device.driver else ""
    yield f"{title}: {device.name}, {device.compute_units} compute units{driver}"
    if ceilings := side.ceilings(place, afresh=True):
        by_dtype = ceilings.flops_per_second.items()
        rates = (f"{significant(rate / 1e9)} GFLOP/s in {dtype}" for dtype, rate in by_dtype)
        yield f"  ceilings: {significant(ceilings.bytes_per_second / 1e9)} GB/s, {', '.join(rates)}"
        for cache in ceilings.caches:
            size, rate = significant(cache.bytes / 2**20), significant(cache.bytes_per_second / 1e9)
            yield f"  {cache.name}: {size} MiB, {rate} GB/s"
    elif place != "cuda/jax":  # no ceilings are measured through JAX
        yield "  ceilings: could not be measured; is the device's BLAS installed?"


def _device_choices(kind: str, hardware: Hardware) -> Iterator[str]:
    labels = {
        "cuda": [f"{gpu.name} ({gpu.architecture})" for gpu in hardware.all_cuda],
        "opencl": [listing.label for listing in hardware.all_opencl],
    }.get(kind, [])
    if len(labels) > 1 or (kind == "cuda" and not hardware.cuda):
        for position, label in enumerate(labels):
            yield f"  KERNELWATCH_{kind.upper()}_DEVICE={position} chooses {label}"
