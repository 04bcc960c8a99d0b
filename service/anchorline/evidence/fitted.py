"""A calibrated scale, as the evidence needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

from anchorline.irt.arrays import Codes, Flags, Floats, Indices
from anchorline.irt.item import ItemModel


@dataclass(frozen=True, eq=False)
class FittedScale:
    columns: Indices
    """The bank's index of each calibrated item."""
    models: Sequence[ItemModel]
    anchors: Flags
    rows: Indices
    """The persons with responses on this scale."""
    codes: Codes
    """Rows × items: a score, or a negative number where the item is left out, or where the
    person's group has parameters other than those in `models`."""
    theta: Floats
    """Each row's EAP under the fitted population."""
    theta_se: Floats
