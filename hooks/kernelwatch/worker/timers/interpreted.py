"""Noticing Triton's interpreter, whose time says nothing of a kernel's."""

import sys


def has_interpreted() -> bool:
    """Whether a kernel ran in it since the last time of asking."""
    builder = getattr(sys.modules.get("triton.runtime.interpreter"), "interpreter_builder", None)
    return builder is not None and vars(builder).pop("grid_dim", None) is not None
