"""What an EM fit estimates, and what it holds fixed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from anchorline.irt.arrays import Flags, Floats
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.item import EQUAL_SLOPE_MODELS
from anchorline.irt.item_set import Batch, ItemSet

PopulationModel = Literal["histogram", "normal", "fixed"]


@dataclass(frozen=True, eq=False)
class Specification:
    fixed: Flags
    """The items whose parameters stay as given."""
    population: PopulationModel = "normal"
    centre: float = 0.0
    unit: float = 1.0
    """With `centre`, the normal distribution that is held `fixed`, and otherwise the start."""
    priors: ItemPriors | None = None
    """None is plain maximum likelihood, for histograms too."""
    max_iterations: int = 2000

    @property
    def floating(self) -> bool:
        """Nothing ties the scale down, so it is set by standardising the population."""
        return self.population != "fixed" and not self.fixed.any()


def own_directions(items: ItemSet, batch: Batch) -> Floats:
    """Items × P × P: columns in which each item can move by itself; the unused ones are 0."""
    size = batch.slots.shape[1]
    names = [items.models[j].model for j in batch.items.tolist()]
    directions = np.tile(np.eye(size), (len(names), 1, 1))
    directions[[name in EQUAL_SLOPE_MODELS for name in names], 0, 0] = 0
    location = np.zeros((size, size))
    location[:, 1] = np.arange(size)
    directions[[name == "rsm" for name in names]] = location
    return directions


def solve_along(directions: Floats, curvature: Floats, gradient: Floats) -> Floats:
    """Each item's Newton step within the span of its `directions`."""
    columns = np.concatenate([curvature @ directions, gradient[..., None]], axis=-1)
    # Gauss-Jordan elimination of all items at once: LAPACK would be called for each.
    system = (directions.mT @ columns).T.copy()
    ridge = 1e-10 * (1 + np.abs(system[:-1]).max(axis=(0, 1)))
    for k in range(len(system) - 1):
        row = system[:, k] / (system[k, k] + ridge)
        system -= row[:, None] * system[k]
        system[:, k] = row
    return np.matvec(directions, system[-1].T)
