"""asv has no hooks for what the plugin does, so its functions are wrapped."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have `wrapper` called in place of `owner.name`, with the original as its first argument."""
    original = getattr(owner, name)

    @wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, staticmethod(replacement) if inspect.ismethod(original) else replacement)


@contextmanager
def wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    original = vars(owner)[name]
    wrap(owner, name, wrapper)
    try:
        yield
    finally:
        setattr(owner, name, original)
