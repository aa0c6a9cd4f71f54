"""Ctrl-C, a job's time limit and a closed terminal all end a command in the same, orderly way."""

import math
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Further signals are ignored for this long, so that they do not interrupt the cleaning up. `timeout` and
# shells send two, and GitHub sends its second after 7.5 s.
_CLEANUP_SECONDS = 10.0
RETRY_SECONDS = 0.05  # by then, the code that dropped a signal's exception has usually returned


@dataclass
class _State:
    holds: int = 0
    is_pending: bool = False
    raised_at: float = -math.inf


_state = _State()
_forking_thread = threading.local()


@contextmanager
def interruptible() -> Iterator[None]:
    """Each signal raises KeyboardInterrupt, unless it is ignored, as under `nohup`."""
    handled = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    earlier = {number: signal.signal(number, _interrupt) for number in handled}
    retries: list[threading.Timer] = []

    def signal_again() -> None:
        _state.raised_at = -math.inf
        retries.append(
            threading.Timer(RETRY_SECONDS, signal.pthread_kill, (threading.get_ident(), handled[0]))
        )
        retries[-1].start()

    try:
        with when_dropped(KeyboardInterrupt, signal_again):
            yield
            for retry in retries:  # its signal must still find these handlers
                retry.join()
    finally:
        for retry in retries:
            retry.cancel()
        _state.raised_at = -math.inf
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def when_dropped(kind: type[BaseException], retry: Callable[[], object]) -> Iterator[None]:
    """Calls `retry` if Python drops such an exception, as it does in a finalizer or a fork's hook."""
    earlier = sys.unraisablehook

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is kind:
            _unblock()  # it may be the hook that was cut short
            retry()
        else:
            earlier(dropped)

    sys.unraisablehook = on_dropped
    try:
        yield
    finally:
        sys.unraisablehook = earlier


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


def _block() -> None:
    """A signal that reached a fork before its handlers are reset would be lost, so it is made to wait."""
    _forking_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())  # the next call may raise instead
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)


def _unblock() -> None:
    if hasattr(_forking_thread, "mask"):
        signal.pthread_sigmask(signal.SIG_SETMASK, _forking_thread.mask)
        del _forking_thread.mask


def _reset_in_child() -> None:
    """Restores the default handlers in a fork, which would otherwise go on after a signal."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_DFL)
    _unblock()


os.register_at_fork(before=_block, after_in_parent=_unblock, after_in_child=_reset_in_child)
