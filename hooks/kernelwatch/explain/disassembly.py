"""From sampled addresses to the loops that hold them, by binutils and the files' symbol tables."""

import platform
import re
import shutil
import subprocess
from bisect import bisect_left, bisect_right
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from kernelwatch.model.profiles import Address, MachineCode
from kernelwatch.system.demangling import demangled

_LINE = re.compile(
    r"^ *([0-9a-f]+):\t(?:(?:cs|ds|data16|notrack|bnd|\{\w+\}) +)*(\S+) *([^#\n]*)", re.MULTILINE
)
_FLOATING = r"v?(?:add|sub|mul|div|sqrt|min|max|rcp\d*|rsqrt\d*|fn?m(?:add|sub)\d+)"
_PACKED = re.compile(
    r"v?\w+p[sdh]|v?p(?!ush|op|ause|refetch|dep|ext$)\w+|v?movdq\w+|v?cvtt?\w*(p[sd]|dq)2\w+"
)
# Scalar code uses these too, to move, clear and negate one number.
_BETWEEN_REGISTERS = re.compile(r"v?(mov[au]p[sd]|movdq\w+|p?(xor|andn?|or)(p[sd])?|blendv?p[sd])")
_PATTERNS = {
    "single": re.compile(_FLOATING + "[sp]s"),
    "double": re.compile(_FLOATING + "[sp]d"),
    "divisions": re.compile(r"v?(i?div|sqrt)\w*"),
    "calls": re.compile("call[lq]?"),
}
_STACK = re.compile(r"\(%rsp\)|-0x[0-9a-f]+\(%rbp\)")
_WIDTHS = {"%zmm": 512, "%ymm": 256, "%xmm": 128}
_NEARBY = 12  # instructions, for a sample that lies in no loop


class Spot(NamedTuple):
    """An instruction that the sampling profiler hit."""

    function: str
    file: str
    samples: int
    mix: Counter[str]  # its loop's instruction counts by kind, such as "all", "double" or "256" (bits)


def missing_tool() -> str | None:
    if platform.machine() != "x86_64":
        return "Instructions were not counted: they are read on x86-64 alone."
    return (
        None if shutil.which("objdump") else "Instructions were not counted: install binutils, for objdump."
    )


def spots_of(seen: MachineCode) -> list[Spot]:
    mixes: dict[int, Counter[str]] = {}
    for start, code in seen.code.items() if not missing_tool() else ():
        inside = [each.value for each in seen.samples if start <= each.value < start + len(code)]
        mixes |= _mixes(start, code, inside)
    names = {each: each.function or _symbol_at(each) for each in seen.samples}
    plain = demangled(names.values())
    return [
        Spot(_short(plain[names[each]]) or _unnamed(each), each.file, count, mixes.get(each.value, Counter()))
        for each, count in seen.samples.items()
    ]


def kinds_of(mnemonic: str, operands: str) -> list[str]:
    kinds = ["all", *(kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(mnemonic))]
    width = next((bits for register, bits in _WIDTHS.items() if register in operands), 0)
    is_housekeeping = width == 128 and _BETWEEN_REGISTERS.fullmatch(mnemonic) and "(" not in operands
    if width and _PACKED.fullmatch(mnemonic) and not is_housekeeping:
        kinds.append(str(width))
        if "single" in kinds or "double" in kinds:
            kinds.append(f"{width} arithmetic")
    if _STACK.search(operands) and mnemonic != "lea":
        kinds.append("stack")
    return kinds


def _mixes(start: int, code: bytes, sampled: list[int]) -> dict[int, Counter[str]]:
    """The instruction mix of each address's loop. Decoding may start mid-instruction, but soon recovers."""
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(code)
        command = ["objdump", "-D", "-b", "binary", "-m", "i386:x86-64", "--no-show-raw-insn", file.name]
        listing = subprocess.run(command, capture_output=True, text=True).stdout
    lines = [(start + int(at, 16), mnemonic, operands) for at, mnemonic, operands in _LINE.findall(listing)]
    places, kinds = [line[0] for line in lines], [kinds_of(*line[1:]) for line in lines]
    loops = [
        range(bisect_left(places, target), last + 1)
        for last, (at, mnemonic, operands) in enumerate(lines)
        if mnemonic.startswith("j") and re.fullmatch(r"0x[0-9a-f]+ *", operands)
        if (target := start + int(operands, 16)) <= at
    ]
    mixes = {}
    for address in sampled:
        at = bisect_left(places, address)
        nearby = range(max(0, at - _NEARBY), min(len(lines), at + _NEARBY))
        loop = min((each for each in loops if at in each), key=len, default=nearby)
        mixes[address] = Counter(kind for index in loop for kind in kinds[index])
    return mixes


def _symbol_at(address: Address) -> str:
    symbols = _symbols_of(address.file) if address.file else []
    below = bisect_right(symbols, address.offset, key=lambda each: each[0])
    return symbols[below - 1][2] if below and address.offset < symbols[below - 1][1] else ""


@cache
def _symbols_of(file: str) -> list[tuple[int, int, str]]:
    """Each function's start and end in the file. nm lists them, since pyelftools takes seconds."""
    with suppress(OSError, ELFError, StopIteration), Path(file).open("rb") as stream:
        elf = ELFFile(stream)
        code = next(each for each in elf.iter_segments("PT_LOAD") if each["p_flags"] & 1)
        shift = code["p_offset"] - code["p_vaddr"]
        table = [] if elf.get_section_by_name(".symtab") else ["--dynamic"]
        command = ["nm", "--defined-only", "--print-size", "--no-sort", *table, file]
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        rows = re.findall(r"^(\w+) (\w+) [TtWwi] ([^@\n]+)", listing, re.MULTILINE)
        return sorted((at := int(start, 16) + shift, at + int(size, 16), name) for start, size, name in rows)
    return []


def _short(name: str) -> str:
    """The name without the suffixes that compilers add to their copies of a function."""
    name = re.sub(r"^_pocl_kernel_(\w+?)(_workgroup\w*)?$", r"\1", name)
    return re.sub(r"\.(_omp_fn|constprop|isra|part|cold|lto_priv)\b.*| \[clone .*", "", name)


def _unnamed(address: Address) -> str:
    return Path(address.file).name or "(compiled in memory)"
