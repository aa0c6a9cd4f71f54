"""Which machines share a series."""

import platform
from dataclasses import dataclass
from types import SimpleNamespace

import pynvml
import pytest

from kernelwatch.builds.dependencies import configured_requirements
from kernelwatch.config.settings import Settings
from kernelwatch.measuring.hardware import nvidia, processor, survey
from kernelwatch.model.devices import POCL, OpenClListing
from kernelwatch.model.errors import BadInputError


@dataclass
class Card:
    name: str
    capability: tuple
    slices: tuple | None = None  # the profile in each MIG slot, or None for an empty one
    mode: int = pynvml.NVML_COMPUTEMODE_DEFAULT
    closed: bool = False


H100, A100 = Card("NVIDIA H100 80GB HBM3", (9, 0)), Card("NVIDIA A100-SXM4-40GB", (8, 0))
V100, T4 = Card("Tesla V100-SXM2-16GB", (7, 0)), Card("Tesla T4", (7, 5))
SLICED = Card(A100.name, (8, 0), slices=("3g.20gb", None, "1g.5gb"))
POCL_CPU = OpenClListing(POCL, "pthread-cpu", False, "pthread-cpu")


def fake_nvml(cards, host, cuda):
    """Answers and refuses as pynvml does. A handle is a card's index, with a slot for a slice."""

    def refuse(code):
        raise pynvml.NVMLError(code)

    def card(handle):
        return cards[handle[0]] if len(handle) == 1 else refuse(pynvml.NVML_ERROR_INVALID_ARGUMENT)

    def name(handle):
        whole = cards[handle[0]]
        return whole.name if len(handle) == 1 else f"{whole.name} MIG {whole.slices[handle[1]]}"

    functions = {
        "Count": lambda: len(cards),
        "HandleByIndex": lambda i: refuse(pynvml.NVML_ERROR_NO_PERMISSION) if cards[i].closed else (i,),
        "Name": name,
        "UUID": lambda handle: "-".join(["GPU" if len(handle) == 1 else "MIG", host, *map(str, handle)]),
        "CudaComputeCapability": lambda handle: card(handle).capability,
        "ComputeMode": lambda handle: card(handle).mode,
        "MigMode": lambda handle: [1, 1] if card(handle).slices else refuse(pynvml.NVML_ERROR_NOT_SUPPORTED),
        "MaxMigDeviceCount": lambda handle: len(card(handle).slices),
        "MigDeviceHandleByIndex": lambda handle, slot: (
            (*handle, slot) if card(handle).slices[slot] else refuse(pynvml.NVML_ERROR_NOT_FOUND)
        ),
    }
    named = {f"nvmlDeviceGet{suffix}": function for suffix, function in functions.items()}
    assert all(hasattr(pynvml, each) for each in named)
    return SimpleNamespace(**named, nvmlSystemGetCudaDriverVersion=lambda: cuda, NVMLError=pynvml.NVMLError)


@pytest.fixture
def machine(monkeypatch):
    """Sets up a machine behind the management library and the OpenCL loader, and surveys it."""

    def build(*gpus, host="one", driver="580.1", cuda=13000, opencl=(), **settings):
        library = fake_nvml(gpus, host, cuda)
        monkeypatch.setattr(nvidia, "_nvml", lambda: library)
        monkeypatch.setattr(survey, "list_opencl", lambda: list(opencl))
        monkeypatch.setattr(platform, "node", lambda: host)
        monkeypatch.setattr(platform, "release", lambda: driver)
        return survey.survey(Settings(**settings))

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return build


def test_the_same_hardware_shares_a_series_across_hosts_and_drivers(machine):
    first = machine(H100).tags()
    assert machine(H100, host="two", driver="590.2").tags() == first
    assert (first["gpu"], first["gpu_arch"]) == ("NVIDIA H100 80GB HBM3", "sm_90")
    assert first["machine"].endswith("cpu-nvidia-h100-80gb-hbm3")


