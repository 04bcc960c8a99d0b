"""Moves all that is estimated together, along the θ axis: parameter expansion (Liu et al. 1998).

EM is slowest where the free items and the populations shift or stretch as one. Its steps meet the
information of all of them, though only what is held resists: the anchors, held populations, fixed
slopes and priors. A Newton step in origin and unit, against that information alone, makes up the
difference. It vanishes with the gradient, so the maximum is the same.
"""

from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.irt.em.item_step import FreeItems
from anchorline.irt.em.population import Populations
from anchorline.irt.em.state import Fit
from anchorline.irt.item_set import ItemSet

_FARTHEST = 0.4  # Population SDs that a point one SD from the mean may move in a step.


@dataclass(frozen=True, eq=False)
class MetricStep:
    slope_slots: Indices
    """By parameter: the place of its item's slope."""
    multiples: Floats
    """Parameters × (origin, unit): each one's derivative, in multiples of that slope."""
    following: Flags
    """Groups × 1 × 1: those that move."""
    inverse_information: Floats
    reach: Floats
    """Turns a change of (origin, unit) into the moves of two points of the population, in SDs."""

    @classmethod
    def of(cls, fit: Fit, batches: list[FreeItems], takers: Floats) -> MetricStep:
        """`takers` is groups × items."""
        items, population, persons = fit.items, fit.population, fit.sample.totals
        slope_slots = np.repeat(items.first_slot[:-1], np.diff(items.first_slot))
        multiples, information = np.zeros((len(slope_slots), 2)), np.zeros((2, 2))
        for batch in batches:
            steps = batch.rows.shape[1] - 1
            multiples[batch.slots[:, 1 : steps + 1], 0] = batch.family.step_multiples(steps)
            multiples[batch.slots[:, 0], 1] = batch.directions[:, 0, 0]
            present = items.parameters[batch.slots]
            along = multiples[batch.slots] * present[:, :1, None]
            information += (along.mT @ batch.prior(present)[2] @ along).sum(axis=0)

        nodes, first = population.nodes, items.first_slot[:-1]
        by_item = (takers.T @ population.weights) * items.information(nodes)
        anchors, slopes = multiples[first + 1, 0] == 0, multiples[first, 1] == 0
        powers = np.array([np.ones(len(nodes)), nodes])
        information += (powers * (anchors @ by_item)) @ powers.T
        information[1, 1] += (slopes & ~anchors) @ by_item @ nodes**2

        following, (mean, sd) = population.following(), population.moments.T
        held, by_mean = persons * ~following, np.array([1 / sd, mean / sd])
        information += (by_mean * held) @ by_mean.T
        information[1, 1] += 2 * held.sum()

        centre, spread = fit.pooled_moments
        reach = np.array([[1, centre - spread], [1, centre + spread]]) / spread
        information += 1e-3 * reach.T @ reach  # In case nothing resists.
        inverse = np.linalg.inv(information).astype(float)
        return cls(slope_slots, multiples, following[:, None, None], inverse, reach)

    def step(
        self, items: ItemSet, by_slot: Floats, population: Populations, by_group: Floats
    ) -> Floats:
        """What to add to the EM step of items and populations, given the gradient of each."""
        slopes = items.parameters.take(self.slope_slots)
        groups = (population.along_axis() * self.following).reshape(-1, 2)
        pull = (by_slot * slopes) @ self.multiples + by_group.ravel() @ groups
        change = self.inverse_information @ pull
        change /= max(_FARTHEST, *map(abs, (self.reach @ change).tolist())) / _FARTHEST
        return np.concatenate([slopes * (self.multiples @ change), groups @ change])
