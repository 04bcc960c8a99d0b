"""Chooses the nodes from the information in the data.

The trapezoid rule on a normal posterior errs by about 2·exp(−2π²σ²/h²), and on a logistic curve
by about exp(−2π²/(slope·h)). Both stay under 1e-4 for each person at the spacings below.
"""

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


def spacing_needed(sample: Sample, items: ItemSet, moments: Floats) -> float:
    mean, sd = moments.T
    probes = np.linspace((mean - 2.5 * sd).min(), (mean + 2.5 * sd).max(), 15)
    steepest = _STEEPEST / sd.max()
    information = np.minimum(items.information(probes), steepest**2)
    most = max((part.tile.given @ information[part.items]).max() for part in sample.parts)
    return min(
        _PER_POSTERIOR_SD / np.sqrt(most + sd.min() ** -2),
        _PER_POPULATION_SD * np.clip(sd.max(), sd.min(), 2 * sd.min()),
        _PER_SLOPE / np.clip(np.abs(items.slopes).max(), 1e-9, steepest),
    )


def make_nodes(moments: Floats, spacing: float) -> Floats:
    mean, sd = moments.T
    low, high = (mean - _REACH * sd).min(), (mean + _REACH * sd).max()
    return np.linspace(low, high, min(MAX_NODES, int(np.ceil((high - low) / spacing)) + 1))


def covers(population: Normals, reach: float) -> bool:
    """Whether the nodes resolve every group and run `reach` SDs past its mean."""
    nodes, (mean, sd) = population.nodes, population.parameters.T
    wide = nodes[0] <= (mean - reach * sd).min() and (mean + reach * sd).max() <= nodes[-1]
    return bool(wide and (len(nodes) == MAX_NODES or nodes[1] - nodes[0] <= sd.min()))
