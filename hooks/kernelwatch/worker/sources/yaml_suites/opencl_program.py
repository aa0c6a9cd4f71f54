"""Building a suite's kernel, and checking its arguments against its real signature."""

import json
import os
import re
import sys
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from kernelwatch.model.errors import MissingKernelError
from kernelwatch.suites.opencl.expansion import LaunchSpec
from kernelwatch.suites.opencl.format import Argument
from kernelwatch.suites.opencl.sources import in_the_commit, kernel_path
from kernelwatch.suites.validation import suggestion
from kernelwatch.worker.compile_caches.headers import with_header_digest

# The size of each of OpenCL C's types, and whether it is a floating-point one.
_TYPES = {"char": (1, False), "short": (2, False), "int": (4, False), "long": (8, False)}
_TYPES |= {"half": (2, True), "float": (4, True), "double": (8, True)}
_PLAIN_TYPE = re.compile(rf"(u|unsigned )?({'|'.join(_TYPES)})(\d*)")
_PROBE = """
__kernel void kernelwatch_probe(__global int *out) {{ out[0] = sizeof({0}); out[1] = ({0})0.5f != 0; }}
"""
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "array",
    cl.kernel_arg_address_qualifier.CONSTANT: "array",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}


class Program:
    def __init__(self, launch: LaunchSpec, device: Any) -> None:
        self._launch, self._device = launch, device
        path = kernel_path(launch)
        folder = in_the_commit(launch, launch.working_dir)
        self._folder = folder if folder.is_dir() else path.parent
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        self._source = f"#line 1 {json.dumps(path.name)}\n{text}"  # so that the log names the file
        self._options = [launch.definition, "-cl-kernel-arg-info"]
        if "include" in text:
            # Relative, because PoCL takes no space in a path, even in quotes.
            beside = os.path.relpath(path.parent, self._folder)
            self._options.append(f'-I "{beside}"' if " " in beside else f"-I {beside}")
        try:
            self.built = self._build(self._source)
        except cl.Error as error:
            print(error, file=sys.stderr)
            first = next((line for line in str(error).splitlines() if "error:" in line), "see the log")
            raise launch.fault(f"{path.name} does not build: {first.strip()}", "name") from None
        functions = self.built.kernel_names.split(";")
        if launch.function not in functions:
            hint = suggestion(launch.function, functions) or f"; it has: {', '.join(functions)}"
            fault = launch.fault(f"{path.name} has no kernel {launch.function}{hint}", "name")
            raise MissingKernelError(str(fault))
        self.kernel = cl.Kernel(self.built, launch.function)
        self._check_signature()

    def _build(self, source: str) -> Any:
        before = Path.cwd()
        os.chdir(self._folder)  # a definition may hold a relative -I
        try:
            return _built(self._device.context, source, tuple(with_header_digest(source, self._options)))
        finally:
            os.chdir(before)

    def _check_signature(self) -> None:
        launch, info, arguments = self._launch, cl.kernel_arg_info, self._launch.kernel.args
        fields, ask = (info.TYPE_NAME, info.NAME, info.ADDRESS_QUALIFIER), self.kernel.get_arg_info
        parameters: list[Any] = [[ask(at, each) for each in fields] for at in range(self.kernel.num_args)]
        if len(parameters) != len(arguments):
            signature = ", ".join(f"{spelled} {name}" for spelled, name, _ in parameters)
            problem = f"there are {len(arguments)}, but the kernel is {launch.function}({signature})"
            raise launch.fault(problem, "args")
        for position, (spelled, name, qualifier) in enumerate(parameters):
            argument, space = arguments[position], _SPACES.get(qualifier)
            if not self._suits(argument, spelled, space):
                passed = f"{argument.type} of {argument.dtype}" if argument.space else argument.type
                wanted = f"local {spelled} {name}" if space == "local" else f"{spelled} {name}"
                raise launch.fault(f"this is {passed}, but the kernel takes {wanted}", "args", position)

    def _suits(self, argument: Argument, spelled: str, space: str | None) -> bool:
        """Whether the argument fits. Signedness may differ unless negative: oclk passes `int` as unsigned."""
        if space != argument.space or spelled.startswith("image"):
            return False
        spelled = spelled.replace("*", "").strip()
        plain = _PLAIN_TYPE.fullmatch(spelled)
        is_unsigned, base, lanes = plain.groups() if plain else (None, None, None)
        element = self._probe(spelled) if base is None else _TYPES[base]
        if element is None or (space and base == "char"):  # a struct, or raw bytes
            return space is not None
        dtype = np.finfo(argument.element).dtype if argument.element.kind == "c" else argument.element
        if space == "local":
            return element[0] <= dtype.itemsize
        value = argument.value
        least = np.min(value.value) if value.method == "constant" else (value.bounds or [0])[0]
        if not space and (lanes or (is_unsigned and least < 0)):
            return False
        return element == (dtype.itemsize, dtype.kind == "f")

    def _probe(self, spelled: str) -> tuple[int, bool] | None:
        """A typedef's size and whether it is floating-point, or None if it is not a plain number."""
        with suppress(cl.Error):
            out = self._device.empty(2, np.int32)
            program = self._build(self._source + _PROBE.format(spelled))
            self._device.launcher(program, "kernelwatch_probe", [1], [1], [out])()
            size, is_float = self._device.read(out)
            return int(size), bool(is_float)
        return None


@lru_cache(maxsize=32)
def _built(context: Any, source: str, options: tuple[str, ...]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        # Never from pyopencl's cache of binaries, which have lost their signatures.
        return cl.Program(context, source).build(list(options), cache_dir=False)  # type: ignore[arg-type]
