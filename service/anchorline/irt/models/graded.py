"""The graded response model (Samejima 1969)."""

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.models.family import Family, log_sigmoid

_LEAST_GAP = 1e-100


class Graded(Family):
    """P(x ≥ k) = σ(z_k), with z_k = slope·θ + d_k and falling intercepts d_k = −slope·b_k.

    A category's probability is taken as σ(z_k)·σ(−z_k+1)·(1 − exp(d_k+1 − d_k)), which loses no
    digits in the tails. Intercepts out of order make the category between them all but impossible.
    """

    ordered = True

    def pack(self, values: Floats) -> Floats:
        slope = values[:, :1]
        return np.hstack([slope, -slope * values[:, 1:-1]])

    def unpack(self, parameters: Floats) -> Floats:
        slope = parameters[:, :1]
        return np.hstack([slope, -parameters[:, 1:] / slope])

    def log_probabilities(self, parameters: Floats, theta: Floats) -> Floats:
        z = _logits(parameters, theta)
        log_p = _by_category(log_sigmoid(z), log_sigmoid(-z))
        log_p[:, 1:-1] += np.log(-np.expm1(-_gaps(parameters)))
        return log_p

    def gradients(self, parameters: Floats, theta: Floats, log_p: Floats) -> Floats:
        above, below = _tails(parameters, theta)
        items, categories, nodes = log_p.shape
        gradients = np.zeros((items, categories, categories, nodes))
        gradients[:, 0] = _by_category(below, -above) * theta
        steps = np.arange(1, categories)
        gradients[:, steps, steps] = below
        gradients[:, steps, steps - 1] = -above
        gaps = _gaps(parameters)
        by_gap = np.exp(-gaps) / -np.expm1(-gaps)
        gradients[:, steps[:-1], steps[:-1]] += by_gap
        gradients[:, steps[1:], steps[:-1]] -= by_gap
        return gradients

    def theta_derivatives(self, parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
        above, below = _tails(parameters, theta)
        slope = parameters[:, :1, None]
        bend = -above * below
        return slope * _by_category(below, -above), slope**2 * _by_category(bend, bend)


def _logits(parameters: Floats, theta: Floats) -> Floats:
    return parameters[:, :1, None] * theta + parameters[:, 1:, None]


def _tails(parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
    z = _logits(parameters, theta)
    return np.exp(log_sigmoid(z)), np.exp(log_sigmoid(-z))


def _gaps(parameters: Floats) -> Floats:
    return np.maximum(-np.diff(parameters[:, 1:], axis=1), _LEAST_GAP)[:, :, None]


def _by_category(lower: Floats, upper: Floats) -> Floats:
    """For each category, the term of its lower boundary plus that of its upper boundary."""
    items, steps, nodes = lower.shape
    terms = np.zeros((items, steps + 1, nodes))
    terms[:, 1:] = lower
    terms[:, :-1] += upper
    return terms
