"""Wrong kernels that pass on their class's own input, and right rewrites that must not fail."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from support.probes import against_base, against_its_reference, class_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def normal(rng, shape):
    return rng.normal(size=shape)


def positive(rng, shape):
    return rng.random(shape)


def integers(rng, shape):
    return rng.integers(0, 1000, shape, np.int32)


def wide(function):
    """Computes in float32 at the least, as a kernel for a narrow dtype does."""
    return lambda *arrays: function(*(each.astype(np.result_type(each, "f4")) for each in arrays)).astype(
        arrays[0].dtype
    )


def softmax(x):
    return (e := np.exp(x - x.max(-1, keepdims=True))) / e.sum(-1, keepdims=True)


def logsumexp(x, guards=True):
    top = x.max(-1, keepdims=True)
    top = np.where(np.isinf(top), 0, top) if guards else top
    return np.log(np.exp(x - top).sum(-1)) + top[..., 0]


def without_a_tail(x):
    y, rows = np.zeros_like(x), len(x) // 16 * 16
    y[:rows] = 2 * x[:rows]
    return y


def as_if_contiguous(x):
    return 2 * as_strided(x, x.shape, (x.shape[1] * x.itemsize, x.itemsize)) if x.strides[1] > 0 else 2 * x


def refusing(x):
    if x.shape[1] % 2:
        raise ValueError("an even width is needed")
    return 2 * x


def kahan(x):
    total, lost = np.zeros((2, len(x)), x.dtype)
    for column in x.T:
        term = column - lost
        total, lost = (new := total + term), (new - total) - term
    return total


def causal_by_rows(x):
    return np.cumsum(x, 0)


def twice(x):
    return 2 * x


WRONG = {
    "drops NaN": (lambda x: np.maximum(x, 0), lambda x: np.fmax(x, 0), "values", "x has NaN"),
    "overflows": (softmax, lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True), "values", "thousands"),
    "one pass": (lambda x: x.var(1), lambda x: (x * x).mean(1) - x.mean(1) ** 2, "values", "large mean"),
    "masked row": (logsumexp, lambda x: logsumexp(x, guards=False), "values", "row that is all -inf"),
    "starts at zero": (lambda x: x.max(1), lambda x: x.max(1, initial=0), "values", "x is negative"),
    "sign of zero": (
        np.sign,
        lambda x: np.where(x >= 0, np.sign(np.abs(x) + 1), np.sign(x)),
        "values",
        "is zero",
    ),
    "squares overflow": (
        lambda x: np.hypot(x, 1),
        lambda x: np.sqrt(x * x + 1),
        "values",
        "squares overflow",
    ),
    "last of a tie": (
        lambda x: x.argmax(1),
        lambda x: x.shape[1] - 1 - x[:, ::-1].argmax(1),
        "values",
        "x is zero",
    ),
    "tail": (twice, without_a_tail, "sizes", r"^wrong at 17x128 and right at 16x128: .* in the last row"),
    "refusal": (twice, refusing, "sizes", "at 64x3 and right at 64x2: it raises ValueError: an even width"),
    "strides": (twice, as_if_contiguous, "strides", "x is every second element"),
}


@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize("name", WRONG)
def test_a_probe_finds_and_names_a_wrong_kernel(tmp_path, name, has_reference):
    right, wrong, kind, words = WRONG[name]
    reference = right if has_reference else None
    verdict, _, head = against_base(
        tmp_path, class_of(right, reference), class_of(wrong, reference), kinds=[kind]
    )
    assert (verdict, head.check.probe.kind) == ("wrong", kind)
    assert re.search(words, head.check.probe.text)


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_midpoint_that_overflows_is_found(tmp_path, has_reference):
    def safe(a, b):
        return a + (b - a) // 2

    reference = (lambda a, b: (a + b) // 2) if has_reference else None
    base, head = (class_of(each, reference, [integers] * 2) for each in (safe, lambda a, b: (a + b) // 2))
    verdict, reason, _ = against_base(tmp_path, base, head)
    assert verdict == "wrong" and "has large integers" in reason


RIGHT = {
    "sequential sum": (lambda x: x.sum(1), lambda x: x.cumsum(1)[:, -1], [positive], "4x8192"),
    "sum that cancels": (np.sum, lambda x: x[::-1].cumsum()[-1], [normal], "20000"),
    "compensated sum": (lambda x: x.sum(1), kahan, [normal], "32x16"),
    "split product": (
        lambda x, w: x @ w.T,
        lambda x, w: x[:, ::2] @ w[:, ::2].T + x[:, 1::2] @ w[:, 1::2].T,
        [normal] * 2,
        "32x64",
    ),
    "reciprocal": (
        softmax,
        lambda x: (e := np.exp(x - x.max(1)[:, None])) * (1 / e.sum(1))[:, None],
        [normal],
        "8x64",
    ),
    "skips the zeros": (lambda x: np.tri(len(x), dtype=x.dtype) @ x, causal_by_rows, [normal], "32x16"),
}


@pytest.mark.parametrize(
    ("dtype", "has_reference"),
    [("bfloat16", False), ("float16", True), ("float32", True), ("float32", False), ("float64", False)],
)
@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rewrite_passes(tmp_path, name, dtype, has_reference):
    before, after, draws, size = RIGHT[name]
    base, head = (class_of(wide(each), before if has_reference else None, draws) for each in (before, after))
    verdict, reason, measurement = against_base(tmp_path, base, head, dtype, size)
    assert verdict is None, reason
    assert measurement.check.probes_passed >= 10


@pytest.mark.parametrize("name", ["overflows", "one pass", "squares overflow", "refusal", "strides"])
def test_a_mended_kernel_passes_without_a_reference(tmp_path, name):
    right, wrong, kind, _ = WRONG[name]
    assert against_base(tmp_path, class_of(wrong), class_of(right), kinds=[kind])[0] is None


def counted(x):
    np.add.at(counts := np.zeros(1000, int), x.ravel(), 1)
    return counts


def definite(rng, shape):
    return (a := rng.normal(size=shape)) @ a.T + len(a) * np.eye(len(a))


def top(x, kind):
    columns = np.arange(x.shape[1])[:: 1 if kind == "first" else -1]
    order = columns[np.argsort(-x[:, columns], 1, kind="stable")]
    return np.take_along_axis(x, order[:, :4], 1), order[:, :4]


def centred(x):
    return x - x.mean(1, keepdims=True)


WITHIN_THE_DOMAIN = {
    "labels": (counted, lambda x: np.bincount(x.ravel(), minlength=1000), [integers], "float32", "32x32"),
    "labels beside a width": (
        lambda x, w: (x * (w[:, :1] == np.arange(x.shape[1]))).sum(1),
        lambda x, w: np.take_along_axis(x, w[:, :1], 1)[:, 0],
        [normal, lambda rng, shape: rng.integers(0, 10, shape)],
        "float32",
        "32x32",
    ),
    "definite": (
        lambda x: np.linalg.slogdet(x)[1],
        lambda x: 2 * np.log(np.diag(np.linalg.cholesky(x))).sum(),
        [definite],
        "float32",
        "16x16",
    ),
    "logarithm": (
        lambda x, w: np.log(x / w),
        lambda x, w: np.log(x) - np.log(w),
        [lambda rng, shape: rng.uniform(1, 2, shape)] * 2,
        "float32",
        "32x32",
    ),
    "bytes": (
        lambda x: (x / np.float32(255)).mean(1),
        lambda x: x.mean(1, "f4") / 255,
        [lambda rng, shape: rng.integers(0, 256, shape, "u1")],
        "float32",
        "32x32",
    ),
    "wider sum": (lambda x: x.sum(0), wide(lambda x: x.sum(0)), [positive], "bfloat16", "512x16"),
    "other ties": (lambda x: top(x, "first"), lambda x: top(x, "last"), [normal], "float32", "16x32"),
    "base overflows to zero": (
        lambda x: centred(x) / np.sqrt(x.var(1, keepdims=True) + 1e-5),
        lambda x: centred(x) / np.sqrt(x.var(1, keepdims=True) + 1e-5) + 0 * x.var(1, keepdims=True),
        [normal],
        "float32",
        "16x32",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHIN_THE_DOMAIN)
def test_a_rewrite_that_is_right_on_inputs_like_the_classs_passes(tmp_path, name):
    before, after, draws, dtype, size = WITHIN_THE_DOMAIN[name]
    verdict, reason, _ = against_base(
        tmp_path, class_of(before, None, draws), class_of(after, None, draws), dtype, size
    )
    assert verdict is None, reason


def test_a_maximum_that_drops_its_tail_is_found(tmp_path):
    head = class_of(lambda x: x[: len(x) // 16 * 16 or None].max())
    assert "ends on its largest" in against_base(tmp_path, class_of(np.max), head, size="16384")[1]


def test_a_probe_that_base_fails_too_does_not_count(tmp_path):
    base, head = (class_of(each, twice) for each in (without_a_tail, lambda x: without_a_tail(x[::-1])[::-1]))
    assert against_base(tmp_path, base, head)[0] is None


@pytest.mark.parametrize(
    ("kinds", "verdict"), [([], None), (["moderate-values"], None), (["values"], "wrong")]
)
def test_a_class_chooses_its_probes(tmp_path, kinds, verdict):
    right, wrong, *_ = WRONG["drops NaN"]
    assert against_base(tmp_path, class_of(right), class_of(wrong), kinds=kinds)[0] == verdict


def test_inputs_keep_what_a_kernel_may_assume(tmp_path):
    def upper(rng, shape):
        return np.triu(rng.normal(size=shape))

    def probabilities(rng, shape):
        return softmax(rng.normal(size=shape))

    base = class_of(lambda x, w: x / w.sum(1, keepdims=True), None, [upper, probabilities])
    head = class_of(lambda x, w: np.triu(x), None, [upper, probabilities])
    assert against_base(tmp_path, base, head, size="32x32")[0] is None


def test_the_working_tree_may_refuse_a_probe_but_not_be_wrong_on_one(tmp_path):
    assert against_its_reference(tmp_path, class_of(refusing, twice)) == []
    failures = against_its_reference(tmp_path, class_of(lambda x: np.nan_to_num(without_a_tail(x)), twice))
    assert [each.kind for each in failures if each.kind != "values"] == ["sizes"]
    assert "x has NaN" in failures[0].text
