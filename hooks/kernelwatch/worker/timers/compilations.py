"""Noticing that a just-in-time compiler compiled, gave up or only interpreted. None is imported for it."""

import logging
import re
import sys
from functools import cache
from typing import Any

RECOMPILED = "recompiled among the samples, which is in its time"

_JAX_COMPILES = "/jax/core/compile/backend_compile_duration"
_LIMIT = re.compile(r"(recompile|cache_size)[_ ]limit")
_AT_THE_LIMIT = "torch.compile reached its limit of recompilations, so some calls may run eager code"
_SUPPRESSED = "torch.compile failed and suppressed the error, so some calls run eager code"
_logged: set[str] = set()


def compilations() -> int:
    """A running total of JIT compilations. A compiler counts from the first call that finds it imported."""
    total = 0
    if dynamo := sys.modules.get("torch._dynamo.utils"):
        total += dynamo.counters["stats"]["unique_graphs"]
    if jax := sys.modules.get("jax"):
        total += len(_jax_events(jax))
    if knobs := sys.modules.get("triton.knobs"):
        total += len(_triton_events(knobs))
    return total


@cache
def _jax_events(jax: Any) -> list[None]:
    events: list[None] = []

    def listen(event: str, *_: object, **__: object) -> None:
        if event == _JAX_COMPILES:
            events.append(None)

    jax.monitoring.register_event_duration_secs_listener(listen)
    return events


@cache
def _triton_events(knobs: Any) -> list[None]:
    events: list[None] = []
    earlier = knobs.runtime.jit_post_compile_hook

    def listen(**details: object) -> object:
        events.append(None)
        return earlier and earlier(**details)

    knobs.runtime.jit_post_compile_hook = listen
    return events


def has_interpreted() -> bool:
    """Whether Triton's interpreter, whose time says nothing of a kernel's, ran since the last call."""
    builder = getattr(sys.modules.get("triton.runtime.interpreter"), "interpreter_builder", None)
    return builder is not None and vars(builder).pop("grid_dim", None) is not None


def eager_fallbacks() -> list[str]:
    """A note for each way in which torch.compile has given up in this process, and run eager code."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    is_at_the_limit = dynamo and any(map(_LIMIT.search, dynamo.counters.get("unimplemented", ())))
    return [_AT_THE_LIMIT, *sorted(_logged)] if is_at_the_limit else sorted(_logged)


def _note_suppressed(record: logging.LogRecord) -> bool:
    """A log filter that notes Dynamo's suppressed errors, of which it keeps no count."""
    if "WON'T CONVERT" in str(record.msg):
        _logged.add(_SUPPRESSED)
    return True


logging.getLogger("torch._dynamo.convert_frame").addFilter(_note_suppressed)
