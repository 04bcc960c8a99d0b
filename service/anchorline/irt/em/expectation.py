"""The E-step: the expected counts that the M-step needs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from anchorline.irt.arrays import Floats, Indices
from anchorline.irt.em.population import Populations
from anchorline.irt.em.posteriors import (
    Posterior,
    Pulse,
    Stacked,
    indicated_rows,
    over_posteriors,
    over_stacks,
)
from anchorline.irt.em.sample import Part, Sample, widened
from anchorline.irt.em.state import Fit
from anchorline.irt.item_set import ItemSet
from anchorline.irt.tiles import add_outer, categories_above_zero


class Expectation(NamedTuple):
    log_likelihood: Floats
    """By group."""
    counts: Floats
    """Categories × nodes: the expected number of persons at each node with each score.

    For an item with a sufficient statistic these are stand-ins that have the right margins and
    the right Σ x·θ, and so give the same M-step. `observed_counts` has the real ones.
    """
    mass: Floats
    """Groups × nodes: the expected number of persons at each node."""
    overlap: Floats | None
    """Groups × nodes × nodes, if the population needs it: Σ weight · posterior · posteriorᵀ."""


class _Sums(NamedTuple):
    """One stack's share of an `Expectation`."""

    group: int
    log_likelihood: float
    mass: Floats
    overlap: Floats | None
    by_part: list[tuple[Part, Floats, Floats, Floats | None]]
    """By column, the takers at each node and Σ x·θ; by indicator, the persons at each node."""


def _sums(found: Stacked, sample: Sample, with_overlap: bool) -> _Sums:
    stack, joint, (total, by_theta), log_likelihood = found
    factors = np.divide(stack.weights, total, out=stack.by_form.data)
    by_form, theta = stack.by_form @ joint, by_theta * factors
    by_part, overlap = [], None
    for number, at, forms in stack.places:
        part, indicated = sample.parts[number], None
        if len(part.indicated_columns):
            indicated = widened(part.indicators).T @ (joint[at] * factors[at, None])
        takers = part.tile.given.T @ by_form[forms]
        by_part.append((part, takers, theta[at] @ widened(part.scores), indicated))
    if with_overlap:
        joint *= (np.sqrt(stack.weights) / total)[:, None]
        overlap = joint.T @ joint
    return _Sums(stack.group, log_likelihood, np.add.reduce(by_form), overlap, by_part)


class EStep:
    """The E-step for the sample, the items and the grid of a fit, at any parameters."""

    def __init__(self, like: Fit, made_up: Floats) -> None:
        """`made_up` (categories × nodes) is added to the expected counts."""
        items, nodes, counts = like.items, like.population.nodes, like.category_counts
        self._sample = like.sample
        self._owners, self._zero_rows = items.row_items, items.first_row[:-1]
        # By group, the factor of each parameter in the part of log L that the posteriors leave out.
        self._by_parameter = np.zeros((len(counts), len(items.parameters)))
        # Stand-ins spread each score's persons evenly over the nodes. A slope across the nodes
        # then moves some between scores 0 and 1, until Σ x·θ is right.
        evenly, self._moved = np.zeros((2, len(made_up)))
        for batch in items.batches:
            if batch.family.sufficient:
                above_zero = counts[:, batch.rows[:, 1:]]
                self._by_parameter[:, batch.slots[:, 1:]] = above_zero
                evenly[batch.rows[:, 1:]] = above_zero.sum(axis=0)
                evenly[batch.rows[:, 0]] = -above_zero.sum(axis=(0, 2))
                self._moved[batch.rows[:, :2]] = -1, 1
        middle = (nodes[0] + nodes[-1]) / 2
        self._slope = (nodes - middle) / ((nodes - middle) @ nodes)
        self._at_middle = middle * items.by_item(evenly * items.row_scores)
        self._constant = made_up + evenly[:, None] / len(nodes)

    def __call__(
        self, items: ItemSet, population: Populations, log_p: Floats, pulse: Pulse
    ) -> Expectation:
        log_likelihood = self._by_parameter @ items.parameters
        counts, lacking = self._constant.copy(), -self._at_middle
        takers = np.zeros((len(items), len(self._slope)))
        mass = np.zeros((len(log_likelihood), len(self._slope)))
        overlap = np.zeros((*mass.shape, mass.shape[1])) if population.needs_overlap else None
        work = partial(_sums, sample=self._sample, with_overlap=population.needs_overlap)
        for sums in over_stacks(work, self._sample, items, population, log_p, pulse):
            log_likelihood[sums.group] += sums.log_likelihood
            mass[sums.group] += sums.mass
            if overlap is not None and sums.overlap is not None:
                overlap[sums.group] += sums.overlap
            for part, own_takers, score_by_theta, indicated in sums.by_part:
                takers[part.items] += own_takers
                lacking[part.items] += score_by_theta
                if indicated is not None:
                    counts[indicated_rows(part, items)] += indicated
        if not items.sufficient.all():
            takers -= items.by_item(counts - self._constant)
        counts[self._zero_rows] += takers
        add_outer(counts, self._moved * lacking.take(self._owners), self._slope)
        return Expectation(log_likelihood, counts, mass, overlap)


def observed_counts(
    sample: Sample, items: ItemSet, population: Populations, pulse: Pulse
) -> tuple[Floats, Floats]:
    """The expected persons with each score (groups × categories × nodes), and in all."""
    log_p, categories = items.log_probabilities(population.nodes), items.max_scores + 1
    counts = np.zeros((len(sample.persons), *log_p.shape))
    mass = np.zeros_like(population.weights)

    def count(posterior: Posterior) -> tuple[Indices, Floats, Floats]:
        part, joint, factors = posterior.part, posterior.joint, posterior.part.weights
        columns, scores = categories_above_zero(categories[part.items])
        rows = items.first_row[part.items[columns]] + scores - 1
        joint *= (factors / posterior.total)[:, None]
        return rows, part.tile.indicators(columns, scores - 1).T @ joint, joint.sum(axis=0)

    for part, (rows, own, total) in over_posteriors(count, sample, items, population, log_p, pulse):
        counts[part.group, rows] += own
        mass[part.group] += total
    return counts, mass
