"""Differentiating a reference that is written in NumPy, on a library's own copy of NumPy's interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np


@contextmanager
def in_place_of_numpy(reference: Callable[..., Any], replacement: ModuleType) -> Iterator[None]:
    """For the reference, and for the helpers in its module."""
    names = getattr(reference, "__globals__", {})
    aliases = [name for name, value in names.items() if value is np]
    names.update(dict.fromkeys(aliases, replacement))
    try:
        yield
    finally:
        names.update(dict.fromkeys(aliases, np))
