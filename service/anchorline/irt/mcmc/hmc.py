"""Hamiltonian Monte Carlo around a normal approximation, with all chains moving together.

The motion under the approximation is a rotation and is taken exactly; only the remainder of the
density needs small steps (Shahbaba, Lan, Johnson and Neal 2014). The nearer the posterior is to
normal, the fewer gradients a draw costs.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Flags, Floats

Density = Callable[[Floats], tuple[Floats, Floats]]
"""From points, as rows, to their log densities and gradients."""

WARM_UP = 300
_ACCEPTANCE = 0.9
_STEP_RANGE = np.log([0.02, 2.0])
_NEAR_NORMAL_STEP = 0.5
_DIVERGENT = 1000.0  # An error in the energy.


@dataclass(frozen=True, eq=False)
class Approximation:
    """The distribution of `centre + x @ root` for a standard normal x."""

    centre: Floats
    root: Floats

    @classmethod
    def at_mode(cls, density: Density, start: Floats) -> Approximation:
        """By Newton's method, with the Hessian from differences of the gradient."""
        point, lengths = start, 0.5 ** np.arange(8)[:, None]
        for _ in range(50):
            _, gradients = density(point + 1e-5 * np.eye(len(point) + 1, len(point), -1))
            curvature = (gradients[0] - gradients[1:]) / 1e-5
            values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
            root = (vectors / np.sqrt(np.maximum(np.abs(values), 1e-3))).T
            step = root @ gradients[0] @ root
            if step @ gradients[0] < 0.1:
                return cls(point + step / max(1, np.abs(step).max()), root)
            trials = point + lengths * step / max(1, np.abs(step).max() / 2)
            point = trials[density(trials)[0].argmax()]
        return cls(point, root)

    @property
    def sd(self) -> Floats:
        return np.linalg.norm(self.root, axis=0)

    def adapted(self, points: Floats) -> Approximation:
        """Moved towards the moments of `points`, as far as their number warrants."""
        trust = len(points) / (len(points) + 5 * len(self.centre))
        covariance = trust * np.cov(points.T) + (1 - trust) * self.root.T @ self.root
        centre = trust * points.mean(axis=0) + (1 - trust) * self.centre
        return Approximation(centre, np.linalg.cholesky(covariance).T.astype(float))


@dataclass(frozen=True, eq=False)
class Transition:
    points: Floats
    """Chains × dimensions."""
    divergent: Flags


def sample(
    density: Density, normal: Approximation, chains: int, rng: np.random.Generator
) -> Iterator[Transition]:
    """Endless transitions from dispersed starts. The first `WARM_UP` of them tune the sampler."""
    walk = _Walk(density, normal, rng.uniform(-2, 2, (chains, len(normal.centre))), rng)
    visited = []
    for transition in walk.tune(WARM_UP // 2, 0.25):
        visited.append(transition.points)
        yield transition
    if walk.step < _NEAR_NORMAL_STEP:
        normal = normal.adapted(np.concatenate(visited[WARM_UP // 10 :]))
    x = (visited[-1] - normal.centre) @ np.linalg.inv(normal.root)
    walk, step = _Walk(density, normal, x, rng), walk.step
    yield from walk.tune(WARM_UP // 2, step)
    while True:
        yield walk.move()


class _Walk:
    """The chains' state, in the coordinates where the approximation is standard normal."""

    def __init__(
        self, density: Density, normal: Approximation, x: Floats, rng: np.random.Generator
    ) -> None:
        self.density, self.normal, self.rng = density, normal, rng
        self.x, (self.value, self.force) = x, self._remainder(x)
        self.step = self.acceptance = 1.0

    def tune(self, iterations: int, step: float) -> Iterator[Transition]:
        """Find the step size by stochastic approximation, and average its later values."""
        logs = [np.log(step)]
        for iteration in range(iterations):
            self.step = np.exp(logs[-1])
            yield self.move()
            change = 2 * (self.acceptance - _ACCEPTANCE) / np.sqrt(iteration + 4)
            logs.append(np.clip(logs[-1] + change, *_STEP_RANGE))
        self.step = np.exp(np.mean(logs[iterations // 2 :]))

    def move(self) -> Transition:
        """A quarter turn would give an independent draw under a normal posterior. A little more
        makes the errors of neighbouring draws cancel in the mean, at no cost to the tails."""
        angle = self.rng.uniform(1.6, 2.2)
        steps = int(np.ceil(angle / (self.step * self.rng.uniform(0.6, 1.4))))
        size = angle / steps
        cos, sin = np.cos(size), np.sin(size)
        x, force, momentum = self.x, self.force, self.rng.standard_normal(self.x.shape)
        before = (momentum**2).sum(axis=1) / 2 - self.value
        with np.errstate(all="ignore"):  # A divergent trajectory may overflow; it is rejected.
            for _ in range(steps):
                momentum = momentum + size / 2 * force
                x, momentum = cos * x + sin * momentum, cos * momentum - sin * x
                value, force = self._remainder(x)
                momentum += size / 2 * force
            error = (momentum**2).sum(axis=1) / 2 - value - before
        divergent = ~(np.abs(error) < np.inf) | (error > _DIVERGENT)
        chance = np.exp(-np.where(divergent, np.inf, np.maximum(error, 0)))
        moved = self.rng.random(len(x)) < chance
        self.x[moved], self.value[moved], self.force[moved] = x[moved], value[moved], force[moved]
        self.acceptance = chance.mean()
        return Transition(self.normal.centre + self.x @ self.normal.root, divergent)

    def _remainder(self, x: Floats) -> tuple[Floats, Floats]:
        """The log density, and the part of its gradient that the approximation lacks."""
        value, gradient = self.density(self.normal.centre + x @ self.normal.root)
        return value, gradient @ self.normal.root.T + x
