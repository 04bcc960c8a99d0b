"""Item fit from the posterior-expected counts: RMSD, mean deviation, infit and outfit."""

from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em.state import Fit


@dataclass(frozen=True, eq=False)
class Deviations:
    """Each is [groups ×] columns of the response matrix, and 0 where nobody took the item."""

    rmsd: Floats
    md: Floats
    """Both weighted by the posterior distribution of the whole group, as surveys report them."""
    takers_rmsd: Floats
    takers_md: Floats
    """Both weighted by the item's own takers, which is fair to adaptive tests."""
    infit: Floats
    outfit: Floats


def deviations(fit: Fit, counts: Floats, mass: Floats) -> tuple[Deviations, Deviations]:
    """Over all groups, and by group. `counts` and `mass` are from `observed_counts`."""
    items, item_of = fit.items, fit.sample.item_of
    columns = item_of.shape[1]
    owner, score = (v[: items.first_row[columns]] for v in (items.row_items, items.row_scores))
    starts, categories = items.first_row[:columns], items.max_scores[:columns] + 1
    # From here on, tables have the rows of the columns, filled from each group's own items.
    rows = items.first_row[item_of[:, owner]] + score
    observed = counts[np.arange(len(rows))[:, None], rows]
    p = np.exp(items.log_probabilities(fit.population.nodes))[rows]

    def by_column(table: Floats) -> Floats:
        return np.add.reduceat(table, starts, axis=-2)

    takers = by_column(observed)
    residuals = observed - takers[:, owner] * p
    squares = (score[:, None] - by_column(p * score[:, None])[:, owner]) ** 2
    variance, squared = by_column(p * squares), by_column(observed * squares)
    population = (mass / mass.sum(axis=1, keepdims=True))[:, None] * takers.sum(
        axis=2, keepdims=True
    )
    sums = squared, takers * variance, _ratio(squared, variance)

    def summarise(
        residuals: Floats, takers: Floats, population: Floats, *sums: Floats
    ) -> Deviations:
        gaps = _ratio(residuals, takers[..., owner, :])
        square = by_column(gaps**2) / categories[:, None]
        gap = by_column(gaps * score[:, None]) / (categories[:, None] - 1)
        squared, expected, standardised = (table.sum(axis=-1) for table in sums)
        return Deviations(
            rmsd=np.sqrt(_mean(square, population)),
            md=_mean(gap, population),
            takers_rmsd=np.sqrt(_mean(square, takers)),
            takers_md=_mean(gap, takers),
            infit=_ratio(squared, expected),
            outfit=_ratio(standardised, takers.sum(axis=-1)),
        )

    tables = residuals, takers, population, *sums
    return summarise(*(table.sum(axis=0) for table in tables)), summarise(*tables)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.maximum(below, 1e-200)


def _mean(values: Floats, weights: Floats) -> Floats:
    return _ratio((values * weights).sum(axis=-1), weights.sum(axis=-1))
