"""The options that a build of a .cu file would add: the folders of its headers, and PyTorch's flags."""

import ast
import os
import re
import sysconfig
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kernelwatch.measuring.interpreter import probe

# PyTorch's headers name a few types of NVIDIA's libraries, whose wheels weigh 800 MB. No kernel uses them.
_STAND_INS = Path(__file__).with_name("stub_headers")
_IN_PACKAGES = (
    "*/include",
    "torch/include/torch/csrc/api/include",
    "numpy/_core/include",
    "nvidia/*/include",
)
_PYTORCH = re.compile(r"(?:-I=?|--?[a-z-]+=)?((?:.*/)?torch)/include\b")
# By how the names of a library's headers begin.
_WHEELS = {
    **{each: each for each in ("cublas", "cufft", "cufile", "curand", "cusolver", "cusparse")},
    **{each: each for each in ("npp", "nvjpeg", "nvtx")},
    **{each: f"{each}-cu13" for each in ("cudnn", "cusparselt", "nccl")},
    "cupti": "cuda-cupti",
    "nvml": "nvml-dev",
}
_LIBRARY = re.compile(rf"\b({'|'.join(sorted(_WHEELS, reverse=True))})", re.IGNORECASE)


def folders_of(python: str) -> list[Path]:
    """Those with headers in the environment that is measured."""
    found = probe(python)
    places = product(map(Path, found.path), _IN_PACKAGES)
    packages = [each for place, pattern in places for each in sorted(place.glob(pattern))]
    version = "python{}.{}".format(*found.version)
    return [*packages, Path(python).resolve().parents[1] / "include" / version]


def options_to_find(header: str, root: Path, source: str, folders: Sequence[Path]) -> list[str]:
    """The nearest to the source. Paths in the repository stay relative, and so the same on both sides."""
    depth, name = len(Path(header).parts), Path(header).name
    found = [each.relative_to(root) for each in root.rglob("*") if each.name == name]
    found = [each for each in found if each.parts[-depth:] == Path(header).parts]
    found = [each for each in found if "site-packages" not in each.parts]
    found.sort(key=lambda each: (-len(os.path.commonpath([each.absolute(), Path(source).absolute()])), each))
    if found:
        return [f"-I{found[0].parents[depth - 1]}"]
    toolkit = Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    last = [toolkit / "include", Path(sysconfig.get_path("include")), *sorted(_STAND_INS.glob("*/include"))]
    # As a system's folder, it cannot hide nvcc's own headers with those of another version of CUDA.
    return [f"--system-include={each}" for each in (*folders, *last) if (each / header).is_file()][:1]


def pytorch_flags(options: Sequence[str], root: Path) -> list[str]:
    """What `torch.utils.cpp_extension` adds, if the options lead to a PyTorch's headers.

    It is read and not imported, which would take seconds and need setuptools.
    """
    homes = (root / found[1] for each in options if (found := _PYTORCH.match(each)))
    if not (home := next((each for each in homes if (each / "utils/cpp_extension.py").is_file()), None)):
        return []
    text = (home / "utils/cpp_extension.py").read_text(encoding="utf-8")
    common = re.search(r"^COMMON_NVCC_FLAGS = (\[.*?\])", text, re.DOTALL | re.MULTILINE)
    flags = [*(ast.literal_eval(common[1]) if common else ()), "-DTORCH_API_INCLUDE_EXTENSION_H"]
    for file in home.glob("share/cmake/Torch/TorchConfig.cmake"):
        flags += re.findall(r"-D_GLIBCXX_USE_CXX11_ABI=\d", file.read_text(encoding="utf-8"))
    if not any("TORCH_EXTENSION_NAME" in each for each in options):
        flags.append("-DTORCH_EXTENSION_NAME=extension")
    if not any(re.match("--?std", each) for each in options):
        flags += sorted(re.findall(r"-std=c\+\+\d+", text))[-1:]
    return flags


def advice_on(error: str, options: Sequence[str]) -> str:
    """For a file that needs more of NVIDIA's libraries than it was given. The error quotes the source."""
    library = found[1].lower() if (found := _LIBRARY.search(error.partition("error")[2])) else None
    if library and ("No such file" in error or any(str(_STAND_INS / library) in each for each in options)):
        return f"; for that library's headers, `pip install nvidia-{_WHEELS[library]}`"
    return ""
