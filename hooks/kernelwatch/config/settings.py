"""The `kernelwatch` key of asv.conf.json, and the environment variables that override it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from kernelwatch.model.devices import KINDS
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.existing_suites import ExistingSuites, SuiteEntry
from kernelwatch.model.worker_options import Options

_FROM_ENVIRONMENT = (
    *("preset", "shard", "runner", "stock", "toolchain", "require", "cuda_device", "opencl_device"),
    *("threads", "cold_cache", "memory_gb", "max_gflop", "cache_dir", "gate_on", "measure_all"),
    *("explain", "probes", "cuda_architectures", "paired_history", "compare_results"),
    "python",
)
_MOST_SHARDS = 255  # GitHub allows 256 jobs in a matrix, and one is the GPU's

Positive = Annotated[float, Field(gt=0)]
Threshold = Annotated[float, Field(gt=0, lt=1)]


class Toolchain(BaseModel):
    """An asv environment of its own, for variants whose packages are large or need other pins."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    devices: Annotated[list[str], Field(min_length=1)]
    requirements: list[str]
    constraints: Path | None = None
    python: str | None = None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    preset: str | None = None
    shard: str | None = None
    runner: str | None = None
    shards: Annotated[int, Field(ge=1, le=_MOST_SHARDS)] = 1
    stock: bool = False
    require: list[str] = []
    cuda_device: str | None = None
    opencl_device: str | None = None
    threads: Annotated[int, Field(gt=0)] | None = None
    cold_cache: bool = False
    memory_gb: Annotated[Positive, Field(allow_inf_nan=False)] | None = None
    max_gflop: Positive = Options.max_gflop
    worker_memory_gb: Positive = 2.0
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("kernelwatch"))
    measure_all: bool = False
    paired_history: bool = False
    compare_results: bool = True
    threshold: Threshold = 0.05
    thresholds: dict[re.Pattern[str], Threshold] = {}
    gate_on: list[Literal["peak_memory", "peak_device_memory", "first_call", "spills"]] = []
    explain: bool = True
    probes: bool = True

    cuda_architectures: list[str] = []
    cuda_sources: list[str] = []
    cuda_options: list[str] = []

    pytest: list[str] = []
    scripts: list[str] = []

    python: str | None = None
    requirements: list[str] = []
    cuda_requirements: list[str] = []
    constraints: Path | None = None
    toolchains: dict[Annotated[str, Field(pattern=r"^\w+$")], Toolchain] = {}
    toolchain: str | None = None

    @property
    def chosen_toolchain(self) -> Toolchain | None:
        return self.toolchains[self.toolchain] if self.toolchain else None

    @property
    def existing_suites(self) -> ExistingSuites:
        return ExistingSuites(tuple(self.pytest), tuple(self.scripts))

    @property
    def gated_observers(self) -> list[str]:
        return [name for name in self.gate_on if name != "spills"]

    def threshold_for(self, names: Sequence[str], typed: float | None = None) -> float:
        """The threshold of the first pattern to match a name; else `typed` (--threshold), or the default."""
        matching = (value for pattern, value in self.thresholds.items() if any(map(pattern.search, names)))
        return next(matching, typed or self.threshold)

    @field_validator("toolchain")
    @classmethod
    def _require_known_toolchain(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and name not in (known := info.data.get("toolchains", {})):
            choices = ", ".join(known) or "none"
            raise ValueError(f"asv.conf.json has no toolchain {name!r}; choose from: {choices}")
        return name

    @field_validator("cache_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()  # workers start in another folder

    @field_validator("require", "gate_on", "cuda_architectures", "cuda_sources", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("gate_on")
    @classmethod
    def _add_peak_device_memory(cls, names: list[str]) -> list[str]:
        return [*names, "peak_device_memory"] if "peak_memory" in names else names

    @field_validator("cuda_architectures")
    @classmethod
    def _require_architectures(cls, names: list[str]) -> list[str]:
        for name in names:
            if not re.fullmatch(r"sm_\d{2,3}[af]?", name):
                raise ValueError(f"{name!r} is no architecture; write one such as sm_90")
        return list(dict.fromkeys(names))

    @field_validator("cuda_sources")
    @classmethod
    def _require_relative_patterns(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            if not Path(pattern).parts or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
                raise ValueError(f"{pattern!r} must start at the repository's root, such as src/**/*.cu")
        return patterns

    @field_validator("pytest", "scripts")
    @classmethod
    def _require_paths_in_the_repository(cls, texts: list[str]) -> list[str]:
        for text in texts:
            if not text.strip() or Path(SuiteEntry.parse(text).path).parts[:1] in (("/",), ("..",)):
                raise ValueError(f"{text!r} must be a path from the repository's root, such as tests")
        return texts

    @field_validator("require")
    @classmethod
    def _require_known_kinds(cls, kinds: list[str]) -> list[str]:
        for kind in kinds:
            if kind not in KINDS:
                raise ValueError(f"unknown device kind {kind!r}; choose from: {', '.join(KINDS)}")
        return kinds


def read_settings(section: object) -> Settings:
    if not isinstance(section, dict):
        raise BadInputError('"kernelwatch" in asv.conf.json must be an object')
    overrides = {key: value for key in _FROM_ENVIRONMENT if (value := os.environ.get(_variable(key)))}
    try:
        return Settings.model_validate(section | overrides)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        key = str(problem["loc"][0])
        where = _variable(key) if key in overrides else f"kernelwatch.{key} in asv.conf.json"
        cause = problem["msg"].removeprefix("Value error, ")
        if key == "toolchains":
            where = f"kernelwatch.{'.'.join(map(str, problem['loc']))} in asv.conf.json"
        if problem["type"] == "extra_forbidden":
            known = Toolchain if key == "toolchains" else Settings
            cause = f"unknown setting; choose from: {', '.join(known.model_fields)}"
        raise BadInputError(f"{where}: {cause}") from None


def _variable(key: str) -> str:
    return f"KERNELWATCH_{key.upper()}"
