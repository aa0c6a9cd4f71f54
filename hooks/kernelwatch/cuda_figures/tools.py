"""NVIDIA's two compilers, from its wheels: NVRTC for a source in a string, and nvcc for a file."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kernelwatch.cuda_figures import headers
from kernelwatch.model.compiled import Assembly, CudaSource
from kernelwatch.system.cache_folders import trim
from kernelwatch.system.files import file_identity, write_atomically
from kernelwatch.system.variables import lasting

_MISSING_HEADER = re.compile(r"fatal error: (.+): No such file")
_ERROR = re.compile(r"\b(error|fatal)( #[\w-]+)? *:")
_INCLUDE_FOLDER = re.compile(r"-I|--include-path")
_MOST_FOLDERS = 20
_TIMEOUT = 3600  # a file may instantiate a thousand kernels
_LARGEST_CACHE_BYTES = 2**28


class MissingToolError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"CUDA kernels were not compiled, for lack of {name}: `pip install 'kernelwatch[cuda-tools]'`."
        )


class CompileError(Exception):
    def __init__(self, log: str, options: Sequence[str] = ()) -> None:
        lines = log.strip().splitlines() or ["the compiler said nothing"]
        first = next((index for index, line in enumerate(lines) if _ERROR.search(line)), len(lines) - 1)
        advice = headers.advice_on("\n".join(lines[first : first + 2]), options)
        super().__init__(lines[first].strip() + advice)


def assemble_source(source: CudaSource, architecture: str, cache_dir: Path) -> Assembly:
    """Compiles with the options that CuPy adds. The source's options include a digest of its headers."""
    nvrtc = load_nvrtc()
    options = [*source.options, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v"]
    # Include folders differ between two sides, and the digest of the headers stands for them.
    without_folders = [each for each in options if not _INCLUDE_FOLDER.match(each)]
    key = [source.text, without_folders, nvrtc.nvrtcVersion()[1:]]
    options += [
        f"-I{folder}"
        for toolkit in _wheel_toolkits()
        for folder in (toolkit / "include", toolkit / "include/cccl")
    ]
    if nvrtc.nvrtcVersion()[1:] >= (12, 9):
        options.append("--no-cache")  # a result from NVRTC's own cache has no log

    def assemble() -> Assembly:
        _, program = nvrtc.nvrtcCreateProgram(source.text.encode(), b"kernel.cu", 0, [], [])
        try:
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
            log = _fetched(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            if status:
                raise CompileError(log)
            return Assembly(_fetched(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log)
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    return _cached(cache_dir, key, assemble)


def assemble_file(
    root: Path,
    path: str,
    architecture: str,
    options: Sequence[str],
    cache_dir: Path,
    folders: Sequence[Path],
) -> Assembly:
    """Compiles a .cu file with nvcc. A missing header is looked for in the repository, then in `folders`."""
    nvcc, source = _nvcc(), os.path.join(".", path)  # noqa: PTH118
    options, folders = list(options), [*folders, *(toolkit / "include" for toolkit in _wheel_toolkits())]
    for _ in range(_MOST_FOLDERS):
        command = [nvcc, f"-arch={architecture}", *headers.pytorch_flags(options, root), *options, source]
        if not (preprocessed := _run([*command, "-E"], root)).returncode:
            break
        missing = _MISSING_HEADER.search(preprocessed.stderr)
        more = headers.options_to_find(missing[1], root, path, folders) if missing else []
        if set(more) <= set(options):
            raise CompileError(preprocessed.stderr, options)
        options += more

    def assemble() -> Assembly:
        with TemporaryDirectory() as scratch:
            kept = ["--keep", "--keep-dir", scratch, "-o", f"{scratch}/kernel.cubin"]
            built = _run([*command, "-cubin", "-Xptxas", "-v", *kept], root)
            if built.returncode:
                raise CompileError(built.stderr + built.stdout, options)
            ptx = "".join(each.read_text(errors="replace") for each in Path(scratch).glob("*.ptx"))
            return Assembly(ptx, built.stdout + built.stderr)

    named = [root / part for option in options for part in re.split("[=,]", option)]  # a file of options
    files = [file_identity(str(each)) for each in (*_programs_of(nvcc), *named) if os.path.isfile(each)]  # noqa: PTH113
    return _cached(cache_dir, [preprocessed.stdout, command, files], assemble)


def _programs_of(nvcc: str) -> list[Path]:
    """nvcc and the programs that it drives, which come in packages of their own."""
    toolkit = Path(nvcc).resolve().parents[1]
    others = ("bin/nvcc.profile", "bin/ptxas", "bin/cudafe++", "nvvm/bin/cicc")
    return [Path(nvcc), *(toolkit / each for each in others), *sorted(toolkit.glob("nvvm/libdevice/*"))]


def _cached(cache_dir: Path, key: object, assemble: Callable[[], Assembly]) -> Assembly:
    wheels = sorted(
        each.name for toolkit in _wheel_toolkits() for each in toolkit.parents[1].glob("nvidia*-info")
    )
    key = [key, wheels, lasting(os.environ)]  # a variable may be a secret, so only a digest is stored
    file = cache_dir / "cuda-1" / hashlib.sha256(ascii(key).encode()).hexdigest()
    with suppress(OSError, ValueError, TypeError, zlib.error):
        os.utime(file)
        return Assembly(*json.loads(zlib.decompress(file.read_bytes())))
    assembly = assemble()
    with suppress(OSError):
        write_atomically(file, zlib.compress(json.dumps(assembly).encode(), 1))  # PTX can take 70 MB
    trim(file.parent, _LARGEST_CACHE_BYTES)
    return assembly


def _run(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},  # its messages are parsed
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"nvcc took more than {_TIMEOUT} s") from None


def _fetched(program: Any, size_of: Any, read: Any) -> str:
    buffer = b" " * size_of(program)[1]
    read(program, buffer)
    return str(buffer.rstrip(b"\0").decode(errors="replace"))


@cache
def _wheel_toolkits() -> list[Path]:
    spec = find_spec("nvidia")
    return [
        toolkit
        for place in (spec and spec.submodule_search_locations) or ()
        for toolkit in Path(place).glob("cu[0-9]*")
    ]


def _nvcc() -> str:
    places = [*(str(toolkit / "bin") for toolkit in _wheel_toolkits()), *os.get_exec_path()]
    if not (nvcc := shutil.which("nvcc", path=os.pathsep.join(places))):
        raise MissingToolError("nvcc")
    return nvcc


def load_nvrtc() -> Any:
    try:
        (nvrtc := import_module("cuda.bindings.nvrtc")).nvrtcVersion()
    except (ImportError, RuntimeError):
        raise MissingToolError("NVRTC") from None
    return nvrtc
