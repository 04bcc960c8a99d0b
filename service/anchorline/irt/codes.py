"""The check on a response matrix that a caller passes to the numerics."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from anchorline.irt.arrays import Codes
from anchorline.irt.item import ItemModel


def checked_codes(codes: ArrayLike, models: Sequence[ItemModel]) -> Codes:
    """As `int8`. Raises ValueError where that would change a score, or the items lack it."""
    given, tops = np.asarray(codes), np.array([item.max_score for item in models])
    if given.shape[1:] != tops.shape:
        raise ValueError(f"codes must be persons × {len(tops)} items, not {given.shape}")
    if given.dtype.kind == "f" and (given != given.round()).any():
        raise ValueError("codes must be whole numbers, with a negative one for an item not given")
    if given.size and given.max() > tops.min() and (over := given.max(axis=0) > tops).any():
        raise ValueError(f"column {over.argmax()} of codes has a score above its item's max_score")
    if given.dtype == np.int8:
        return given
    return np.where(given < 0, np.int8(-1), given).astype(np.int8)
