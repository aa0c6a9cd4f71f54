"""Times, sizes and ratios as short text."""

import math

_SCALES = {
    "seconds": ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")),
}


def significant(value: float) -> str:
    """The value with at least three significant digits, and no exponent."""
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def quantity(value: float | None, unit: str | None) -> str:
    if value is None:
        return ""
    for scale, symbol in _SCALES.get(unit or "", ()):
        if scale <= value < 1e6 * scale:
            return f"{significant(value / scale)} {symbol}"
    return f"{value:.4g}"


def times(ratio: float | None) -> str:
    return f"{_ratio(ratio)}x" if ratio else ""


def interval(low: float | None, high: float | None) -> str:
    return f"{_ratio(low)} to {_ratio(high)}" if low is not None and high else ""


def _ratio(ratio: float) -> str:
    if 100 <= ratio < 1e6:
        return f"{ratio:.0f}"
    return f"{ratio:.3f}" if 0.01 <= ratio < 10 else f"{ratio:.3g}"
