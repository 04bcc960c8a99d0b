"""The check on a response matrix that a caller passes to the numerics."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from anchorline.irt.arrays import Codes
from anchorline.irt.item import MAX_SCORE, ItemModel


def checked_codes(codes: ArrayLike, models: Sequence[ItemModel]) -> Codes:
    """As `int8`. Raises ValueError where that would change a score, or the items lack it."""
    given, tops = np.asarray(codes), np.array([item.max_score for item in models])
    if tops.max(initial=0) > MAX_SCORE:
        raise ValueError(f"an item's max_score may be at most {MAX_SCORE}")
    if given.shape[1:] != tops.shape:
        raise ValueError(f"codes must be persons × {len(tops)} items, not {given.shape}")
    kind = given.dtype.kind
    whole = kind in "biu" or (kind == "f" and (given == given.round()).all())
    if not whole or np.ma.is_masked(codes):
        raise ValueError("codes must be whole numbers, with a negative one for an item not given")
    if given.size and given.max() > tops.min() and (over := given.max(axis=0) > tops).any():
        raise ValueError(f"column {over.argmax()} of codes has a score above its item's max_score")
    if given.dtype == np.int8:
        return given
    return np.where(given < 0, np.int8(-1), given).astype(np.int8)
