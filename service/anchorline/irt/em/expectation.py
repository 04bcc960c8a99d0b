"""The E-step: posteriors, and the expected counts that the M-step needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from anchorline.irt.arrays import Floats, Indices, row_peaks
from anchorline.irt.em.population import Populations
from anchorline.irt.em.sample import Part, Sample, categories_above_zero
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import each_tile
from anchorline.irt.tiles import Matrix, add_outer

_LOG_RANGE = 400.0

T = TypeVar("T")

Pulse = Callable[[], None]
"""Called after every tile, so that the caller can stop a long computation."""


class Posterior(NamedTuple):
    """The posteriors of a part's persons."""

    part: Part
    joint: Floats
    """Persons × nodes: each row is a posterior times some constant."""
    moments: Floats
    """2 × persons: the sum of each row, and of its products with θ."""
    log_likelihood: float
    """Weighted, but without the terms that do not depend on θ."""
    scores: Matrix
    indicators: Matrix

    @property
    def density(self) -> Floats:
        """Persons × nodes, with rows that sum to 1."""
        return self.joint * (1 / self.moments[0])[:, None]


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


def over_posteriors(
    work: Callable[[Posterior], T],
    sample: Sample,
    items: ItemSet,
    population: Populations,
    log_p: Floats,
    pulse: Pulse,
) -> Iterator[tuple[Part, T]]:
    """Each part, with what `work` makes of its posteriors, perhaps in another thread.

    `log_p` is `items.log_probabilities(population.nodes)`.
    """
    nodes, log_weights = population.nodes, population.log_weights
    log_zero, slopes = log_p.take(items.first_row[:-1], axis=0), items.slopes
    powers = np.ones((len(nodes), 2))
    powers[:, 1] = nodes

    def of_part(part: Part) -> tuple[Part, T]:
        scores = part.scores.astype(np.float64, copy=False)
        indicators = part.indicators.astype(np.float64, copy=False)
        by_form = part.tile.given @ log_zero.take(part.items, axis=0)
        by_form += log_weights[part.group]
        joint = by_form.take(part.tile.form, axis=0)
        add_outer(joint, scores @ slopes[part.items], nodes)
        if len(part.indicated_columns):
            owners = part.items[part.indicated_columns]
            joint += indicators @ (log_p[_indicated_rows(part, items)] - log_zero[owners])
        peak: Floats | float = 0.0
        if not _in_range(joint):
            peak = row_peaks(joint)
            joint -= peak[:, None]
        np.exp(joint, out=joint)
        moments = (joint @ powers).T
        log_likelihood = part.weights @ (np.log(moments[0]) + peak)
        return part, work(Posterior(part, joint, moments, log_likelihood, scores, indicators))

    for done in each_tile(of_part, sample.parts, sample.persons.sum()):
        yield done
        pulse()


class _Sums(NamedTuple):
    """One part's share of an `Expectation`."""

    log_likelihood: float
    mass: Floats
    takers: Floats
    score_by_theta: Floats
    indicated: Floats | float
    overlap: Floats | float


def _sums(posterior: Posterior, with_overlap: bool) -> _Sums:
    part, joint, (total, by_theta) = posterior.part, posterior.joint, posterior.moments
    factors = np.divide(part.weights, total, out=part.by_form.data)
    by_form = part.by_form @ joint
    indicated: Floats | float = 0.0
    overlap: Floats | float = 0.0
    if len(part.indicated_columns):
        indicated = posterior.indicators.T @ (joint * factors[:, None])
    if with_overlap:
        joint *= (np.sqrt(part.weights) / total)[:, None]
        overlap = joint.T @ joint
    return _Sums(
        posterior.log_likelihood,
        np.add.reduce(by_form),
        part.tile.given.T @ by_form,
        (by_theta * factors) @ posterior.scores,
        indicated,
        overlap,
    )


class EStep:
    """The E-step for one sample on one grid, at any parameters of these items."""

    def __init__(self, sample: Sample, items: ItemSet, nodes: Floats, made_up: Floats) -> None:
        """`made_up` (categories × nodes) is added to the expected counts."""
        self._sample, counts = sample, sample.category_counts(items)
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
        work = partial(_sums, with_overlap=population.needs_overlap)
        for part, sums in over_posteriors(work, self._sample, items, population, log_p, pulse):
            log_likelihood[part.group] += sums.log_likelihood
            mass[part.group] += sums.mass
            takers[part.items] += sums.takers
            lacking[part.items] += sums.score_by_theta
            if overlap is not None:
                overlap[part.group] += sums.overlap
            if len(part.indicated_columns):
                counts[_indicated_rows(part, items)] += sums.indicated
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
        joint *= (factors / posterior.moments[0])[:, None]
        return rows, part.tile.indicators(columns, scores - 1).T @ joint, joint.sum(axis=0)

    for part, (rows, own, total) in over_posteriors(count, sample, items, population, log_p, pulse):
        counts[part.group, rows] += own
        mass[part.group] += total
    return counts, mass


def _in_range(log_joint: Floats) -> bool:
    """Whether no row can overflow or vanish, so that the search for each one's peak can go."""
    return bool(
        log_joint.max() < _LOG_RANGE and log_joint[:, log_joint.shape[1] // 2].min() > -_LOG_RANGE
    )


def _indicated_rows(part: Part, items: ItemSet) -> Indices:
    return items.first_row[part.items[part.indicated_columns]] + part.indicated_scores
