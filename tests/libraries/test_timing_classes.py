from statistics import median

import jax
import pytest
import torch

from kernelwatch.worker.timers.compilations import RECOMPILED
from libraries import jax_classes as j
from libraries import torch_classes as t
from libraries.running import BRIEF, measured


def seconds(owner, method="time_forward"):
    return median(measured(owner, method, BRIEF).timing.samples)


@pytest.mark.parametrize("owner", [t.Floats, t.Integers, j.Floats, j.Integers])
def test_inputs_come_in_the_library_and_in_every_dtype(owner):
    for device in owner.params[0]:
        for dtype in owner.params[1]:
            found = measured(owner, device=device, dtype=dtype)
            assert (found.status, found.reason, found.cost) == ("ok", None, None), (device, dtype)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("dtype", t.FLOATS)
def test_a_wrong_result_shows_in_every_dtype(dtype):
    assert measured(t.FloatsOff, dtype=dtype).status == "wrong"


@pytest.mark.parametrize("owner", [t.Strided, t.OwnReference, t.Declared, t.Pair, t.Module, j.OwnReference])
def test_right_kernels_pass_while_they_are_timed(owner):
    found = measured(owner, plan=BRIEF)
    assert (found.status, found.reason, found.check.notes + found.run_notes) == ("ok", None, [])


@pytest.mark.parametrize(
    ("owner", "reason"),
    [
        (t.IgnoresStrides, "192 of 384 elements unwritten or not finite"),
        (t.ChangesItsInput, "the kernel changed its input x"),
        (t.Remembers, "on a second input"),
        (t.WrongShape, "y has the shape (384,), and should have (16, 24)"),
        (j.Off, "0.0 at [15, 23]"),
    ],
)
def test_wrong_kernels_are_named(owner, reason):
    found = measured(owner)
    assert found.status == "wrong" and reason in found.reason


def test_an_output_that_is_neither_declared_nor_returned_is_refused():
    with pytest.raises(ValueError, match="no declared output, and the method returns no array"):
        measured(t.ReturnsNothing)


@pytest.mark.parametrize(
    "owner",
    [t.Gradient, t.Module, t.NumpyReference, t.GradientByHand, t.OwnBackward, j.Gradient, j.NumpyReference],
)
def test_right_gradients_pass(owner):
    found = measured(owner, "time_backward", BRIEF)
    assert (found.status, found.reason) == ("ok", None)


@pytest.mark.parametrize(
    "owner",
    [
        *(t.WrongGradient, t.LostGradient, t.WrongGradientOfNumpyReference),
        *(j.WrongGradient, j.WrongGradientOfNumpyReference),
    ],
)
def test_a_wrong_gradient_fails_the_backward_pass_alone(owner):
    assert measured(owner).status == "ok"
    found = measured(owner, "time_backward")
    assert found.status == "wrong" and found.reason.startswith("grad_x is wrong")


def test_a_reference_without_gradients_is_refused_with_advice():
    with pytest.raises(ValueError, match=r"^the reference cannot be differentiated; write it in torch, or"):
        measured(t.OpaqueReference, "time_backward")


def test_the_backward_pass_is_timed_without_the_forward_one():
    assert 0.002 <= seconds(t.Gradient, "time_backward") < 0.02 <= seconds(t.Gradient)


def test_jax_is_waited_for():
    assert seconds(j.Dispatches) > seconds(j.Waits) / 10 > 1e-4


@pytest.mark.parametrize(("once", "always"), [(t.Compiled, t.Recompiles), (j.Compiled, j.Recompiles)])
def test_compiling_is_the_first_calls_and_is_noted_among_the_samples(once, always):
    found = measured(once, plan=BRIEF)
    assert found.metrics["first_call"].value > 10 * min(found.timing.samples) and not found.notes
    assert RECOMPILED in measured(always, plan=BRIEF).notes


def test_versions_and_flags_are_recorded():
    torch.backends.cuda.matmul.allow_tf32 = True
    libraries = measured(t.Strided).conditions.libraries
    torch.backends.cuda.matmul.allow_tf32 = False
    assert libraries["torch"] == torch.__version__ and libraries["torch.cuda.matmul.allow_tf32"] == "True"
    assert measured(j.OwnReference).conditions.libraries["jax_enable_x64"] == "False"
