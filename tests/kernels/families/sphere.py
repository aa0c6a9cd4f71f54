"""A problem here is both passes of an operator. Its reference is that of the timing classes."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from benchmarks.sphere import references
from benchmarks.sphere.sizes import Size
from tests.kernels.families import USUAL_VARIANTS, Problem, Workload
from tests.kernels.sphere.running import PARAMETERS, TRANSFORM_VARIANTS, in_precision, prepare_both


def as_complex(array):
    if array.dtype.kind == "i":  # spoiled on purpose, so only its shape is mended
        return array[..., ::2]
    return array.view(np.result_type(array.dtype, np.complex64))


def both_passes(workload, complex_names=()):
    """Stands in for the module. Complex arrays come as pairs of reals, which the shared checks can poison."""

    def prepare(variant, device, **arguments):
        for name in complex_names:
            arguments[name] = as_complex(arguments[name])
        launches = prepare_both(workload, variant, device, **arguments)
        return lambda: [launch() for launch in launches]

    return SimpleNamespace(__name__=f"kernelzoo.sphere.{workload}", prepare=prepare)


def solved(reference, inputs, dtype, settings, tolerance):
    inputs = {name: in_precision(values, dtype) for name, values in inputs.items()}
    wide = {name: in_precision(values, "float64") for name, values in inputs.items()}
    expected = reference(**wide) | reference(**wide | {"grad_y": None})
    # A gradient can vanish, and still have the rounding errors of its terms, which are about 1.
    largest = {name: max(1, np.abs(values).max()) for name, values in expected.items()}
    return Problem(as_reals(inputs), as_reals(expected), settings, tolerance, largest)


def as_reals(arrays):
    return {name: np.ascontiguousarray(values).view(values.real.dtype) for name, values in arrays.items()}


def transform_problem(random, text, dtype, inverse):
    size = Size.parse(text)
    field = random.normal(size=(size.batch, *size.source))
    coefficients = random.normal(size=(size.batch, *[references.degrees_of(size.source)] * 2, 2)) @ [1, 1j]
    tolerance = 16 if dtype == "float32" else 512
    if inverse:
        return solved(
            partial(references.isht, grid=size.source),
            {"x": coefficients, "grad_y": field},
            dtype,
            {},
            tolerance,
        )
    return solved(references.sht, {"x": field, "grad_y": coefficients}, dtype, {}, tolerance)


def disco_problem(random, text, dtype):
    size = Size.parse(text)
    shapes = {
        "x": (size.batch, size.channels, *size.source),
        "weight": (size.outputs, size.channels // size.groups, 9),
        "bias": (size.outputs,),
        "grad_y": (size.batch, size.outputs, *size.target),
    }
    inputs = {name: random.normal(size=shape) for name, shape in shapes.items()}
    settings = {"theta_cutoff": size.cutoff, "groups": size.groups, "fused": size.fused}
    return solved(
        partial(references.disco, target=size.target, cutoff=size.cutoff), inputs, dtype, settings, 128
    )


def attention_problem(random, text, dtype):
    size = Size.parse(text)
    shapes = {"query": (size.channels, *size.target), "grad_y": (size.outputs, *size.target)}
    if size.source != size.target:
        shapes["key"] = (size.channels, *size.source)
    inputs = {name: random.normal(size=(size.batch, *shape)) for name, shape in shapes.items()}
    for name in PARAMETERS:
        rows = size.channels if name[0] in "qk" else size.outputs
        columns = size.outputs if name == "proj_weights" else size.channels
        inputs[name] = random.normal(0, columns**-0.5, rows if name.endswith("bias") else (rows, columns))
    settings = {"num_heads": size.heads} | ({"theta_cutoff": size.cutoff} if size.cutoff else {})
    return solved(partial(references.attention, size.heads, size.cutoff), inputs, dtype, settings, 128)


def one_build(size):
    return lambda is_gpu, dtype: [(size, {})]


def transform(name, complex_names):
    sizes = ("2x1", "3x4", "9x7", "7x12_b3", "42x80_b2")
    problem = partial(transform_problem, inverse=name == "isht")
    return Workload(
        both_passes(name, complex_names), problem, tuple(TRANSFORM_VARIANTS), sizes, lambda *_: ()
    )


WORKLOADS = {
    "sht": transform("sht", ("y", "grad_y")),
    "isht": transform("isht", ("x", "grad_x")),
    "disco": Workload(
        both_passes("disco"),
        disco_problem,
        USUAL_VARIANTS,
        (
            "5x6_o2_tc1.1",
            # Some input rows are in no neighbourhood. The backward pass takes one order, then the other.
            "11x36_to4x12_c9_o1_tc0.45_fused",
            "11x36_to4x12_c3_o1_tc0.45",
            "6x10_b2_c6_o4_g2_tc0.9",
            "9x34_to8x17_c2_o14_g2_tc0.6_fused",
            "13x70_c21_tc0.4_fused",  # several chunks
            "5x150_c3_o70_tc0.8",  # several parts of a ring, and several panels of outputs
            "13x50_c21_o23_tc0.4",
        ),
        one_build("4x6_to4x3_o3_tc1.5"),
    ),
    "attention": Workload(
        both_passes("attention"),
        attention_problem,
        USUAL_VARIANTS,
        ("2x1", "3x5_c70_o3", "9x30_to7x10_c3", "4x6_b2_c4_o6_h2", "13x21_c9_h3"),
        one_build("3x4_c2"),
    ),
    "neighborhood_attention": Workload(
        both_passes("neighborhood_attention"),
        attention_problem,
        USUAL_VARIANTS,
        (
            "2x1_tc4",
            "11x36_to4x12_c3_tc0.2",  # some keys are in no neighbourhood
            "6x17_to9x51_c5_o2_tc0.5",
            "4x6_b2_c4_o6_h2_tc1.2",
            "13x70_c9_h3_tc0.3",
        ),
        one_build("3x3_to3x6_c2_tc1.7"),
    ),
}
