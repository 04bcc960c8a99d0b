"""Observed against expected scores by ability, and their chi-square test.

Each response is predicted from the person's *other* responses, and persons are binned by the
ability that those suggest. The residuals then have mean 0 in every bin even on a short test,
which bins of ordinary ability estimates do not give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from anchorline.irt.arrays import Floats
from anchorline.irt.em.cells import Cells, runs
from anchorline.irt.em.population import moments
from anchorline.irt.em.posteriors import Posterior, Pulse, over_posteriors
from anchorline.irt.em.state import Fit
from anchorline.irt.item import EQUAL_SLOPE_MODELS

_STRIPS = 64  # Narrow strips of ability, which are pooled into bins.
_MOST_BINS = 10
_LEAST_VARIANCE = 5.0  # Of a bin's total score, for its residual to be near normal.


@dataclass(frozen=True, eq=False)
class ItemCurve:
    """By bin. Scores are shares of the maximum."""

    theta: Floats
    observed: Floats
    expected: Floats
    persons: Floats
    statistic: float
    df: int
    """0 when there are too few persons for a test."""
    trend: float
    """How the observed score rises with ability, as a z statistic."""

    @property
    def p(self) -> float:
        return float(chdtrc(self.df, self.statistic))


def item_curves(fit: Fit, pulse: Pulse) -> list[ItemCurve]:
    """One for each column of the response matrix."""
    sums = _strip_sums(fit, pulse)
    curves = []
    for j, strips in enumerate(sums):
        item, fitted = fit.items.models[j], 0
        if not fit.specification.fixed[j]:
            fitted = 1 if item.model in EQUAL_SLOPE_MODELS else 3 if item.model == "3pl" else 2
        persons, theta, observed, expected, variance = _pool(strips)
        enough = variance.sum() >= _LEAST_VARIANCE
        curves.append(
            ItemCurve(
                theta=theta / persons,
                observed=observed / persons / item.max_score,
                expected=expected / persons / item.max_score,
                persons=persons,
                statistic=float(((observed - expected) ** 2 / (variance + 1e-12)).sum()),
                df=max(0, len(persons) - fitted) if enough else 0,
                trend=_trend(strips),
            )
        )
    return curves


def _strip_sums(fit: Fit, pulse: Pulse) -> Floats:
    """Columns × (weight, θ, observed, expected, variance) × strips."""
    items, nodes = fit.items, fit.population.nodes
    log_p = items.log_probabilities(nodes)
    p, scores, owner = np.exp(log_p), items.row_scores[:, None], items.row_items
    without = np.exp(-np.maximum(log_p, -200))  # Divides a response out of a posterior.
    first, second = items.by_item(p * scores)[owner], items.by_item(p * scores**2)[owner]
    tables = without * np.array([np.ones_like(p), np.broadcast_to(nodes, p.shape), first, second])
    mean, sd = moments(nodes, fit.pooled_weights)

    def of_part(posterior: Posterior) -> Floats:
        part = posterior.part
        categories = items.max_scores[part.items] + 1
        cells = Cells.of(part.tile.codes, categories)
        own = tables[:, runs(items.first_row[part.items], categories)]
        density = posterior.density
        total, *rest = (cells.expected(density, table) for table in own)
        theta, expected, square = (values / total for values in rest)
        strip = np.clip((theta - mean) * (_STRIPS / 7 / sd) + _STRIPS / 2, 0, _STRIPS - 1)
        place = cells.column * _STRIPS + strip.astype(np.intp)
        lengths = np.diff(cells.starts)
        weights = part.weights.repeat(lengths)
        variance = part.squared_weights.repeat(lengths) * (square - expected**2)
        values = weights, weights * theta, weights * cells.score, weights * expected, variance
        added = [np.bincount(place, value, len(categories) * _STRIPS) for value in values]
        return np.reshape(added, (5, -1, _STRIPS))

    sums = np.zeros((5, fit.sample.item_of.shape[1], _STRIPS))
    for part, added in over_posteriors(of_part, fit.sample, items, fit.population, log_p, pulse):
        sums[:, part.tile.items] += added
    return sums.swapaxes(0, 1)


def _trend(strips: Floats) -> float:
    persons, theta, observed, _, variance = strips[:, strips[0] > 0]
    centred = theta / persons - theta.sum() / persons.sum()
    return float(observed @ centred / np.sqrt(np.abs(variance) @ centred**2 + 1e-12))


def _pool(strips: Floats) -> Floats:
    """Neighbouring strips joined into bins of about equal variance."""
    strips = strips[:, strips[0] > 0]
    variance = np.maximum(strips[4], 1e-12)
    bins = int(np.clip(variance.sum() / _LEAST_VARIANCE, 1, _MOST_BINS))
    labels = ((np.cumsum(variance) - variance / 2) * (bins / variance.sum())).astype(int)
    return np.add.reduceat(strips, np.flatnonzero(np.diff(labels, prepend=-1)), axis=1)
