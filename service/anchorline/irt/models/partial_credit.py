"""The generalised partial credit model (Muraki 1992), and with it 2PL, Rasch, PCM and RSM."""

from functools import cache

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.models.family import Family


class PartialCredit(Family):
    """P(k) ∝ exp(k·slope·θ + d_k), with d_0 = 0 and d_k = −slope·(b_1 + … + b_k)."""

    sufficient = True

    def pack(self, values: Floats) -> Floats:
        slope = values[:, :1]
        return np.hstack([slope, np.cumsum(-slope * values[:, 1:-1], axis=1)])

    def unpack(self, parameters: Floats) -> Floats:
        slope = parameters[:, :1]
        return np.hstack([slope, -np.diff(parameters[:, 1:], prepend=0, axis=1) / slope])

    def log_probabilities(self, parameters: Floats, theta: Floats) -> Floats:
        # Categories come first, so that each operation runs over one long stretch of memory.
        items, categories = parameters.shape
        lines = np.zeros((categories, items, 2))
        lines[:, :, 0] = np.arange(categories)[:, None] * parameters[:, 0]
        lines[1:, :, 1] = parameters[:, 1:].T
        logits = lines @ np.array([theta, np.ones(len(theta))])
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits.swapaxes(0, 1)

    def gradients(self, parameters: Floats, theta: Floats, log_p: Floats) -> Floats:
        p = np.exp(log_p)
        items, categories, nodes = p.shape
        gradients = np.empty((items, categories, categories, nodes))
        np.multiply(_residuals(p), theta, out=gradients[:, 0])
        np.subtract(_identity(categories)[1:], p[:, 1:, None, :], out=gradients[:, 1:])
        return gradients

    def theta_derivatives(self, parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
        p = np.exp(self.log_probabilities(parameters, theta))
        first = parameters[:, :1, None] * _residuals(p)
        second = -(p * first**2).sum(axis=1, keepdims=True)
        return first, second.repeat(p.shape[1], axis=1)

    def information(self, parameters: Floats, theta: Floats) -> Floats:
        """The curvature, which is the same for every score."""
        return -self.theta_derivatives(parameters, theta)[1][:, 0]

    def step_multiples(self, max_score: int) -> Floats:
        return np.arange(1.0, max_score + 1)


def _residuals(p: Floats) -> Floats:
    """Each score less the expected score, summed so that nothing cancels in the far tails."""
    return _gaps(p.shape[1]) @ p


@cache
def _identity(categories: int) -> Floats:
    return np.eye(categories)[:, :, None]


@cache
def _gaps(categories: int) -> Floats:
    """Each score less each other."""
    scores = np.arange(categories, dtype=float)
    return scores[:, None] - scores
