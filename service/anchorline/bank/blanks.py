"""What a blank means: the one rule behind scoring, calibration and classical statistics."""

import numpy as np

from anchorline.bank.document import BlankRule
from anchorline.bank.layout import BookletLayout
from anchorline.errors import Fault, Invalid
from anchorline.irt.arrays import Codes

# A cell of a response matrix holds an answer (0 or more) or one of these.
NOT_ADMINISTERED = -1
NOT_REACHED = -2
BLANK = -3  # Not yet decided by the rule.
OMITTED = -4


def resolve_blanks(codes: Codes, booklet: BookletLayout, rule: BlankRule) -> None:
    """Replace, in place, each BLANK of `codes` (persons × the booklet's positions).

    Under `block` and `booklet` a blank is omitted if the person is known to have got further,
    by an answer or a declared omission, and is otherwise not reached (Yamamoto and Kirsch 2002).
    """
    blank = codes == BLANK
    if not np.count_nonzero(blank):
        return
    if rule in ("wrong", "ignore"):
        codes[blank] = OMITTED if rule == "wrong" else NOT_ADMINISTERED
        return
    if not booklet.ordered:
        detail = (
            f"Booklet {booklet.id!r} has no order of presentation, so the {rule!r} rule cannot "
            "tell omitted from not reached. Give the 'order', or mark each blank as omitted or "
            "not reached, or use the rule 'wrong' or 'ignore'."
        )
        raise Invalid.of([Fault("order_required", detail, booklet=booklet.id)])
    length = codes.shape[1]
    ends = booklet.block_ends if rule == "block" else np.array([length])
    starts = np.concatenate(([0], ends[:-1]))
    positions = np.arange(1, length + 1, dtype=np.int16)
    reached = ((codes >= 0) | (codes == OMITTED)) * positions
    last = np.maximum.reduceat(reached, starts, axis=1).repeat(ends - starts, axis=1)
    codes[blank] = np.where((positions < last)[blank], OMITTED, NOT_REACHED)


def item_scores(codes: Codes) -> Codes:
    """Resolved codes as the numerics take them: omitted is 0, and what is left out is negative."""
    return codes * (codes != OMITTED)
