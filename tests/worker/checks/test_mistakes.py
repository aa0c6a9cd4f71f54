import numpy as np
import pytest

from kernelwatch.worker.checks.mistakes import describe


def said(shape, where, change=lambda values: values + np.arange(values.size).reshape(values.shape) % 3 + 1):
    expected = np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)
    actual = expected.copy()
    actual[where] = change(actual[where])
    return describe("y", actual, expected, actual != expected)


@pytest.mark.parametrize(
    ("shape", "where", "words"),
    [
        ((30, 40), np.s_[-1], "40 of the 1200 elements of `y` are wrong, in the last row"),
        ((30, 40), np.s_[:, 0], "in the first column"),
        ((1003,), np.s_[992:], "in the last 11 elements (the tail after the last multiple of 16 or 32)"),
        ((4, 8, 10, 10), np.s_[:, 3], "in one slice of axis 1, number 3"),
        ((1000,), np.s_[1::4], "in one element of every 4, from number 1 on"),
        ((30, 40), np.s_[:], "everywhere"),
        ((1000,), [3, 410, 555, 998], "scattered"),
    ],
)
def test_the_place_is_named(shape, where, words):
    assert words in said(shape, where)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda values: values * 1.5, "everywhere, by a factor of 1.5;"),
        (lambda values: values - 0.25, "everywhere, by -0.25;"),
        (np.zeros_like, "and zero"),
        (lambda values: values * np.nan, "unwritten or not finite"),
    ],
)
def test_what_the_values_share_is_named(change, words):
    assert words in said((20, 20), np.s_[:], change)


def test_the_worst_has_its_index_value_and_reference():
    actual, expected = np.array([[1.0, 2.5], [9.0, 4.0]]), np.array([[1.0, 2.0], [3.0, 4.0]])
    assert describe("y", actual, expected, actual != expected).endswith(
        "at [1, 0], is 9.0 and should be 3.0."
    )
