"""The observed information, by Louis's (1982) identity: complete less missing information.

The missing information is Σ over persons of the posterior covariance of the complete-data score.
Expanding that score in the polynomials that are orthonormal under the person's posterior turns
the covariance into a sum of outer products, of which a few carry all but about 1e-4.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from anchorline.irt.arrays import Floats, Indices
from anchorline.irt.em.cells import Cells, runs
from anchorline.irt.em.expectation import EStep
from anchorline.irt.em.item_step import free_items, made_up_counts, scoring_terms
from anchorline.irt.em.population import Populations, made_up_members
from anchorline.irt.em.posteriors import Posterior, Pulse, over_posteriors
from anchorline.irt.em.state import Fit
from anchorline.irt.item_set import ItemSet
from anchorline.irt.models.family import Family

_MOST_POLYNOMIALS = 12
# The expansion stops when a polynomial adds this share. A shorter test needs a smaller share,
# since more of its information is missing.
_NEGLIGIBLE = 1e-3
_LONG_TEST = 100  # Parameters to a person.


@dataclass(frozen=True, eq=False)
class Tilts:
    """Directions in which a population can change: each is added to its log weights."""

    shapes: Floats
    """Groups × directions × nodes, each with mean 0."""
    covariance: Floats
    """Groups × directions × directions: one person's complete information."""
    effects: Floats
    """Groups × 2 × directions: the derivatives of E θ and of E θ²."""

    @classmethod
    def of(cls, population: Populations) -> Tilts:
        nodes, weights = population.nodes, population.weights[:, None, :]
        shapes = population.tilts()
        shapes -= (shapes * weights).sum(axis=2, keepdims=True)
        weighted = (shapes * weights).mT
        return cls(shapes, shapes @ weighted, np.array([nodes, nodes**2]) @ weighted)


def observed_information(fit: Fit, pulse: Pulse) -> Floats:
    """For every item parameter, fixed ones too, and then each group's `Tilts`; no item priors."""
    items, population = fit.items, fit.population
    log_p, tilts = items.log_probabilities(population.nodes), Tilts.of(population)
    groups, directions, _ = tilts.shapes.shape
    slots = len(items.parameters)
    tilt_slots = slots + np.arange(groups * directions).reshape(groups, directions)
    information = np.zeros((tilt_slots.size + slots,) * 2)
    persons = fit.sample.totals
    if fit.specification.priors:
        persons += made_up_members(persons)
    _add_blocks(information, tilt_slots, persons[:, None, None] * tilts.covariance)
    _add_blocks(information, tilt_slots, population.stiffness(tilts.shapes))
    _add_complete_information(information, fit, log_p, pulse)
    scores = _ScoreTable(items, population.nodes, log_p)

    def of_part(posterior: Posterior) -> tuple[Any, Any]:
        group = posterior.part.group
        return _missing(posterior, scores, tilts.shapes[group], tilt_slots[group])

    for _, (at, lost) in over_posteriors(of_part, fit.sample, items, population, log_p, pulse):
        information[at] -= lost
    return information


def _add_blocks(matrix: Floats, slots: Indices, blocks: Floats) -> None:
    matrix[slots[:, :, None], slots[:, None, :]] += blocks


def _add_complete_information(information: Floats, fit: Fit, log_p: Floats, pulse: Pulse) -> None:
    items, nodes = fit.items, fit.population.nodes
    made_up = made_up_counts(free_items(items, fit.specification), fit)
    counts = EStep(fit, made_up)(items, fit.population, log_p, pulse).counts
    for batch in items.batches:
        parameters, own_counts = items.parameters[batch.slots], counts[batch.rows]
        _, blocks = scoring_terms(batch.family, parameters, nodes, log_p[batch.rows], own_counts)
        # With a sufficient statistic, Fisher's information is the Hessian. For fixed items it is
        # the better choice, since the Hessian of one that misfits need not be definite.
        free = ~fit.specification.fixed[batch.items]
        if not batch.family.sufficient and free.any():
            blocks[free] = -_hessian(batch.family, parameters[free], nodes, own_counts[free])
        _add_blocks(information, batch.slots, blocks)


