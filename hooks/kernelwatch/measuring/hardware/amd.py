"""AMD GPUs as the kernel's compute driver (KFD) lists them. That needs no ROCm, and opens no device."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path("/")
_NAME_TABLES = ("opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids")  # which ROCm reads too
# Integrated GPUs, and cards older than gfx900, which is the oldest that ROCm supports.
_FOR_DISPLAY = re.compile(r"gfx([78]..|90[29c]|1013|103[3567]|1103|11[57].)")
_ASK_PYTORCH = """
import json, torch
gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
print(json.dumps([(each.name, each.gcnArchName, each.multi_processor_count) for each in gpus]))
"""
_PYTORCH_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class AmdGpu:
    name: str
    architecture: str
    compute_units: int  # these tell a partition from the whole card, and the models of one name apart
    uuid: str = ""  # consumer cards may have none
    ordinal: int = 0  # what HIP_VISIBLE_DEVICES calls it

    @property
    def is_for_display(self) -> bool:
        return bool(_FOR_DISPLAY.fullmatch(self.architecture))


def visible_amd_gpus() -> list[AmdGpu]:
    """The GPUs left by ROCR_VISIBLE_DEVICES, and then by HIP's variable (or CUDA's), which indexes those."""
    if not (gpus := _open_to_this_process()):
        return _known_to_pytorch() if has_rocm_pytorch() else []
    left = _picked(gpus, os.environ.get("ROCR_VISIBLE_DEVICES"))
    return _picked([replace(gpu, ordinal=ordinal) for ordinal, gpu in enumerate(left)], _hip_list())


def has_rocm_pytorch() -> bool:
    """Whether kernelwatch's own environment has PyTorch for ROCm. Importing it to ask would take seconds."""
    spec = find_spec("torch")
    version = _read(Path(spec.origin).with_name("version.py")) if spec and spec.origin else ""
    return bool(re.search(r"""^hip\b.*= *['"]""", version, re.MULTILINE))


def _hip_list() -> str | None:
    return os.environ.get("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES"))


def _picked(gpus: list[AmdGpu], listed: str | None) -> list[AmdGpu]:
    """The GPUs that a *_VISIBLE_DEVICES list names, up to its first entry that names none."""
    if listed is None:
        return gpus
    picked = []
    for entry in dict.fromkeys(map(str.strip, listed.lower().split(","))):
        named = [
            gpu
            for position, gpu in enumerate(gpus)
            if entry == str(position) or (entry.startswith("gpu-") and gpu.uuid.lower().startswith(entry))
        ]
        if not named:
            break
        picked.append(named[0])
    return picked


def _open_to_this_process() -> list[AmdGpu]:
    """The GPUs whose device file is accessible. ROCm numbers only those, though a container sees all."""
    if not _may_open("dev/kfd"):
        return []
    gpus = []
    for node in sorted(_ROOT.glob("sys/class/kfd/kfd/topology/nodes/*"), key=lambda node: int(node.name)):
        lines = re.findall(r"^(\w+) (\d+)$", _read(node / "properties"), re.MULTILINE)
        facts = {key: int(value) for key, value in lines}
        if facts.get("gfx_target_version") and _may_open(f"dev/dri/renderD{facts['drm_render_minor']}"):
            gpus.append(_gpu_of(facts))
    return gpus


def _gpu_of(facts: dict[str, int]) -> AmdGpu:
    version, unique = facts["gfx_target_version"], facts.get("unique_id")
    return AmdGpu(
        _name_of(facts["device_id"], _ROOT / f"sys/class/drm/renderD{facts['drm_render_minor']}/device"),
        f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}",
        facts["simd_count"] // facts["simd_per_cu"],
        f"GPU-{unique:016x}" if unique else "",
    )


def _name_of(device_id: int, card: Path) -> str:
    """The model's name, by device id and revision. A partition has no card folder, and so no revision."""
    revision = _read(card / "revision").removeprefix("0x") or r"\w+"
    tables = "\n".join(_read(_ROOT / table) for table in _NAME_TABLES)
    listed = re.search(rf"^{device_id:x},\s*{revision},\s*(.*\S)", tables, re.MULTILINE | re.IGNORECASE)
    return listed[1] if listed else _read(card / "product_name") or f"AMD GPU {device_id:04x}"


def _known_to_pytorch() -> list[AmdGpu]:
    """The GPUs that PyTorch lists, for WSL, which has no KFD. It has applied *_VISIBLE_DEVICES itself."""
    command = [sys.executable, "-P", "-c", _ASK_PYTORCH]
    try:
        listed = subprocess.run(command, capture_output=True, check=True, timeout=_PYTORCH_TIMEOUT_SECONDS)
    except subprocess.SubprocessError:
        return []  # opening the device will give the reason
    ordinals = [int(each) for each in (_hip_list() or "").split(",") if each.strip().isdecimal()]
    return [
        AmdGpu(name, target.partition(":")[0], units, ordinal=ordinals[at] if at < len(ordinals) else at)
        for at, (name, target, units) in enumerate(json.loads(listed.stdout.splitlines()[-1]))
    ]


def _may_open(device: str) -> bool:
    return os.access(_ROOT / device, os.R_OK | os.W_OK)


def _read(path: Path) -> str:
    with suppress(OSError):  # the kernel refuses the properties of a GPU that a cgroup denies
        return path.read_text(errors="replace").strip()
    return ""
