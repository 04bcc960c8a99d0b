"""Chooses the nodes from the information in the data.

The trapezoid rule on a normal posterior errs by about 2·exp(−2π²σ²/h²), and on a logistic curve
by about exp(−2π²/(slope·h)). Both stay under 1e-4 for each person at the spacings below.
"""

from math import ceil

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em.population import Normals
from anchorline.irt.em.sample import Sample
from anchorline.irt.item_set import ItemSet

MAX_NODES = 401
_REACH = 6.0  # Population SDs on either side of each mean.
_PER_POSTERIOR_SD = 1.3
_PER_POPULATION_SD = 0.4
_PER_SLOPE = 1.9
_STEEPEST = 10.0  # Logits per population SD. A slope beyond this has run away.
_PROBES = np.linspace(0, 1, 15)


def spacing_needed(sample: Sample, items: ItemSet, moments: Floats) -> float:
    low, high = _span(moments, 2.5)
    narrowest, widest = moments[:, 1].min(), moments[:, 1].max()
    steepest = _STEEPEST / widest
    information = np.minimum(items.information(low + (high - low) * _PROBES), steepest**2)
    most = max((part.tile.given @ information[part.items]).max() for part in sample.parts)
    return min(
        _PER_POSTERIOR_SD / np.sqrt(most + narrowest**-2),
        _PER_POPULATION_SD * min(widest, 2 * narrowest),
        _PER_SLOPE / min(max(np.abs(items.slopes).max(), 1e-9), steepest),
    )


def make_nodes(moments: Floats, spacing: float) -> Floats:
    low, high = _span(moments, _REACH)
    steps = ceil(
        (high - low) / spacing - 1e-6
    )  # Often a whole number, which rounding must not tip.
    return np.linspace(low, high, min(MAX_NODES, steps + 1))


def covers(population: Normals, reach: float) -> bool:
    """Whether the nodes resolve every group and run `reach` SDs past its mean."""
    nodes, (low, high) = population.nodes, _span(population.moments, reach)
    fine = len(nodes) == MAX_NODES or population.spacing <= min(population.moments[:, 1].tolist())
    return bool(fine and nodes[0] <= low and high <= nodes[-1])


def _span(moments: Floats, reach: float) -> tuple[float, float]:
    """From `reach` SDs below the lowest group to as far above the highest."""
    ends = [mean + side * sd for mean, sd in moments.tolist() for side in (-reach, reach)]
    return min(ends), max(ends)