def _hessian(family: Family, parameters: Floats, nodes: Floats, counts: Floats) -> Floats:
    def gradient(at: Floats) -> Floats:
        gradients = family.gradients(at, nodes, family.log_probabilities(at, nodes))
        return (gradients * counts[:, None]).sum(axis=(2, 3))

    steps = 1e-6 * np.eye(parameters.shape[1])
    hessian = np.stack([gradient(parameters + h) - gradient(parameters - h) for h in steps], axis=2)
    return (hessian + hessian.mT) / 4e-6


class _ScoreTable:
    """d log P / d parameter at each node, with a row for every parameter and category."""

    def __init__(self, items: ItemSet, nodes: Floats, log_p: Floats) -> None:
        self.first_slot, self.sizes = items.first_slot, np.diff(items.first_slot)
        self.categories = np.repeat(items.max_scores + 1, self.sizes)
        self.first_row = np.cumsum(self.categories) - self.categories
        self.table = np.empty((self.categories.sum(), len(nodes)), np.float32)
        for batch in items.batches:
            rows = self.first_row[batch.slots, None] + np.arange(batch.rows.shape[1])
            gradients = batch.family.gradients(
                items.parameters[batch.slots], nodes, log_p[batch.rows]
            )
            # Single precision would lose what varies with θ beside a large constant.
            self.table[rows] = gradients - gradients[..., len(nodes) // 2, None]


def _missing(
    posterior: Posterior, scores: _ScoreTable, tilts: Floats, extra: Indices
) -> tuple[Any, Any]:
    """An index into the information, and what these persons lack of it there."""
    part = posterior.part
    slots = runs(scores.first_slot[part.items], scores.sizes[part.items])
    categories = scores.categories[slots]
    table = scores.table[runs(scores.first_row[slots], categories)]
    # The tilts join the table as columns that every person has, with one category each.
    codes = np.repeat(part.tile.codes, scores.sizes[part.items], axis=1)
    codes = np.pad(codes, ((0, 0), (0, len(extra))))
    cells = Cells.of(codes, np.pad(categories, (0, len(extra)), constant_values=1))
    table, slots = np.vstack([table, tilts], dtype=np.float32), np.append(slots, extra)

    terms, total = [], np.zeros(len(slots))
    negligible = _NEGLIGIBLE * min(1, len(cells.flat) / len(codes) / _LONG_TEST) ** 2
    for polynomial in _orthonormal_polynomials(posterior):
        values = cells.expected(polynomial, table)
        if part.sparse:
            term = sparse.csr_array((values, cells.column, cells.starts), shape=codes.shape)
            size = np.bincount(cells.column, values**2, len(slots))
        else:
            term = np.zeros(codes.shape, np.float32)
            term.ravel()[cells.flat] = values
            size = np.einsum("ij,ij->j", term, term)
        terms.append(term)
        total += size
        share = size[: -len(extra)].sum() / (total[: -len(extra)].sum() + 1e-300)
        if len(terms) >= 2 and share < negligible:
            break
    if part.sparse:
        stacked = sparse.vstack(terms, format="csr")
        missing = (stacked.T @ stacked).tocoo()
        return (slots[missing.row], slots[missing.col]), missing.data
    return np.ix_(slots, slots), sum((t.T @ t).astype(np.float64) for t in terms)


def _orthonormal_polynomials(posterior: Posterior) -> Iterator[Any]:
    """√weight · density · φ for degree 1, 2, …: persons × nodes, by Stieltjes's recurrence."""
    density = posterior.density
    position = np.linspace(-1, 1, density.shape[1])
    current = np.sqrt(density * (density > 1e-24))
    outer = current * np.sqrt(posterior.part.weights)[:, None]
    behind = np.zeros_like(current)
    for _ in range(_MOST_POLYNOMIALS):
        following = current * position - behind
        following -= np.einsum("ij,ij->i", following, current)[:, None] * current
        norm = np.sqrt(np.einsum("ij,ij->i", following, following))[:, None]
        behind, current = current * norm, following * ((norm > 1e-7) / (norm + 1e-300))
        yield (outer * current).astype(np.float32)
