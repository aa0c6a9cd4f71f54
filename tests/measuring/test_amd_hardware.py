"""AMD's GPUs in the machine's tags, read from a copy of the files that Linux shows."""

import sys

import pytest

from kernelwatch.config.settings import Settings
from kernelwatch.measuring.hardware import amd, nvidia, survey
from kernelwatch.model.devices import OpenClListing, showing_only
from support.projects import write

# The version of the target, the PCI device and its revision, and the compute units.
MI210, MI300X, PARTITION = (90010, 0x740F, 2, 104), (90402, 0x74A1, 0, 304), (90402, 0x74A1, None, 38)
RADEON, INTEGRATED = (110000, 0x744C, 0xCC, 84), (100306, 0x164E, 0xC1, 2)
NAMES = """1.0.0
740F,\t02,\tAMD Instinct MI210
744C,\tC8,\tAMD Radeon RX 7900 XTX
744C,\tCC,\tAMD Radeon RX 7900 XT
74A1,\t00,\tAMD Instinct MI300X
"""
H100 = nvidia.NvidiaGpu("NVIDIA H100", "sm_90", "GPU-h100")


@pytest.fixture
def machine(monkeypatch, tmp_path_factory):
    def build(*gpus, closed=(), beside=(), opencl=(), **settings):
        root = tmp_path_factory.mktemp("root")
        nodes = root / "sys/class/kfd/kfd/topology/nodes"
        write(nodes / "0/properties", "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\n")
        write(root / "usr/share/libdrm/amdgpu.ids", NAMES)
        for at, (target, device, revision, units) in enumerate(gpus):
            facts = {"gfx_target_version": target, "device_id": device, "drm_render_minor": 128 + at}
            facts |= {"simd_count": 4 * units, "simd_per_cu": 4, "unique_id": 0xABC0 + at}
            write(nodes / f"{9 + at}/properties", "".join(f"{key} {each}\n" for key, each in facts.items()))
            if revision is not None:
                write(root / f"sys/class/drm/renderD{128 + at}/device/revision", f"{revision:#04x}\n")
        for name in {"kfd", *(f"dri/renderD{128 + at}" for at in range(len(gpus)))} - set(closed):
            write(root / "dev" / name, "")
        monkeypatch.setattr(amd, "_ROOT", root)
        monkeypatch.setattr(nvidia, "visible_nvidia_gpus", lambda: list(beside))
        monkeypatch.setattr(survey, "list_opencl", lambda: list(opencl))
        return survey.survey(Settings(**settings))

    for name in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    return build


def chosen(hardware):
    return hardware.tags()["gpu_arch"], survey.measuring_options(hardware, Settings()).cuda_uuid


@pytest.mark.parametrize(
    ("gpu", "name", "architecture", "ending"),
    [
        (MI210, "AMD Instinct MI210", "gfx90a", "cpu-amd-instinct-mi210-104cu"),
        (MI300X, "AMD Instinct MI300X", "gfx942", "cpu-amd-instinct-mi300x-304cu"),
        (PARTITION, "AMD Instinct MI300X", "gfx942", "cpu-amd-instinct-mi300x-38cu"),
        (RADEON, "AMD Radeon RX 7900 XT", "gfx1100", "cpu-amd-radeon-rx-7900-xt-84cu"),
        ((120001, 0x7550, 0xC0, 64), "AMD GPU 7550", "gfx1201", "cpu-amd-gpu-7550-64cu"),
    ],
)
def test_the_tags_have_the_name_and_the_architecture(machine, gpu, name, architecture, ending):
    tags = machine(gpu).tags()
    assert (tags["gpu"], tags["gpu_arch"]) == (name, architecture)
    assert tags["machine"].endswith(ending)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, ("gfx90a", "0")),
        ({"CUDA": "1"}, ("gfx942", "1")),
        ({"HIP": "2,0", "CUDA": "1"}, ("gfx1100", "2")),
        ({"ROCR": "2,1"}, ("gfx1100", "0")),
        ({"ROCR": "2,1", "HIP": "1"}, ("gfx942", "1")),
        ({"ROCR": "GPU-000000000000ABC1"}, ("gfx942", "0")),
        ({"HIP": "-1,0"}, ("none", None)),
        *[({name: ""}, ("none", None)) for name in ("ROCR", "HIP", "CUDA")],
    ],
)
def test_the_variables_choose_as_they_do_for_hip(machine, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    assert chosen(machine(MI210, MI300X, RADEON)) == expected


@pytest.mark.parametrize("wanted", ["1", "mi300", "gfx942", "abc1"])
def test_the_setting_chooses_too(machine, wanted):
    assert chosen(machine(MI210, MI300X, cuda_device=wanted)) == ("gfx942", "1")
    assert showing_only("1") == {"CUDA_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "1"}


def test_a_container_counts_only_what_it_may_open(machine):
    assert chosen(machine(MI210, MI300X, closed=["dri/renderD128"])) == ("gfx942", "0")
    assert machine(MI210, closed=["kfd"]).tags() == machine().tags()


def test_an_integrated_gpu_counts_only_if_it_is_asked_for(machine):
    assert machine(INTEGRATED).tags() == machine(INTEGRATED, cuda_device="H100").tags() == machine().tags()
    assert chosen(machine(INTEGRATED, cuda_device="0")) == ("gfx1036", "0")
    assert chosen(machine(INTEGRATED, RADEON)) == ("gfx1100", "1")


def test_the_series_of_an_nvidia_or_opencl_gpu_goes_on(machine):
    assert machine(MI210, beside=[H100]).tags() == machine(beside=[H100]).tags()
    assert chosen(machine(MI210, beside=[H100], cuda_device="AMD")) == ("gfx90a", "0")
    listing = OpenClListing("AMD APP", "Instinct MI210 PCIe", True, "gfx90a")
    assert machine(MI210, opencl=[listing]).tags() == machine(opencl=[listing]).tags()


@pytest.mark.parametrize(("hip", "expected"), [("'6.4.1'", ("gfx1151", "0")), ("None", ("none", None))])
def test_a_rocm_build_of_pytorch_is_asked_if_linux_lists_no_gpu(
    machine, monkeypatch, tmp_path, hip, expected
):
    write(tmp_path / "torch/version.py", f"hip: Optional[str] = {hip}\n")
    source = """
    from types import SimpleNamespace as Some
    gpu = Some(name="Radeon 8060S", gcnArchName="gfx1151:xnack-", multi_processor_count=20)
    cuda = Some(device_count=lambda: 1, get_device_properties=lambda index: gpu)
    """
    write(tmp_path / "torch/__init__.py", source)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert chosen(machine()) == expected
