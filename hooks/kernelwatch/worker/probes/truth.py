"""The true outputs of a probe, and of inputs near it: the reference's, or else those of base's kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kernelwatch.model.errors import WrongResultError
from kernelwatch.model.probes import VALUES, Probe
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, largest_in, limits_of
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.rounding import measured_terms, perturbed
from kernelwatch.worker.checks.sampled import known_values
from kernelwatch.worker.probes import HostArrays, Subject
from kernelwatch.worker.probes import values as hard
from kernelwatch.worker.probes.limits import perturbation_for

_MOST_FOLLOWED = 4  # inputs


class Truth:
    def __init__(
        self,
        subject: Callable[[], Subject],
        call: Callable[[HostArrays], HostArrays],
        probe: Probe,
        inputs: HostArrays,
    ) -> None:
        """`subject` is the case in a plain layout, and `call` runs its kernel."""
        self.subject, self._call, self.probe, self.inputs = subject, call, probe, inputs
        self.has_reference = subject().has_reference
        self._perturbed: list[tuple[HostArrays, References]] = []

    @cached_property
    def outputs(self) -> References:
        return self._of(self.inputs)

    @cached_property
    def repeated(self) -> References:
        return self._of(self.inputs)

    def nearest_to(self, outputs: HostArrays) -> References:
        """The right result that is nearest to these outputs. The class may raise WrongResultError."""
        return self._nearest(self.outputs, self.inputs, outputs)

    def perturbed(self, draw: int, outputs: HostArrays) -> References:
        """Like `nearest_to`, for inputs that are a few roundings away."""
        while len(self._perturbed) <= draw:
            inputs = self._perturbed_inputs(len(self._perturbed))
            self._perturbed.append((inputs, self._of(inputs)))
        inputs, truths = self._perturbed[draw]
        try:
            return self._nearest(truths, inputs, outputs)
        except WrongResultError:  # by the class's own rule, for inputs that the kernel never saw
            return self.nearest_to(outputs)

    @cached_property
    def terms(self) -> int:
        """Of the longest sum in an element of an output, on the values that the class draws."""
        inputs = self.subject().inputs(0)

        def outputs_on(values: HostArrays) -> HostArrays:
            return {name: known_values(each) for name, each in self._of(values).items()}

        return measured_terms(inputs, outputs_on(inputs), outputs_on)

    @cached_property
    def gains(self) -> dict[str, float]:
        """How many times larger the values of each changed input became."""
        ordinary = self.subject().inputs(0)
        return {
            name: max(1.0, largest_in(self.inputs[name]) / (largest_in(ordinary[name]) or 1))
            for name in (self.probe.arrays if self.probe.kind == VALUES else ())
        }

    @cached_property
    def with_numbers_for_nan(self) -> list[References]:
        """The outputs with a large number in the place of each NaN, and with a negative one."""

        def replaced(name: str, factor: float) -> Host:
            values = in_double(self.inputs[name])
            return np.where(np.isnan(values), factor * (largest_in(values) or 1), values)

        return [
            self._of({**self.inputs, **{name: replaced(name, factor) for name in self.probe.arrays}})
            for factor in (4, -2)
        ]

    @cached_property
    def with_one_infinity(self) -> References:
        inputs, first = dict(self.subject().inputs(0)), self.probe.arrays[0]
        place, inputs[first] = np.isinf(self.inputs[first]).argmax(), inputs[first].copy()
        inputs[first].flat[place] = self.inputs[first].flat[place]
        return self._of(inputs)

    def follows_the_inputs(self) -> bool:
        """Whether it still depends on each changed input. It does not once they overflow or vanish."""
        for name in self.probe.arrays[:_MOST_FOLLOWED]:
            values = self.inputs[name]
            steps = np.random.default_rng(0).integers(0, 8, values.shape)
            moved = (
                values - steps.astype(values.dtype) if is_exact(values.dtype) else values * (1 - steps / 32)
            )
            other = self._of({**self.inputs, name: moved})
            pairs = ((known_values(other[each]), known_values(self.outputs[each])) for each in other)
            if all(np.array_equal(in_double(one), in_double(two), equal_nan=True) for one, two in pairs):
                return False
        return True

    def _perturbed_inputs(self, draw: int) -> HostArrays:
        moved = perturbed(self.inputs, perturbation_for, draw)
        largest = max((each.size for each in self.inputs.values()), default=0)
        if self.gains and all(self.inputs[name].size < largest for name in self.gains):
            # A huge bias rounds away what it is added to, which perturbing the bias itself does not show.
            def amplified(dtype: np.dtype[Any]) -> float:
                return min(max(self.gains.values()) * perturbation_for(dtype), 0.5 / epsilon_of(dtype))

            others = {name: values for name, values in self.inputs.items() if name not in self.gains}
            moved |= perturbed(others, amplified, draw)
        for name in self.probe.arrays if self.probe.change == hard.ZERO else ():
            if not is_exact(dtype := self.inputs[name].dtype):
                steps = np.random.default_rng(draw // 2).uniform(-1, 1, moved[name].shape) * (-1) ** draw
                moved[name] = 64 * float(limits_of(dtype).smallest_normal) * steps
        return moved

    def _of(self, inputs: HostArrays) -> References:
        with np.errstate(all="ignore"):
            return (
                self.subject().reference(self._widened(inputs))
                if self.has_reference
                else dict(self._call(inputs))
            )

    def _nearest(self, truths: References, inputs: HostArrays, outputs: HostArrays) -> References:
        with np.errstate(all="ignore"):
            return (
                self.subject().nearest(truths, self._widened(inputs), outputs)
                if self.has_reference
                else truths
            )

    def _widened(self, inputs: HostArrays) -> HostArrays:
        """Floats in double precision. Large integers get 64 bits, or the reference might overflow too."""
        wide = {name: each if is_exact(each.dtype) else in_double(each) for name, each in inputs.items()}
        if self.probe.change == hard.LARGE_INTEGERS:
            wide |= {name: each.astype(np.int64) for name, each in wide.items() if each.dtype.kind in "iu"}
        return wide