def test_two_gpu_models_on_one_host_do_not(machine, monkeypatch):
    first, second = machine(H100, A100), machine(H100, A100, cuda_device="a100")
    assert first.tags()["machine"] != second.tags()["machine"]
    assert survey.measuring_options(second, Settings()).cuda_uuid == "GPU-one-1"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert machine(H100, A100).tags() == second.tags()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert machine(H100, A100).tags()["gpu"] == "none"


@pytest.mark.parametrize(
    ("visible", "uuid", "profile"),
    [
        ("MIG-one-1-2", "MIG-one-1-2", "1g.5gb"),
        ("1", "MIG-one-1-0", "3g.20gb"),
        ("GPU-one-1", "MIG-one-1-0", "3g.20gb"),
    ],
)
def test_a_mig_slice_is_a_gpu_with_a_series_of_its_own(machine, monkeypatch, visible, uuid, profile):
    whole = machine(A100).tags()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    sliced = machine(H100, SLICED)
    assert survey.measuring_options(sliced, Settings()).cuda_uuid == uuid
    assert sliced.tags()["machine"] == f"{whole['machine']}-mig-{profile.replace('.', '-')}"
    assert sliced.tags()["gpu_arch"] == "sm_80"


def test_a_gpu_that_is_closed_to_this_process_is_left_out_as_cuda_leaves_it(machine, monkeypatch):
    closed = Card(A100.name, (8, 0), closed=True)
    assert machine(closed).cuda is None
    assert machine(closed, H100).tags() == machine(H100).tags()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert machine(closed, H100).cuda.uuid == "GPU-one-1"


def test_the_options_say_whether_the_chosen_gpu_admits_one_process(machine):
    exclusive = Card(A100.name, (8, 0), mode=pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS)
    machines = [machine(), machine(H100, exclusive), machine(H100, exclusive, cuda_device="a100")]
    options = [survey.measuring_options(each, Settings()) for each in machines]
    assert [each.cuda_exclusive for each in options] == [False, False, True]


def test_opencl_names_a_gpu_that_nvml_does_not_know(machine):
    radeon = OpenClListing("AMD APP", "Instinct MI210", True, "gfx90a")
    tags = machine(opencl=[radeon, POCL_CPU]).tags()
    assert (tags["gpu"], tags["gpu_arch"]) == ("Instinct MI210", "gfx90a")
    assert machine(opencl=[radeon, POCL_CPU], opencl_device="portable").tags()["gpu_arch"] == "none"


def test_another_opencl_runtime_is_another_series(machine):
    intel = OpenClListing("Intel(R) OpenCL", "cpu", False, "cpu")
    on_gpu = OpenClListing("NVIDIA CUDA", H100.name, True, "sm_90")
    machines = [machine(opencl=[POCL_CPU]), machine(opencl=[intel])]
    machines += [machine(H100, opencl=[POCL_CPU]), machine(H100, opencl=[on_gpu])]
    assert len({each.tags()["machine"] for each in machines}) == 4


def test_an_unknown_gpu_is_refused_with_the_choices(machine):
    with pytest.raises(BadInputError, match="0 = NVIDIA H100"):
        machine(H100, cuda_device="V100")


@pytest.mark.parametrize(
    ("gpus", "cuda", "expected"),
    [
        ([], 13000, []),
        ([H100], 11080, []),
        ([H100], 12040, ["cupy-cuda12x"]),
        ([H100], 14000, ["cupy-cuda13x"]),
        ([T4], 13000, ["cupy-cuda13x"]),
        ([V100], 13000, ["cupy-cuda12x"]),
        ([H100, V100], 13000, ["cupy-cuda12x"]),
        ([Card("NVIDIA B200", (10, 0))], 13000, ["cupy-cuda13x"]),
    ],
)
def test_cupy_is_required_only_on_a_cuda_machine(machine, gpus, cuda, expected):
    machine(*gpus, cuda=cuda)
    assert configured_requirements(Settings(cuda_requirements=["cupy-cuda{cuda}x"])) == expected


def test_the_cpu_is_named_as_torch_harmonics_names_it(monkeypatch):
    monkeypatch.setattr(
        processor, "_read", lambda _: "model name\t: Intel(R) Xeon(R) Platinum 8480C @ 2.00GHz\n"
    )
    assert processor.cpu_name() == "Intel Xeon Platinum 8480C"
