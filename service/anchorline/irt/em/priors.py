"""Priors on item parameters."""

from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.models.family import Family, log_sigmoid

Normal = tuple[float, float]


@dataclass(frozen=True)
class ItemPriors:
    """Each prior is flat when left out."""

    slope: Normal | None = None
    threshold: Normal | None = None
    logit: Normal | None = None
    """(θ, SD): each step's logit at that θ is normal around 0. Unlike a prior on thresholds,
    this lets a slope pass through 0."""
    guess: tuple[float, float] | None = None
    """The α and β of a beta prior on c."""

    @classmethod
    def weak(cls, centre: float, unit: float) -> ItemPriors:
        """Enough to keep estimates finite, on a scale whose persons lie around centre ± unit."""
        return cls(slope=(1.5 / unit, 3 / unit), logit=(centre, 10.0), guess=(5.0, 17.0))

    def evaluate(
        self, family: Family, parameters: Floats, max_score: int
    ) -> tuple[Floats, Floats, Floats]:
        """Each item's log density, its gradient, and its (Gauss-Newton) negative Hessian."""
        items, size = parameters.shape
        value, gradient = np.zeros(items), np.zeros((items, size))
        curvature = np.zeros((items, size, size))
        for residuals, jacobian in self._normal_terms(family, parameters, max_score):
            value -= 0.5 * (residuals**2).sum(axis=1)
            gradient -= (residuals[:, None, :] @ jacobian)[:, 0]
            curvature += jacobian.mT @ jacobian
        if self.guess and size > max_score + 1:
            right, wrong, logit = self.guess[0] - 1, self.guess[1] - 1, parameters[:, -1]
            guess = np.exp(log_sigmoid(logit))
            value += right * log_sigmoid(logit) + wrong * log_sigmoid(-logit)
            gradient[:, -1] += right - (right + wrong) * guess
            curvature[:, -1, -1] += (right + wrong) * guess * (1 - guess)
        return value, gradient, curvature

    def _normal_terms(
        self, family: Family, parameters: Floats, max_score: int
    ) -> list[tuple[Floats, Floats]]:
        """Standardised residuals (items × n), each with its Jacobian ([items ×] n × P)."""
        terms: list[tuple[Floats, Floats]] = []
        if not (self.slope or self.logit or self.threshold):
            return terms
        identity, steps = np.eye(parameters.shape[1]), slice(1, max_score + 1)
        if self.slope:
            mean, sd = self.slope
            terms.append(((parameters[:, :1] - mean) / sd, identity[:1] / sd))
        if self.logit:
            theta, sd = self.logit
            multiples = family.step_multiples(max_score)[:, None]
            linear = (identity[steps] + multiples * theta * identity[0]) / (multiples * sd)
            terms.append((parameters @ linear.T, linear))
        if self.threshold:
            mean, sd = self.threshold
            residuals = (family.unpack(parameters)[:, steps] - mean) / sd
            terms.append((residuals, family.unpack_jacobian(parameters)[:, steps] / sd))
        return terms
