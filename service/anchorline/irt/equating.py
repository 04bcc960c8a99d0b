"""Linear transformations θ* = A·θ + B between separate calibrations (Kolen and Brennan, ch. 6).

`source` and `target` are the same items, calibrated on the metric to leave and on the one to reach.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
lazy from scipy.optimize import least_squares

from anchorline.irt.arrays import Floats
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet


@dataclass(frozen=True)
class Constants:
    A: float
    B: float

    def apply(self, item: ItemModel) -> ItemModel:
        """The same curve on the target metric."""
        thresholds = tuple(self.A * threshold + self.B for threshold in item.thresholds or ())
        return replace(item, slope=item.slope / self.A, thresholds=thresholds)


@dataclass(frozen=True, eq=False)
class Quadrature:
    theta: Floats
    weights: Floats

    @classmethod
    def normal(cls, mean: float, sd: float) -> Quadrature:
        z = np.linspace(-5, 5, 101)
        return cls(mean + sd * z, np.exp(-(z**2) / 2))


def match_means(source_mean: float, target_mean: float, A: float) -> Constants:
    return Constants(float(A), float(target_mean - A * source_mean))


def thresholds(items: Sequence[ItemModel]) -> Floats:
    return np.array([threshold for item in items for threshold in item.thresholds or ()])


def match_moments(
    method: Literal["mean_mean", "mean_sigma"],
    source: Sequence[ItemModel],
    target: Sequence[ItemModel],
    A: float | None = None,
) -> Constants:
    """Loyd and Hoover's (1980) or Marco's (1977) constants. `A`, if given, is held."""
    old, new = thresholds(source), thresholds(target)
    if A is None and method == "mean_sigma":
        A = float(new.std() / old.std())
    elif A is None:
        A = sum(item.slope for item in source) / sum(item.slope for item in target)
    return match_means(old.mean(), new.mean(), A)


def curve_gaps(
    source: Sequence[ItemModel], target: Sequence[ItemModel], link: Constants, on_target: Quadrature
) -> Floats:
    """For each item, the RMSD left between its two expected scores, as shares of the maximum."""
    old, new, theta = ItemSet.of(source), ItemSet.of(target), on_target.theta
    apart = old.expected_scores((theta - link.B) / link.A) - new.expected_scores(theta)
    return np.sqrt(np.average(apart**2, axis=1, weights=on_target.weights)) / new.max_scores


def match_curves(
    method: Literal["haebara", "stocking_lord"],
    source: Sequence[ItemModel],
    target: Sequence[ItemModel],
    on_target: Quadrature,
    on_source: Quadrature | None = None,
    A: float | None = None,
) -> Constants:
    """Least squares between category curves (Haebara 1980) or test curves (Stocking, Lord 1983).

    With `on_source` the criterion is symmetric: it adds the same gaps on the source metric.
    `A`, if given, is held.
    """
    old, new = ItemSet.of(source), ItemSet.of(target)

    def constants(free: Floats) -> Constants:
        return Constants(float(np.exp(free[1])) if A is None else A, float(free[0]))

    def gap(old_theta: Floats, new_theta: Floats, weights: Floats) -> Floats:
        apart = np.exp(old.log_probabilities(old_theta)) - np.exp(new.log_probabilities(new_theta))
        if method == "stocking_lord":
            apart = old.row_scores @ apart
        return (apart * np.sqrt(weights / weights.sum())).ravel()

    def gaps(free: Floats) -> Floats:
        link = constants(free)
        parts = [gap((on_target.theta - link.B) / link.A, on_target.theta, on_target.weights)]
        if on_source:
            parts.append(gap(on_source.theta, link.A * on_source.theta + link.B, on_source.weights))
        return np.concatenate(parts)

    # Medians give a start that one wild item cannot throw where the curves are flat.
    unit = A or float(np.median(old.slopes / new.slopes))
    shift = np.median(thresholds(target) - unit * thresholds(source))
    start = [shift, np.log(unit)] if A is None else [shift]
    return constants(least_squares(gaps, start, xtol=1e-12, ftol=1e-12, gtol=1e-12).x)
