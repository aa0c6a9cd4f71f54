"""Doing something between the lines of a call."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def before_each_line(action: Callable[[], bool]) -> Iterator[None]:
    """Of the functions that the block calls, for as long as `action` returns true."""

    def trace(*_: object) -> Any:
        if not action():
            sys.settrace(None)
        return tracer

    # Inside a function of `torch.compile`'s, Dynamo would compile the tracer too.
    tracer = sys.modules["torch"].compiler.disable(trace) if "torch._dynamo" in sys.modules else trace
    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(previous)
