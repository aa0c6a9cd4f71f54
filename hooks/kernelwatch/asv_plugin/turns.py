"""One of asv's environments holds one commit at a time, so commands take turns at it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from kernelwatch.asv_plugin.patching import wrapped
from kernelwatch.system.locks import locked


@contextmanager
def taking_turns(module: Any) -> Iterator[None]:
    """Locks what the module's `get_environments` lists, which asv calls before it reads any result."""
    is_listing = False

    def lock(stock: Any, *arguments: Any, **options: Any) -> list[Any]:
        nonlocal is_listing
        if is_listing:  # asv lists them all to find one by its name
            return list(stock(*arguments, **options))
        is_listing = True
        try:
            found = list(stock(*arguments, **options))
        finally:
            is_listing = False
        shared = (getattr(each, "shared", each) for each in found if each.can_install_project())
        names = {each._path: each.name for each in shared}
        for path in sorted(names):  # in one order, so that no two commands wait for each other
            held.enter_context(locked(Path(path), f"the environment {names[path]}"))
        return found

    with ExitStack() as held, wrapped(module, "get_environments", lock):
        yield
