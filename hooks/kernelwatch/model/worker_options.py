"""What a worker needs to know of the settings and the machine. It is passed in one environment variable."""

import json
import os
from dataclasses import asdict, dataclass, field

_VARIABLE = "KERNELWATCH_OPTIONS"


@dataclass(frozen=True)
class Options:
    cpu_name: str = "Generic CPU"
    cpu_cache_bytes: int = 32 * 2**20
    threads: int = os.cpu_count() or 1
    memory_bytes: int | None = None
    max_gflop: float = 20.0  # of one call of a GEMM suite's case: a tenth of a second on two cores
    # A fixed share for sides that share a device, since its free memory would depend on which asked first.
    device_memory_share: float | None = None
    cuda_uuid: str | None = None
    cuda_exclusive: bool = False  # that GPU admits one process at a time
    opencl_device: str | None = None
    required: list[str] = field(default_factory=list)
    devices: list[str] | None = None  # the devices of the chosen toolchain, if there is one
    cache_dir: str | None = None
    py_spy: str | None = None
    recorded_for: str = ""  # if set, CUDA code is compiled for this architecture, and not run

    def as_environment(self) -> dict[str, str]:
        return {_VARIABLE: json.dumps(asdict(self))}

    @classmethod
    def from_environment(cls) -> "Options":
        return cls(**json.loads(os.environ.get(_VARIABLE, "{}")))
