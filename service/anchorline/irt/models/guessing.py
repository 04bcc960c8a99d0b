"""The three-parameter logistic model (Birnbaum 1968)."""

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.models.family import Family, log_sigmoid

_LEAST_ODDS = 1e-304


class Guessing(Family):
    """P(1) = c + (1 − c)·σ(slope·θ + d), with the parameters (slope, d, logit c)."""

    def pack(self, values: Floats) -> Floats:
        slope, threshold, guess = values.T
        logit = np.log(np.maximum(guess / (1 - guess), _LEAST_ODDS))
        return np.column_stack([slope, -slope * threshold, logit])

    def unpack(self, parameters: Floats) -> Floats:
        slope, intercept, logit = parameters.T
        return np.column_stack([slope, -intercept / slope, np.exp(log_sigmoid(logit))])

    def log_probabilities(self, parameters: Floats, theta: Floats) -> Floats:
        z, logit = _logits(parameters, theta)
        wrong = log_sigmoid(-z) + log_sigmoid(-logit)
        return np.stack([wrong, wrong + np.logaddexp(logit, z - log_sigmoid(-logit))], axis=1)

    def gradients(self, parameters: Floats, theta: Floats, log_p: Floats) -> Floats:
        z, logit = _logits(parameters, theta)
        by_z = _by_logit(z, log_p)
        by_guess = _by_logit(np.broadcast_to(logit, z.shape), log_p)
        return np.stack([by_z * theta, by_z, by_guess], axis=1)

    def theta_derivatives(self, parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
        z, _ = _logits(parameters, theta)
        by_z = _by_logit(z, self.log_probabilities(parameters, theta))
        bend = -np.tanh(z / 2)[:, None]
        second = by_z * (bend - by_z)
        second[:, 0] = -np.exp(log_sigmoid(z) + log_sigmoid(-z))
        slope = parameters[:, :1, None]
        return slope * by_z, slope**2 * second


def _logits(parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
    return parameters[:, :1] * theta + parameters[:, 1:2], parameters[:, 2:]


def _by_logit(logit: Floats, log_p: Floats) -> Floats:
    """d log P / d logit for either logit in P(0) = σ(−z)·σ(−logit c)."""
    log_share = log_sigmoid(logit)
    return np.stack([-np.exp(log_share), np.exp(log_share + log_p[:, 0] - log_p[:, 1])], axis=1)
