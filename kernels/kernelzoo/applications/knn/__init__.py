"""Classification by the k nearest neighbours, which is bound by arithmetic.

Each query takes the commonest label among its k nearest training points. A tie in distance goes to the
earlier point, and a tie in votes to the lower label.
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import checks, styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*styles.BASIC, *styles.FROM_C, "cuda/numba")


def prepare(
    variant: str, device: Device, training: Array, labels: Array, queries: Array, predictions: Array, k: int
) -> Launch:
    """Return a launch that fills the vector `predictions`. Labels are any integers."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("training", training, dimensions=2)
    checks.check_points("queries", queries, like=training)
    checks.check_integers(training.shape[0], training, labels=labels)
    checks.check_integers(queries.shape[0], training, predictions=predictions)
    _arguments.check_outputs(
        {"predictions": predictions}, {"training": training, "labels": labels, "queries": queries}
    )
    checks.check_count("k", k)
    if k > training.shape[0]:
        raise ValueError(f"k is {k}; expected at most the {training.shape[0]} points of training")
    return bind(training, labels, queries, predictions, int(k))
