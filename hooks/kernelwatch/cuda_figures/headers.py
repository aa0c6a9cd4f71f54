"""The options that a build of a .cu file would add: the folders of its headers, and PyTorch's flags."""

import ast
import os
import re
import sysconfig
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from kernelwatch.measuring.interpreter import probe

# PyTorch's headers name a few types of NVIDIA's libraries, whose wheels weigh 800 MB.
# No kernel uses those types, so stubs declare them.
_STUBS = Path(__file__).with_name("stub_headers")
_IN_PACKAGES = (
    "*/include",
    "torch/include/torch/csrc/api/include",
    "numpy/_core/include",
    "nvidia/*/include",
)
_PYTORCH = re.compile(r"(?:-I=?|--?[a-z-]+=)?((?:.*/)?torch)/include\b")
# The wheel of each of NVIDIA's libraries, by the prefix of its headers' names.
_WHEELS = {
    **{each: each for each in ("cublas", "cufft", "cufile", "curand", "cusolver", "cusparse")},
    **{each: each for each in ("npp", "nvjpeg", "nvtx")},
    **{each: f"{each}-cu13" for each in ("cudnn", "cusparselt", "nccl")},
    "cupti": "cuda-cupti",
    "nvml": "nvml-dev",
}
_LIBRARY = re.compile(rf"\b({'|'.join(sorted(_WHEELS, reverse=True))})", re.IGNORECASE)


def folders_of(python: str) -> list[Path]:
    """The folders of headers in the environment that is measured."""
    environment = probe(python)
    places = product(map(Path, environment.path), _IN_PACKAGES)
    packages = [each for place, pattern in places for each in sorted(place.glob(pattern))]
    version = "python{}.{}".format(*environment.version)
    return [*packages, Path(python).resolve().parents[1] / "include" / version]


def options_to_find(header: str, root: Path, source: str, folders: Sequence[Path]) -> list[str]:
    """The include option for the header's nearest copy. Repository paths are relative, so sides agree."""
    depth, name = len(Path(header).parts), Path(header).name
    matches = [each.relative_to(root) for each in root.rglob("*") if each.name == name]
    matches = [each for each in matches if each.parts[-depth:] == Path(header).parts]
    matches = [each for each in matches if "site-packages" not in each.parts]
    matches.sort(
        key=lambda each: (-len(os.path.commonpath([each.absolute(), Path(source).absolute()])), each)
    )
    if matches:
        return [f"-I{matches[0].parents[depth - 1]}"]
    toolkit = Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    fallbacks = [toolkit / "include", Path(sysconfig.get_path("include")), *sorted(_STUBS.glob("*/include"))]
    # As a system include, the folder cannot shadow nvcc's own headers with another CUDA version's.
    return [f"--system-include={each}" for each in (*folders, *fallbacks) if (each / header).is_file()][:1]


def pytorch_flags(options: Sequence[str], root: Path) -> list[str]:
    """What `torch.utils.cpp_extension` adds, if the options lead to a PyTorch's headers.

    That module is read and not imported, which would take seconds and need setuptools.
    """
    packages = (root / match[1] for each in options if (match := _PYTORCH.match(each)))
    package = next((each for each in packages if (each / "utils/cpp_extension.py").is_file()), None)
    if not package:
        return []
    text = (package / "utils/cpp_extension.py").read_text(encoding="utf-8")
    common = re.search(r"^COMMON_NVCC_FLAGS = (\[.*?\])", text, re.DOTALL | re.MULTILINE)
    flags = [*(ast.literal_eval(common[1]) if common else ()), "-DTORCH_API_INCLUDE_EXTENSION_H"]
    for file in package.glob("share/cmake/Torch/TorchConfig.cmake"):
        flags += re.findall(r"-D_GLIBCXX_USE_CXX11_ABI=\d", file.read_text(encoding="utf-8"))
    if not any("TORCH_EXTENSION_NAME" in each for each in options):
        flags.append("-DTORCH_EXTENSION_NAME=extension")
    if not any(re.match("--?std", each) for each in options):
        flags += sorted(re.findall(r"-std=c\+\+\d+", text))[-1:]
    return flags


def advice_on(error: str, options: Sequence[str]) -> str:
    """What to install, if nvcc's error or the source line that it quotes names one of NVIDIA's libraries."""
    library = match[1].lower() if (match := _LIBRARY.search(error.partition("error")[2])) else None
    if library and ("No such file" in error or any(str(_STUBS / library) in each for each in options)):
        return f"; for that library's headers, `pip install nvidia-{_WHEELS[library]}`"
    return ""
