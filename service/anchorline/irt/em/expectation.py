"""The E-step: posteriors, and the expected counts that the M-step needs."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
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


@dataclass(frozen=True, eq=False)
class Posterior:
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

    @cached_property
    def density(self) -> Floats:
        """Persons × nodes, with rows that sum to 1."""
        return self.joint * (1 / self.moments[0])[:, None]


@dataclass(frozen=True, eq=False)
class Expectation:
    log_likelihood: Floats
    """By group."""
    counts: Floats
    """Categories × nodes: the expected number of persons at each node with each score.

    For an item with a sufficient statistic these are stand-ins that have the right margins and
    the right Σ x·θ, and so give the same M-step. `observed_counts` has the real ones.
    """
    mass: Floats
    """Groups × nodes: the expected number of persons at each node."""
    overlap: Floats
    """Groups × nodes × nodes, if asked for: Σ weight · posterior · posteriorᵀ."""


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
    powers = np.array([np.ones(len(nodes)), nodes])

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
        moments = powers @ joint.T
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
    summing = copy.copy(part.by_form)  # It also weights and normalises, which saves a pass.
    summing.data = factors = part.weights / total
    by_form = summing @ joint
    indicated: Floats | float = 0.0
    overlap: Floats | float = 0.0
    if len(part.indicated_columns):
        indicated = posterior.indicators.T @ (joint * factors[:, None])
    if with_overlap:
        joint *= (np.sqrt(part.weights) / total)[:, None]
        overlap = joint.T @ joint
    return _Sums(
        posterior.log_likelihood,
        np.ones(len(by_form)) @ by_form,
        part.tile.given.T @ by_form,
        (by_theta * factors) @ posterior.scores,
        indicated,
        overlap,
    )


def expect(
    sample: Sample,
    category_counts: Floats,
    items: ItemSet,
    population: Populations,
    log_p: Floats,
    pulse: Pulse,
) -> Expectation:
    nodes, groups = population.nodes, len(sample.persons)
    log_likelihood = category_counts @ _intercepts(items)
    counts = np.zeros(log_p.shape)
    takers = np.zeros((len(items), len(nodes)))
    score_by_theta = np.zeros(len(items))
    mass = np.zeros((groups, len(nodes)))
    overlap = np.zeros((groups, len(nodes), len(nodes)) if population.needs_overlap else groups)
    work = partial(_sums, with_overlap=population.needs_overlap)
    for part, sums in over_posteriors(work, sample, items, population, log_p, pulse):
        log_likelihood[part.group] += sums.log_likelihood
        mass[part.group] += sums.mass
        overlap[part.group] += sums.overlap
        takers[part.items] += sums.takers
        score_by_theta[part.items] += sums.score_by_theta
        if len(part.indicated_columns):
            counts[_indicated_rows(part, items)] += sums.indicated
    _add_stand_ins(counts, items, nodes, takers, category_counts.sum(axis=0), score_by_theta)
    counts[items.first_row[:-1]] = takers - items.by_item(counts)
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


def _intercepts(items: ItemSet) -> Floats:
    """By category, the part of log P(x) − log P(0) that the posteriors leave out."""
    intercepts = np.zeros(items.first_row[-1])
    for batch in items.batches:
        if batch.family.sufficient:
            intercepts[batch.rows[:, 1:]] = items.parameters[batch.slots[:, 1:]]
    return intercepts


def _add_stand_ins(
    counts: Floats,
    items: ItemSet,
    nodes: Floats,
    takers: Floats,
    margins: Floats,
    score_by_theta: Floats,
) -> None:
    for batch in items.batches:
        if not batch.family.sufficient:
            continue
        shape = takers.take(batch.items, axis=0) + 1e-300
        shape /= (shape @ np.ones(len(nodes)))[:, None]
        mean = shape @ nodes
        tilt = shape * (nodes - mean[:, None])
        above_zero = margins[batch.rows[:, 1:]]
        points = above_zero @ np.arange(1.0, batch.rows.shape[1])
        lacking = score_by_theta[batch.items] - mean * points
        tilt *= (lacking / np.maximum(tilt @ nodes, 1e-12))[:, None]
        stand_ins = above_zero[:, :, None] * shape[:, None]
        stand_ins[:, 0] += tilt
        counts[batch.rows[:, 1:]] = stand_ins
