"""The posterior mean and standard deviation of θ under a normal prior (Bock and Mislevy 1982)."""

from dataclasses import dataclass, replace

import numpy as np

from anchorline.irt.ability.grid import Grid, roughness
from anchorline.irt.ability.patterns import Patterns, Table
from anchorline.irt.arrays import Floats, bring_into_range
from anchorline.irt.item_set import ItemSet

_TAIL = 25.0  # The grid ends where every log posterior has fallen by this much.
_PANEL_SDS = 8.0  # A panel spans at most this many of the narrowest posterior's SDs.
_TOLERANCE = 1e-5
_NEGLIGIBLE = -600.0  # Below about −708, exp takes a slow path.


@dataclass(frozen=True, eq=False)
class Posterior:
    """Tables that integrate the posterior of any pattern of up to a given number of responses."""

    log_p: Table
    log_prior: Floats
    """By node, with the quadrature weight."""
    powers: Floats
    """(1, θ, θ²) × nodes."""

    @classmethod
    def of(cls, items: ItemSet, mean: float, sd: float, length: int) -> Posterior:
        grid = posterior_grid(items, mean, sd, length)
        return cls(
            Table(items.log_probabilities(grid.nodes), grid.nodes),
            np.log(grid.weights) - ((grid.nodes - mean) / sd) ** 2 / 2,
            grid.nodes ** np.arange(3)[:, None],
        )

    def estimate(self, patterns: Patterns) -> tuple[Floats, Floats]:
        return self.moments(patterns.by_person(self.log_p, self.log_prior))

    def moments(self, log_mass: Floats) -> tuple[Floats, Floats]:
        """The mean and SD of each row of `log_mass` (rows × nodes), which is overwritten."""
        bring_into_range(log_mass)
        if log_mass.item(log_mass.argmin()) < _NEGLIGIBLE:
            log_mass.clip(_NEGLIGIBLE, np.inf, out=log_mass)
        sums = self.powers.dot(np.exp(log_mass, out=log_mass).T)
        # For one person these are scalars, whose arithmetic is far quicker than that of arrays.
        total, first, second = sums[:, 0] if len(log_mass) == 1 else sums
        mean = first / total
        return mean, np.sqrt(second / total - mean * mean)


def posterior_grid(items: ItemSet, mean: float, sd: float, length: int) -> Grid:
    """A grid for the narrowest and the farthest posterior that `length` of the items can give."""
    # Without guessing an item pulls and bends a likelihood at least as much, and is log-concave.
    plain = items
    if any(item.model == "3pl" for item in items.models):
        plain = ItemSet.of(
            [replace(m, model="2pl") if m.model == "3pl" else m for m in items.models]
        )

    def strain(nodes: Floats) -> float:
        first, second = plain.theta_derivatives(nodes)
        precision = _most(plain, -second, length).max() + sd**-2
        spanned = (nodes[-1] - nodes[0]) * np.sqrt(precision)
        return max(spanned / _PANEL_SDS, roughness(plain, nodes, first, _TOLERANCE))

    low, high = (_reach(plain, mean, step, length) for step in (-sd, sd))
    return Grid.across(low, high, strain, items)


def _reach(items: ItemSet, mean: float, step: float, length: int) -> float:
    """The θ, in the direction of `step` (± the prior SD), beyond which no posterior has mass."""
    steepest = np.sort(np.abs(items.slopes) * items.max_scores)[-length:].sum() * abs(step)
    z = 2 * np.expm1(np.linspace(0, np.log(steepest + 10), 40))
    first, _ = items.theta_derivatives(mean + step * z)
    pull = _most(items, first * step, length)
    fall = np.maximum(np.diff(z * z / 2) - pull[:-1] * np.diff(z), 0).cumsum()
    return mean + step * float(np.sqrt(np.interp(_TAIL, fall, z[1:] ** 2)))


def _most(items: ItemSet, table: Floats, length: int) -> Floats:
    """By node, the largest sum that `length` responses can pick from a table by category."""
    by_item = np.concatenate([table[batch.rows].max(axis=1) for batch in items.batches])
    return np.sort(by_item, axis=0)[-length:].sum(axis=0)
