"""The examples that `help()` shows work."""

import doctest
import inspect
import pydoc
import re
from textwrap import dedent

import numpy as np
import pytest

import kernelwatch
from kernelwatch import Benchmark, Cost, sampled
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from support.trials import measure_here


def example_in(documented):
    """Runs the first indented block, and returns the one thing that it defines."""
    block = re.search(r"\n\n((?:    .*\n|\n)+)", inspect.getdoc(documented))[1]
    defined = {}
    exec(dedent(block), {"Benchmark": Benchmark, "Cost": Cost, "sampled": sampled, "np": np}, defined)
    (member,) = defined.values()
    return member


@pytest.mark.parametrize("function", [kernelwatch.measure, kernelwatch.compare])
def test_a_functions_example_prints_what_it_shows(function):
    (example,) = doctest.DocTestFinder().find(function, globs={function.__name__: function})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_timing_class_passes_its_check_with_the_cost():
    owner = example_in(Benchmark)
    owner.cost = example_in(Cost)
    case = Case("m.Scale.time_scale", 0, "scale", "cpu/numpy", "float32", "100", source=TIMING_CLASSES)
    measurement = measure_here(owner, case)
    assert (measurement.status, measurement.cost) == ("ok", Cost(flops=100, bytes=800))


def test_the_sampled_reference_is_a_matrix_product():
    a, b = np.arange(12.0).reshape(3, 4), np.arange(20.0).reshape(4, 5)
    reference = example_in(sampled)(None, a, b)["c"]
    assert np.array_equal(reference.values, (a @ b)[reference.index])


def test_help_shows_every_public_name_and_every_member_of_benchmark():
    text = pydoc.plain(pydoc.render_doc(kernelwatch))
    assert all(f" {name}(" in text for name in kernelwatch.__all__)
    members = [name for name in (*vars(Benchmark), *Benchmark.__annotations__) if name[0] != "_"]
    methods = [name for name in members if callable(getattr(Benchmark, name, None))]
    assert all(getattr(Benchmark, name).__doc__ for name in methods)
    assert all(re.search(rf"\b{name}\b", Benchmark.__doc__) for name in members if name not in methods)
