"""Which of the edits that a case ran is its likeliest cause."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kernelwatch.explain.edits import Edit
from kernelwatch.explain.suspects import Suspect, Use
from kernelwatch.verdicts.comparison import TIMED, Comparison

_MOST_OF_THE_CHANGE = 0.6


class Ordering(NamedTuple):
    suspects: list[Suspect]  # those to report, the likeliest first
    cause: Edit | None  # the first, unless nothing sets it apart from the second


def in_order(
    suspects: Sequence[Suspect], verdict: Comparison, located: Sequence[str], cleared: Collection[Edit]
) -> Ordering:
    """`located` holds the functions in which a compiled program changed, which no sample can see into.

    `cleared` holds the edits that made no difference in other cases.
    """
    is_timed = verdict.verdict in TIMED
    # A traceback ends with the function that raised. A wrong result's reason names the call that gave it.
    clues = " ".join(located) if is_timed else f"{verdict.reason} {verdict.output}"
    places = {word: at for at, word in enumerate(re.findall(r"\w+", clues), 1)}
    sign = 0 if not is_timed else -1 if (verdict.ratio or 1) < 1 else 1

    def rank(suspect: Suspect) -> tuple[float, ...]:
        edit = suspect.edit
        word = edit.part.word or edit.path.rpartition("/")[2].partition(".")[0]
        place = places.get(word, 0) if suspect.use < Use.UNSEEN or not edit.part.name else 0
        is_a_namesake = bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", verdict.name))
        share = suspect.shift.share if suspect.shift else 0.0
        is_a_helper = not all(edit.parts) or suspect.is_only_on_base  # mostly a part of its caller's edit
        return (
            -place,
            -share,
            suspect.use,
            edit in cleared,
            is_a_helper,
            -sign * suspect.weight,
            -is_a_namesake,
        )

    ordered = sorted(suspects, key=lambda each: (rank(each), -each.edit.size))
    used = [each for each in ordered if each.use < Use.UNSEEN]
    if explains_most(used):  # all of a library is loaded, but the samples have shown what of it runs
        rivals = {rival for each in used for rival in each.rivals}
        used = [each for each in used if each.shift or each in rivals or not each.edit.is_compiled]
    is_apart = len(used) == 1 or (len(used) > 1 and rank(used[0]) != rank(used[1]))
    return Ordering(used or ordered, used[0].edit if is_apart else None)


def explains_most(suspects: Sequence[Suspect]) -> bool:
    return sum(each.shift.share for each in suspects if each.shift) > _MOST_OF_THE_CHANGE
