"""A finding is one sentence on how a case's two sides differ. Each module here reads some from profiles.

To add one, yield it from the module that reads its profile, or from a new one that `explain/explanation.py`
calls. A new kind must have a place in `_ORDER` of `explain/ranking.py`, and a row in docs/failed-gate.md.
A new kind of profile needs a module in `worker/profilers`.

A module may assume that the verdict is final. It must not assume that both sides have a profile, and must
yield nothing where the sides differ only by noise. An error that it raises ends the explanation early.
"""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str
    text: str  # one sentence with a full stop; users' names go through `quoted`
    is_worse: bool | None = None  # whether head is the worse side; None where the finding does not say
    name: str = ""  # of an edit: what was edited, quoted, with any that the samples cannot tell from it
    share: float | None = None  # of an edit: its share of the change
    is_direct: bool = False  # of an edit: whether that share lies on its own lines
