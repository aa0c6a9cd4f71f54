"""What is known of a device, in a form that travels between processes."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelwatch.model.errors import BadInputError

KINDS = ("cpu", "opencl", "cuda", "sycl")
# These variants are installed as separate extras, so the `require` setting does not demand them.
OPTIONAL_VARIANTS = frozenset(
    {"cpu/gt4py", "cuda/gt4py", "sycl/dpex-array", "sycl/dpex-prange", "sycl/dpex-kernel"}
)
POCL = "Portable Computing Language"
# Many GPU drivers report their first-level cache as the global one. This covers the largest last level.
GPU_CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class DeviceDescription:
    architecture: str  # the processor's name; reference rows are matched on it
    name: str
    driver: str
    cache_bytes: int
    compute_units: int
    is_gpu: bool = False
    conditions: str = ""  # a digest of what else its ceilings depend on


def is_amd(gpu: str | None) -> bool:
    """`gpu` is `Options.cuda_uuid`, which for AMD holds HIP's device index, since not all have a UUID."""
    return bool(gpu and gpu.isdecimal())


def showing_only(gpu: str | None) -> dict[str, str]:
    """The environment variables that hide all GPUs but this one. HIP prefers its own variable to CUDA's."""
    names = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"] if is_amd(gpu) else ["CUDA_VISIBLE_DEVICES"]
    return dict.fromkeys(names, gpu) if gpu else {}


def choose(labels: Sequence[str], wanted: str | None, setting: str) -> int:
    """The position of the device that `wanted` gives by number or by part of its label; else the first."""
    if wanted is None:
        return 0
    if wanted.isdecimal() and int(wanted) < len(labels):
        return int(wanted)
    # A single digit is a position, though it may well be part of a model's name too.
    if not (wanted.isdecimal() and len(wanted) == 1):
        for position, label in enumerate(labels):
            if wanted.casefold() in label.casefold():
                return position
    choices = ", ".join(f"{position} = {label}" for position, label in enumerate(labels))
    raise BadInputError(f"unknown {setting} {wanted!r}; choose from: {choices}")


@dataclass(frozen=True)
class OpenClListing:
    platform: str
    name: str
    is_gpu: bool
    architecture: str

    @property
    def label(self) -> str:
        return f"{self.name} ({self.platform})"
