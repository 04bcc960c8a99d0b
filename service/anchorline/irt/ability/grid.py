"""Nodes on the θ axis, as close as the items need and no closer.

The axis is cut into panels, each with the 17 Gauss–Lobatto nodes; neighbours share an end node.
Within a panel the nodes integrate polynomials up to degree 31 and interpolate up to degree 16.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from anchorline.errors import Invalid
from anchorline.irt.arrays import Floats
from anchorline.irt.item_set import ItemSet

DEGREE = 16
MAX_TABLE_CELLS = 1 << 25

_LEGENDRE = legendre.Legendre.basis(DEGREE)
UNIT_NODES: Floats = np.concatenate(([-1.0], _LEGENDRE.deriv().roots().real, [1.0]))
UNIT_WEIGHTS: Floats = 2 / (DEGREE * (DEGREE + 1) * _LEGENDRE(UNIT_NODES) ** 2)
_LAST_COEFFICIENTS = np.linalg.inv(legendre.legvander(UNIT_NODES, DEGREE))[-2:].T

# Given a panel's nodes: about how many times too wide it is.
Strain = Callable[[Floats], float]


@dataclass(frozen=True, eq=False)
class Grid:
    edges: Floats
    nodes: Floats
    weights: Floats

    @classmethod
    def across(cls, low: float, high: float, strain: Strain, items: ItemSet) -> Grid:
        """Panels from `low` to `high`, each about as wide as `strain` allows."""
        edges, width = [low], (high - low) / 4
        while edges[-1] < high:
            end = min(edges[-1] + width, high)
            width = end - edges[-1]
            # Rounded, so that the grid does not depend on the last digits of a machine's sums.
            excess = round(strain(edges[-1] + width * (UNIT_NODES + 1) / 2), 2)
            if excess <= 1:
                edges.append(end)
                _check_size(items, len(edges) * DEGREE)
            width *= 0.92 / min(max(excess, 0.4), 3.0)
        return cls._of(np.array(edges))

    @classmethod
    def _of(cls, edges: Floats) -> Grid:
        half = np.diff(edges)[:, None] / 2
        nodes = np.append(edges[:-1, None] + half * (UNIT_NODES[:-1] + 1), edges[-1])
        weights = np.append(half * UNIT_WEIGHTS[:-1], 0.0)
        weights[DEGREE::DEGREE] += half[:, 0] * UNIT_WEIGHTS[-1]
        return cls(edges, nodes, weights)


def roughness(items: ItemSet, nodes: Floats, first: Floats, tolerance: float) -> float:
    """The strain of interpolating `first`, d log P / dθ on a panel, to `tolerance` of the slope.

    These derivatives step from one level to another, so a step shows even between two nodes.
    """
    last = items.by_item(np.abs(first @ _LAST_COEFFICIENTS)).max(axis=1)
    steepness = np.abs(items.slopes) * items.max_scores
    rounding = 1e-15 * steepness * np.abs(nodes).max()  # No narrower panel would smooth this out.
    return float((last / (steepness * items.max_scores * (tolerance + rounding))).max()) ** (1 / 14)


def _check_size(items: ItemSet, nodes: int) -> None:
    if nodes * items.first_row[-1] > MAX_TABLE_CELLS:
        raise Invalid(
            "scale_too_large",
            f"Scoring these {len(items):,} items would need a table of more than "
            f"{MAX_TABLE_CELLS:,} numbers. Check for implausibly steep slopes, or split the bank.",
        )
