"""Newton's method on the conditional likelihood (Andersen 1972)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from anchorline.irt.arrays import Codes, Flags, Floats, Progress, no_progress
from anchorline.irt.cml.likelihood import conditional
from anchorline.irt.codes import checked_codes
from anchorline.irt.constraints import step_constraints
from anchorline.irt.item import ItemModel
from anchorline.irt.raw_scores import RawScores, informative
from anchorline.irt.steps import unbounded_steps, with_thresholds

MAX_ITERATIONS = 25  # Newton's method needs about five, unless an estimate is infinite.
_TOLERANCE = 1e-6
_LONGEST_STEP = 2.0
_UNIDENTIFIED_SE = 100.0
_UNBOUNDED_SD = 8.0  # Of the normal prior on a step that the data would send to infinity.


@dataclass(frozen=True, eq=False)
class ConditionalFit:
    items: tuple[ItemModel, ...]
    covariance: Floats
    """Of all thresholds, item after item; 0 for fixed ones."""
    unbounded: Flags
    """The thresholds that only a prior keeps finite."""
    log_likelihood: float
    iterations: int
    converged: bool
    moving: int
    """The item that is furthest from settled."""

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.abs(np.diag(self.covariance)))


def fit_cml(
    codes: Codes,
    models: Sequence[ItemModel],
    fixed: Flags,
    weights: Floats | None = None,
    max_iterations: int = MAX_ITERATIONS,
    progress: Progress = no_progress,
) -> ConditionalFit:
    """Estimate the items that are not fixed, starting from their thresholds if they have any.

    At least one person must be `informative`. If no item is fixed, the origin is the mean of the
    thresholds, each weighted by its share of the test's information.
    """
    codes = checked_codes(codes, models)
    rows = informative(codes, models)
    scores = RawScores.of(codes[rows], models, None if weights is None else weights[rows])
    slope, steps = models[0].slope, scores.steps
    offset, dense = step_constraints(models, fixed)
    offset, basis = offset * slope, sparse.csr_array(dense)
    start = scores.rough_difficulties(models)
    origin = _origin_weights(scores)
    if not fixed.any():
        start -= origin @ start
    difficulty = offset + basis @ np.linalg.solve(
        (basis.T @ basis).toarray(), (start - offset) @ basis
    )
    unbounded = unbounded_steps(models, fixed, scores.counts)
    # The prior is centred on the origin, wherever that is, so it too is indifferent to a shift.
    held = (np.eye(len(steps))[unbounded] - origin) / _UNBOUNDED_SD
    gauge = held[:0] if fixed.any() else origin[None] * np.sqrt(scores.counts.sum())
    penalty = np.vstack([held, gauge])

    best, step, iterations = -np.inf, np.zeros(len(steps)), 0
    while iterations < min(max_iterations, MAX_ITERATIONS):
        iterations += 1
        pulse = partial(progress, iterations / (iterations + 3))
        at = conditional(scores, difficulty + step, pulse)
        residuals = penalty @ (difficulty + step)
        objective = at.log_likelihood - residuals @ residuals / 2
        if objective < best - 1e-9 * abs(best):
            step /= 2
            continue
        best, difficulty, log_likelihood = objective, difficulty + step, at.log_likelihood
        curvature = basis.T @ (at.information + penalty.T @ penalty) @ basis
        curvature += 1e-9 * np.eye(len(curvature))
        step = basis @ np.linalg.solve(curvature, (at.gradient - residuals @ penalty) @ basis)
        if np.abs(step).max() < _TOLERANCE:
            break
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)

    covariance = basis @ np.linalg.inv(curvature) @ basis.T
    if not fixed.any():
        covariance -= origin @ covariance
        covariance -= (covariance @ origin)[:, None]
    unsettled = np.abs(step) / _TOLERANCE + np.abs(np.diag(covariance)) / _UNIDENTIFIED_SE**2
    return ConditionalFit(
        items=with_thresholds(models, fixed, difficulty / slope),
        covariance=covariance / slope**2,
        unbounded=unbounded,
        log_likelihood=float(log_likelihood),
        iterations=iterations,
        converged=bool(unsettled.max() < 1.01),
        moving=int(steps.item[unsettled.argmax()]),
    )


def _origin_weights(scores: RawScores) -> Floats:
    """By step, summing to 1: its covariance with its item's score, times the item's takers."""
    steps = scores.steps
    counts, values = scores.counts + 1e-9, np.arange(scores.counts.shape[1])
    deviations = counts * (values - (counts @ values / counts.sum(axis=1))[:, None])
    weights = -deviations.cumsum(axis=1)[steps.item, steps.score - 1]
    return weights / weights.sum()
