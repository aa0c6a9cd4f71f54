"""A kernel's figures, from the assembler's log and the PTX."""

import math
import re

from kernelwatch.model.architectures import occupancy
from kernelwatch.model.compiled import Assembly, Figures

USUAL_THREADS = 256  # threads per block, where neither a launch nor the source says

_ENTRY = re.compile(r"Compiling entry function '([^']+)'(.*?)(?=Compiling entry function|\Z)", re.DOTALL)
_FUNCTION = re.compile(
    r"^(?:\.\w+ )*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{.*?^\}", re.DOTALL | re.MULTILINE
)
_DOUBLE = re.compile(r"^\s*(?:@!?%\w+\s+)?(?!ld|st|mov|selp|shfl)[a-z]+(?:\.\w+)*\.f64\b", re.MULTILINE)
_ATOMIC = re.compile(r"^\s*(?:@!?%\w+\s+)?(?:atom|red)\.", re.MULTILINE)


def figures_in(assembly: Assembly, architecture: str, threads: dict[str, int]) -> dict[str, Figures]:
    """Each kernel's figures, by its symbol. `threads` has the block size of those whose launch was seen."""
    bodies = {match[1]: match[0] for match in _FUNCTION.finditer(assembly.ptx)}
    kernels = {}
    for name, log in _ENTRY.findall(assembly.log):
        code = _with_callees(name, bodies)
        bounds = re.search(r"\.(?:reqntid|maxntid) ([\d, ]+)", bodies.get(name, ""))
        size = threads.get(name) or (math.prod(map(int, bounds[1].split(","))) if bounds else USUAL_THREADS)
        registers, shared = _total(r"Used (\d+) registers", log), _total(r"(\d+) bytes smem", log)
        shared += assembly.launch_shared_bytes
        kernels[name] = Figures(
            registers=registers,
            spills=_total(r"(\d+) bytes spill", log),
            local_memory=_total(r"(\d+) bytes stack frame", log),
            shared_memory=shared,
            occupancy=occupancy(architecture, size, registers, shared),
            threads=size,
            double_instructions=len(_DOUBLE.findall(code)),
            atomic_instructions=len(_ATOMIC.findall(code)),
        )
    return kernels


def _with_callees(name: str, bodies: dict[str, str]) -> str:
    reached = [name]
    for each in reached:
        words = dict.fromkeys(re.findall(r"\bcall\b[^;]*?([\w$]+),\s*\(", bodies.get(each, "")))
        reached += [word for word in words if word in bodies and word not in reached]
    return "\n".join(bodies.get(each, "") for each in reached)


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))
