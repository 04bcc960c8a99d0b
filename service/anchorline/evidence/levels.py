"""Numbers the levels of a factor."""

import numpy as np

from anchorline.irt.arrays import Indices


def levels(labels: Indices) -> tuple[Indices, Indices]:
    """`np.unique` with its inverse, for small whole numbers, which need no sorting."""
    present = np.bincount(labels) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[labels]
