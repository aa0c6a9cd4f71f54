"""A test's timed call, as probes need it. It has no reference, so base's results are the truth."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from kernelwatch.model.cases import Case
from kernelwatch.model.probes import Probe
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.any_array import is_computed, on_host
from kernelwatch.worker.arrays.dtypes import is_exact, poison_byte, same_bits
from kernelwatch.worker.arrays.nested import leaves_of
from kernelwatch.worker.probes import HostArrays
from kernelwatch.worker.probes.layouts import EXPANDED, LAYOUTS, REVERSED, layouts_for
from kernelwatch.worker.results.repeatability import generators_digest
from kernelwatch.worker.seeding import FOR_A_CALL, FOR_A_SETUP, seed_generators
from kernelwatch.worker.sources.plain.call_recorder import SCRATCH_NAME, may_hold_the_result
from kernelwatch.worker.sources.timed_calls.call import TimedCall
from kernelwatch.worker.sources.timed_calls.slots import Slot, array_slots


class ProbedCall:
    """The call and its own inputs, which all of a case's subjects share."""

    def __init__(self, call: TimedCall, case: Case) -> None:
        self._call, self._locator = call, case.locator
        self._slots = array_slots(first := self._prepared(), self._locator)
        self.libraries = {name: slot.library for name, slot in self._slots.items()}
        self.inputs = {name: np.array(on_host(slot.array)) for name, slot in self._slots.items()}
        first.finish()
        self.written: set[str] | None = None  # the inputs that the call changes, once it has run

    def __call__(self, inputs: HostArrays, probe: Probe) -> dict[str, Host]:
        slots = array_slots(call := self._prepared(), self._locator)
        layouts = dict.fromkeys(probe.arrays, probe.change) if probe.change in LAYOUTS else {}
        arrays = {
            name: _array_like(slots[name], values, layouts.get(name)) for name, values in inputs.items()
        }
        try:
            _put(slots, arrays)
            seed_generators(FOR_A_CALL)
            before = generators_digest()
            result = call.function(*call.args, **call.kwargs)
            is_random = generators_digest() != before
            outputs = {
                path: np.array(on_host(leaf))
                for path, leaf in leaves_of(result, "result")
                if _is_numeric(leaf)
            }
            after = {name: np.array(on_host(array), order="C") for name, array in arrays.items()}
        finally:
            call.finish()
            _put(slots, {name: slot.array for name, slot in slots.items()})
        if is_random:  # a right rewrite may draw other numbers
            return {}
        if self.written is None:
            self.written = {name for name in after if not same_bits(after[name], inputs[name])}
        kept = (name for name in self.written if may_hold_the_result(name, result))
        return outputs | {name: after[name] for name in sorted(kept) if not SCRATCH_NAME.search(name)}

    def _prepared(self) -> TimedCall:
        seed_generators(FOR_A_SETUP)
        (call := replace(self._call)).prepare()
        return call


class CallSubject:
    has_reference = has_own_rule = False
    parameters: Collection[str] = ()

    def __init__(self, probed: ProbedCall, case: Case, probe: Probe) -> None:
        self._probed, self._probe, self._inputs = probed, probe, probed.inputs
        if case.dtype:  # the prober asks for float64, to see which side is the more accurate
            self._inputs = {
                name: self._as_given(name, each, case.dtype) for name, each in probed.inputs.items()
            }

    def inputs(self, generation: int) -> HostArrays:
        """The test has only one set."""
        return self._inputs

    def layouts(self) -> Mapping[str, list[str]]:
        libraries, written = self._probed.libraries, self._probed.written or ()
        return {
            name: [
                each
                for each in layouts_for(values.shape, name in written)
                if (each, libraries[name]) != (REVERSED, "torch")
            ]
            for name, values in self._inputs.items()
            if libraries[name] != "jax"  # it hands a kernel no strides
        }

    def call(self, inputs: HostArrays | None, keeps_outputs: bool = False) -> dict[str, Host]:
        with np.errstate(all="ignore"):
            given = {
                name: np.asarray(each, self._inputs[name].dtype)
                for name, each in (inputs or self._inputs).items()
            }
        return self._probed(given, self._probe)

    def reference(self, *_: object) -> NoReturn:
        raise NotImplementedError

    nearest = require_right = reference

    def tolerance(self, output: str, dtype: np.dtype[Any]) -> None:
        """A test states none."""

    def judged_dtype(self, output: str, values: Host) -> np.dtype[Any]:
        """A wide result of narrow inputs, such as a Python float, has only their precision."""
        floats = [each.dtype for each in (values, *self._inputs.values()) if each.dtype.kind in "fV"]
        if is_exact(values.dtype) or not floats:
            return values.dtype
        narrowest = min(floats, key=lambda dtype: dtype.itemsize)
        return narrowest if narrowest.itemsize < values.real.dtype.itemsize else values.dtype

    def close(self) -> None:
        """The test's fixtures last for all probes."""

    @staticmethod
    def _as_given(name: str, values: Host, dtype: str) -> Host:
        return values if values.dtype.kind not in "fV" else values.astype(dtype)


def _put(slots: Mapping[str, Slot], arrays: Mapping[str, Any]) -> None:
    for name, array in arrays.items():
        for setter in slots[name].setters:
            setter(array)


def _is_numeric(leaf: Any) -> bool:
    """Python's own integers are left out, since they are mostly a status or a count of bytes."""
    return is_computed(leaf) and (isinstance(leaf, float | complex) or hasattr(leaf, "dtype"))


def _array_like(slot: Slot, values: Host, layout: str | None) -> Any:
    """A new array of the slot's library and device. Without a `layout`, its axes lie as the slot's do."""
    xp, like = sys.modules[slot.library], slot.array
    if slot.library == "jax":
        return xp.device_put(values, like.sharding)

    def uploaded(host: Host) -> Any:
        if slot.library != "torch":
            return xp.array(host)
        from kernelwatch.worker.arrays.torch_arrays import from_numpy

        return from_numpy(host).to(like.device, copy=True)

    array = source = uploaded(values)
    if layout == EXPANDED:
        array = xp.broadcast_to(source[:1], values.shape)
        if slot.library == "numpy":
            array.flags.writeable = True  # some wrappers refuse a read-only array, whatever its strides
    elif layout:
        buffer = np.empty(LAYOUTS[layout].buffer_shape(values.shape), values.dtype)
        buffer.view(np.uint8).fill(poison_byte(values.dtype))
        array = LAYOUTS[layout].view(xp, uploaded(buffer), values.shape)
        array[...] = source
    elif values.ndim > 1:
        array = xp.empty_like(like, dtype=source.dtype)
        array[...] = source
    return array.detach().requires_grad_(like.requires_grad) if slot.library == "torch" else array
