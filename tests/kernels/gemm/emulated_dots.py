"""A pytest plugin under which the kernels take the paths for AVX-512 with VNNI and BF16, on any processor.

LLVM splits vectors that are too wide. Plain arithmetic stands in for the three instructions.
"""

from llvmlite import ir

from kernelzoo import _simd

_simd.REGISTER_BYTES, _simd.REGISTER_COUNT = 64, 32
_simd._FEATURES += ["+avx512vnni", "+avx512bf16"]
call_llvm = _simd._call_llvm
WORDS, FLOATS = ir.VectorType(ir.IntType(32), 16), ir.VectorType(ir.FloatType(), 16)


def each(value):
    return WORDS([value] * 16)


def dot_of_bytes(b, total, unsigned, signed):
    for byte in range(4):
        x, y = (b.shl(words, each(24 - 8 * byte)) for words in (unsigned, signed))
        total = b.add(total, b.mul(b.lshr(x, each(24)), b.ashr(y, each(24))))
    return total


def dot_of_halves(b, total, *pairs):
    for shift in (0, 16):
        x, y = (b.bitcast(b.and_(b.shl(words, each(shift)), each(-(2**16))), FLOATS) for words in pairs)
        total = b.fadd(total, b.fmul(x, y))
    return total


def to_halves(b, high, low):
    def rounded(x):
        bits = b.bitcast(x, WORDS)
        bits = b.add(b.add(bits, each(0x7FFF)), b.and_(b.lshr(bits, each(16)), each(1)))
        return b.trunc(b.lshr(bits, each(16)), ir.VectorType(ir.IntType(16), 16))

    return b.shuffle_vector(rounded(low), rounded(high), ir.VectorType(WORDS.element, 32)(list(range(32))))


EMULATED = {"vpdpbusd": dot_of_bytes, "dpbf16ps": dot_of_halves, "cvtne2ps2bf16": to_halves}
used = set()


def call_or_emulate(builder, name, result, *args):
    instruction = name.split(".")[-2]
    if instruction not in EMULATED:
        return call_llvm(builder, name, result, *args)
    used.add(instruction)
    return EMULATED[instruction](builder, *args)


_simd._call_llvm = call_or_emulate


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"emulated: {' '.join(sorted(used))}")
