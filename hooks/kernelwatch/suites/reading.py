"""From a file of either format to its cases."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.document import Document
from kernelwatch.suites.entries import Location, SuiteCase, SuiteError
from kernelwatch.suites.validation import suggestion, unknown_keys, validate

Format = Literal["opencl", "gemm"]
DEVICES: dict[Format, list[str]] = {
    "opencl": ["opencl/kernel"],
    "gemm": ["cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel"],
}
_GEMM_KEYS = ("gemm_tests", "batch_gemm_tests")


@dataclass(frozen=True)
class SuiteFile:
    format: Format
    cases: list[SuiteCase]
    warnings: list[str]


def model_of(format: Format) -> type[BaseModel]:
    if format == "gemm":
        from kernelwatch.suites.gemm.models import GemmFile

        return GemmFile
    from kernelwatch.suites.opencl.format import OpenClFile

    return OpenClFile


def schema_of(format: Format) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model_of(format).model_json_schema()}


def read_suite(path: Path, working_dir: Path) -> SuiteFile:
    """`working_dir` is the second place, after the file's own folder, in which a kernel file is sought."""
    document = Document(path)
    format = _format_of(document)
    described = validate(document, model_of(format))
    warnings: dict[str, None] = {}

    def warn(location: Location, text: str) -> None:
        warnings[f"{document.where(location)}: {text}"] = None

    for location, text in unknown_keys(described, document.data):
        warn(location, text)
    try:
        if format == "gemm":
            from kernelwatch.suites.gemm.expansion import expand

            cases = list(expand(described, warn))
        else:
            from kernelwatch.suites.opencl.expansion import Expansion

            cases = list(Expansion(document, working_dir, warn).cases(described))
    except SuiteError as error:
        raise BadInputError(f"{document.where(error.location)}: {error}") from None
    return SuiteFile(format, cases, list(warnings))


def _format_of(document: Document) -> Format:
    if isinstance(document.data, list):
        return "opencl"
    keys = list(document.data) if isinstance(document.data, dict) else []
    if set(keys) & set(_GEMM_KEYS):
        return "gemm"
    hints = ((key, suggestion(key, _GEMM_KEYS)) for key in keys)
    key, hint = next((pair for pair in hints if pair[1]), ("", ""))
    if "kernels" in keys:
        hint = "; start this one with `- `"
    expected = f"a list of OpenCL suites, or a list under {' or '.join(_GEMM_KEYS)}"
    raise BadInputError(f"{document.where((key,))}: a file holds {expected}{hint}")
