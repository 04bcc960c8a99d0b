"""The posterior density of the thresholds and of each group's mean and SD, in logits.

With θ = mean + SD·z, the abilities are integrated out over an even grid of z, which stays exact
as an SD goes to 0. A person enters only through the form and the raw score.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from anchorline.irt.arrays import Floats, chunks
from anchorline.irt.mcmc.sd_map import SdMap
from anchorline.irt.raw_scores import RawScores, ScoreTable

_MAX_NODES = 601
_PROBES = np.arange(-60, 60.1, 0.25)
_NEGLIGIBLE = -14.0  # A log density, from the peak.


@dataclass(frozen=True, eq=False)
class Model:
    """A point holds the free coordinates of the locations, and then of each group's SD.

    The locations are the step difficulties and then the group means. Points are rows.
    """

    scores: RawScores
    offset: Floats
    basis: Floats
    """Locations are `offset + basis @ free`."""
    prior_mean: Floats
    prior_precision: Floats
    sd_map: SdMap
    z: Floats
    pulse: Callable[[], None]

    @cached_property
    def _passed(self) -> Floats:
        return self.scores.passed

    @cached_property
    def _log_weights(self) -> Floats:
        return np.log((self.z[1] - self.z[0]) / np.sqrt(2 * np.pi)) - self.z**2 / 2

    @cached_property
    def tables(self) -> list[list[ScoreTable]]:
        """By group."""
        groups = range(len(self.scores.persons))
        return [[table for table in self.scores.tables if table.group == g] for g in groups]

    def unpack(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The difficulties, the means and the SDs, with a row for each point."""
        free, steps = self.basis.shape[1], len(self.scores.steps)
        locations = self.offset + points[:, :free] @ self.basis.T
        return locations[:, :steps], locations[:, steps:], self.sd_map.sd(points[:, free:])

    def log_density(self, points: Floats) -> tuple[Floats, Floats]:
        """Up to a constant, with its gradient."""
        width = len(self.z) * (len(self.scores.steps) + 512)
        parts = [self._log_density(points[part]) for part in chunks(len(points), width)]
        values, gradients = zip(*parts, strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def _log_density(self, points: Floats) -> tuple[Floats, Floats]:
        difficulty, mean, sd = self.unpack(points)
        value, by_location, by_sd = self.log_likelihood(difficulty, mean, sd)
        gap = np.concatenate([difficulty, mean], axis=1) - self.prior_mean
        pull = gap * self.prior_precision
        # The SD's prior is uniform, which leaves the Jacobian of its map.
        log_slope, by_log_slope = self.sd_map.log_slope(points[:, self.basis.shape[1] :], sd)
        value += log_slope.sum(axis=1) - (gap * pull).sum(axis=1) / 2
        by_spread = by_sd * np.exp(log_slope) + by_log_slope
        return value, np.concatenate([(by_location - pull) @ self.basis, by_spread], axis=1)

    def log_likelihood(
        self, difficulty: Floats, mean: Floats, sd: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The marginal log-likelihood, and its gradients in the locations and in the SDs."""
        steps = self.scores.steps
        value, by_step = -difficulty @ self._passed, -self._passed
        by_mean, by_sd = np.empty((2, *mean.shape))
        for group, tables in enumerate(self.tables):
            ability = mean[:, group, None] + sd[:, group, None] * self.z
            normalisers, taken = steps.evaluate(difficulty.T, ability)
            takers, observed = np.zeros((len(normalisers), ability.size)), np.zeros(ability.size)
            for table in tables:
                density = log_joint(table, normalisers, ability, self._log_weights)
                value += table.weight @ normalise(density)
                flat = density.reshape(len(density), -1)
                takers[table.items] += table.given.T @ (table.by_form @ flat)
                observed += (table.weight * table.score) @ flat
                self.pulse()
            taken *= takers[steps.item].reshape(taken.shape)
            by_step = by_step + np.einsum("sck->cs", taken)
            by_ability = observed.reshape(ability.shape) - taken.sum(axis=0)
            by_mean[:, group], by_sd[:, group] = by_ability.sum(axis=1), by_ability @ self.z
        return value, np.concatenate([by_step, by_mean], axis=1), by_sd

    def regridded(self, point: Floats, widest: Floats) -> Model:
        """With nodes that reach every posterior at `point`, and resolve it at the SDs `widest`."""
        difficulty, mean, sd = self.unpack(point[None])
        low, high, spacing = -5.5, 5.5, 0.7
        for group, tables in enumerate(self.tables):
            ability = mean[:, group, None] + sd[:, group, None] * _PROBES
            normalisers, _ = self.scores.steps.evaluate(difficulty.T, ability)
            for table in tables:
                joint = log_joint(table, normalisers, ability, -(_PROBES**2) / 2)[:, 0]
                joint -= joint.max(axis=1, keepdims=True)
                reached = _PROBES[joint.max(axis=0) > _NEGLIGIBLE]
                low, high = min(low, reached[0]), max(high, reached[-1])
                self.pulse()
            # The trapezoid rule then errs by under 1e-5 a person, on a bell or a logistic curve.
            precision = 1 + widest[group] ** 2 * self.most_information(difficulty[0], group)
            spacing = min(spacing, 1.25 / np.sqrt(precision), 1.6 / widest[group])
        return replace(self, z=even_nodes(low, high, spacing))

    def most_information(self, difficulty: Floats, group: int) -> float:
        """The highest test information that any form of the group has."""
        probes = np.quantile(difficulty, np.linspace(0, 1, 21))
        by_item = self.scores.steps.information(difficulty, probes)
        return max(float((t.given @ by_item[t.items]).max()) for t in self.tables[group])


def even_nodes(low: float, high: float, spacing: float) -> Floats:
    return np.linspace(low, high, min(_MAX_NODES, int(np.ceil((high - low) / spacing)) + 1))


def log_joint(table: ScoreTable, normalisers: Floats, ability: Floats, log_prior: Floats) -> Floats:
    """Cells × points × nodes: the log of prior times likelihood, less terms free of the ability."""
    by_form = table.given @ normalisers[table.items].reshape(len(table.items), ability.size)
    joint = np.dot(table.score[:, None], ability.reshape(1, -1)).reshape(-1, *ability.shape)
    joint += (log_prior - by_form.reshape(-1, *ability.shape))[table.form]
    return joint


def normalise(joint: Floats) -> Floats:
    """Turn logs into shares of the last axis, in place. Returns the log of each sum."""
    rows = joint.reshape(-1, joint.shape[-1])
    peak = rows[np.arange(len(rows)), rows.argmax(axis=1)]
    rows -= peak[:, None]
    np.exp(rows, out=rows)
    total = rows @ np.ones(rows.shape[1])
    rows *= (1 / total)[:, None]
    return (np.log(total) + peak).reshape(joint.shape[:-1])
