"""A .cu file gets the headers and the flags that PyTorch's own build would give it."""

import pytest

from kernelwatch.cuda_figures import headers, tools
from kernelwatch.cuda_figures.figures import figures_in
from support.projects import write

pytest.importorskip("cuda.bindings.nvrtc", reason="the compilers come with the `dev` extra, on Linux")

EXTENSION = """
    #include <ATen/core/Tensor.h>
    #include <ATen/cuda/CUDAContext.h>
    #include <c10/cuda/CUDAGuard.h>
    #include <Python.h>

    #ifndef __CUDA_NO_HALF_OPERATORS__
    #error the flags are missing
    #endif

    extern "C" __global__ void halve(at::Half *y) { y[threadIdx.x] = std::max<float>(y[0], 0.f) / 2; }

    void launch(at::Tensor y) {
        c10::cuda::CUDAGuard guard(y.device());
        halve<<<1, 32, 0, at::cuda::getCurrentCUDAStream()>>>(y.data_ptr<at::Half>());
    }
"""


def kernels_of(folder, source, folders, options=()):
    write(folder / "repo/k.cu", source)
    assembly = tools.assemble_file(folder / "repo", "k.cu", "sm_80", options, folder / "cache", folders)
    return list(figures_in(assembly, "sm_80", {}))


@pytest.mark.slow
def test_an_extension_compiles_with_a_cpu_build_of_pytorch(tmp_path, libraries_python):
    assert kernels_of(tmp_path, EXTENSION, headers.folders_of(str(libraries_python))) == ["halve"]


@pytest.mark.slow
def test_an_installed_header_is_preferred_and_a_lacking_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "no toolkit"))
    source = '#include <cusparse.h>\nextern "C" __global__ void k(cusparseIndexBase_t *y) { *y = 0; }'
    with pytest.raises(tools.CompileError, match=r"error: .*`pip install nvidia-cusparse`"):
        kernels_of(tmp_path, source, [])
    write(tmp_path / "nvidia/include/cusparse.h", "typedef int cusparseIndexBase_t;")
    assert kernels_of(tmp_path, source, [tmp_path / "nvidia/include"]) == ["k"]


def test_a_header_with_a_space_in_its_path_is_found(tmp_path):
    write(tmp_path / "repo/other place/my dir/y.h", "#define ONE 1")
    source = '#include "my dir/y.h"\nextern "C" __global__ void k(int *y) { *y = ONE; }'
    assert kernels_of(tmp_path, source, []) == ["k"]


@pytest.mark.parametrize(
    ("header", "wheel"),
    [
        ("cufft.h", "nvidia-cufft"),
        ("nvtx3/nvToolsExt.h", "nvidia-nvtx"),
        ("cusparseLt.h", "nvidia-cusparselt-cu13"),
        ("own.h", ""),
    ],
)
def test_a_missing_header_of_nvidias_names_its_wheel(header, wheel):
    said = str(tools.CompileError(f"k.cu:1:10: fatal error: {header}: No such file or directory"))
    assert said.partition("pip install ")[2].rstrip("`") == wheel


def test_the_flags_are_those_of_the_pytorch_whose_headers_are_used(tmp_path):
    write(tmp_path / "torch/utils/cpp_extension.py", "COMMON_NVCC_FLAGS = [\n '-DOWN',\n]\nx = '-std=c++17'")
    folder = f"{tmp_path}/torch/include"
    for options in ([f"-I{folder}"], ["-isystem", folder], ["-Itorch/include"]):
        assert {"-DOWN", "-std=c++17"} <= set(headers.pytorch_flags(options, tmp_path))
    assert "-std=c++17" not in headers.pytorch_flags([f"-I{folder}", "--std=c++20"], tmp_path)
    assert headers.pytorch_flags(["-Iinclude"], tmp_path) == []
