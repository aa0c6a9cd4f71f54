"""Counting what the just-in-time compilers of this process compile. None is imported for it."""

import sys
from functools import cache
from typing import Any

RECOMPILED = "recompiled among the samples, which is in its time"

_JAX_COMPILES = "/jax/core/compile/backend_compile_duration"


def compilations() -> int:
    """A running total, which counts a compiler's work from the first call that finds it imported."""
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
