"""Running the solver on host arrays, and the golden files as its arguments."""

import math

import numpy as np

from benchmarks.weather.studies.solutions import Grid
from kernelzoo.weather import gtbench

CASES = ("hdiff", "vdiff", "diff", "hadv", "vadv", "rkadv", "advdiff")


def solved(variant, device, dtype, fields, **arguments):
    arrays = {name: device.upload(np.ascontiguousarray(values, dtype)) for name, values in fields.items()}
    out = device.upload(np.full(fields["q"].shape, np.nan, dtype))
    gtbench.prepare(variant, device, out=out, **arrays, **arguments)()
    device.sync()
    return device.read(out)


def read_golden(path):
    """The input fields, the other arguments, and the expected result of each case that the file has."""
    with np.load(path) as file:
        data = {
            name: values.transpose(1, 2, 0) if values.ndim == 3 else values for name, values in file.items()
        }
    fields = {name: data[name] for name in "quvw"}
    ny, nz, nx = data["q"].shape
    arguments = {
        "spacing": tuple(data["delta"]) if "delta" in data else Grid.of_benchmark((nx, ny, nz)).spacing,
        "dt": float(data["dt"]),
        "diffusivity": float(data["coeff"]),
        "steps": max(1, math.ceil(data["tmax"] / data["dt"] - 0.5)) if "tmax" in data else 1,
    }
    expected = {"advdiff": data["q_final"]} if "q_final" in data else {c: data[c] for c in CASES if c in data}
    assert expected
    return fields, arguments, expected
