"""The interface of an item model."""

from abc import ABC, abstractmethod

import numpy as np

from anchorline.irt.arrays import Floats


class Family(ABC):
    """Operations on items of one model and one number of categories.

    `parameters` is items × P in slope-intercept form: the slope, one intercept for each score
    above 0, and then whatever else the model has. `theta` holds the nodes.
    """

    sufficient = False
    """log P(x) − log P(0) is slope·x·θ plus a constant, so Σ slope·x is sufficient for θ."""
    ordered = False
    """The intercepts must fall from one score to the next."""

    @abstractmethod
    def pack(self, values: Floats) -> Floats:
        """`parameters`, from rows of (slope, thresholds…, guess)."""

    @abstractmethod
    def unpack(self, parameters: Floats) -> Floats:
        """Rows of (slope, thresholds…, and the guess if there is one)."""

    @abstractmethod
    def log_probabilities(self, parameters: Floats, theta: Floats) -> Floats:
        """Items × categories × nodes; finite however far out θ lies."""

    @abstractmethod
    def gradients(self, parameters: Floats, theta: Floats, log_p: Floats) -> Floats:
        """d log P / d parameters, as items × P × categories × nodes."""

    @abstractmethod
    def theta_derivatives(self, parameters: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of log P in θ, each items × categories × nodes."""

    def information(self, parameters: Floats, theta: Floats) -> Floats:
        """Fisher information about θ, items × nodes."""
        first, _ = self.theta_derivatives(parameters, theta)
        return (np.exp(self.log_probabilities(parameters, theta)) * first**2).sum(axis=1)

    def unpack_jacobian(self, parameters: Floats) -> Floats:
        """Items × P × P: d unpack / d parameters, by central differences."""
        steps = 1e-6 * np.eye(parameters.shape[1])
        columns = [self.unpack(parameters + h) - self.unpack(parameters - h) for h in steps]
        return np.stack(columns, axis=2) / 2e-6

    def step_multiples(self, max_score: int) -> Floats:
        """How many times slope·θ stands beside each intercept."""
        return np.ones(max_score)


def log_sigmoid(z: Floats) -> Floats:
    """log(1 / (1 + exp(−z))); several times faster than SciPy's `log_expit`."""
    return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))
