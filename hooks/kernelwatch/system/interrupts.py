"""Ctrl-C, a job's time limit and a closed terminal all end a command in the same, orderly way."""

import math
import os
import select
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Further signals are ignored for this long, so that they do not interrupt the cleaning up. `timeout` and
# shells send two, and GitHub sends its second after 7.5 s.
_CLEANUP_SECONDS = 10.0


@dataclass
class _State:
    holds: int = 0
    is_pending: bool = False
    raised_at: float = -math.inf


_state = _State()


@contextmanager
def interruptible() -> Iterator[None]:
    """Each signal raises KeyboardInterrupt, unless it is ignored, as under `nohup`."""
    handled = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    earlier = {number: signal.signal(number, _interrupt) for number in handled}
    try:
        yield
    finally:
        _state.raised_at = -math.inf
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Defers signals until the block has ended."""
    _state.holds += 1
    try:
        yield
    finally:
        _state.holds -= 1
        was_signalled, _state.is_pending = _state.is_pending, False
    if was_signalled:
        _interrupt()


def _interrupt(*_: object) -> None:
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, 0)
    for descriptor, events in outputs.poll(0):
        if events & (select.POLLHUP | select.POLLERR):  # its reader has gone, so each print would fail
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    if _state.holds:
        _state.is_pending = True
    elif time.monotonic() - _state.raised_at > _CLEANUP_SECONDS:
        _state.raised_at = time.monotonic()
        raise KeyboardInterrupt


def _reset_in_child() -> None:
    """Restores the default handlers in a fork, since asv ends its process pools with SIGTERM."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)


os.register_at_fork(after_in_child=_reset_in_child)
