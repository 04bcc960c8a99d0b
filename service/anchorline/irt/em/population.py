"""The ability distribution of each group, as weights on a common grid of nodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from anchorline.irt.arrays import Flags, Floats

_LEAST_LOG_WEIGHT = -300.0
_NORMAL_SENSITIVITY = np.sqrt([1, 2])


@dataclass(frozen=True, eq=False)
class Populations(ABC):
    nodes: Floats
    """Evenly spaced and rising."""
    parameters: Floats
    """Groups × what the kind of distribution needs."""
    held: Flags
    """Groups × (mean, SD): the moments that are not estimated."""

    needs_overlap = False

    @abstractmethod
    def _log_density(self) -> Floats: ...

    @abstractmethod
    def step(
        self, mass: Floats, gradient: Floats, overlap: Floats | None, damping: float
    ) -> Floats:
        """Better `parameters`: the EM step with a `damping` of 1, and a bolder one with less."""

    @abstractmethod
    def gradient(self, mass: Floats) -> Floats:
        """Of the penalised log-likelihood in `parameters`."""

    @abstractmethod
    def along_axis(self) -> Floats:
        """Groups × parameters × 2: their derivatives in the origin and the unit of `rescaled`."""

    @property
    def spacing(self) -> float:
        return float(self.nodes[1] - self.nodes[0])

    def following(self) -> Flags:
        """The groups that are free to move along the axis."""
        return ~(self.held[:, 0] | self.held[:, 1])

    @abstractmethod
    def sensitivity(self) -> Floats:
        """For each parameter, the root of one person's information about it."""

    @abstractmethod
    def rescaled(self, origin: float, unit: float) -> Self:
        """The same distributions on the metric (θ − origin) / unit."""

    def penalty(self) -> float:
        return 0.0

    def tilts(self) -> Floats:
        """Groups × directions × nodes: the changes in log weight that standard errors allow for."""
        mean, sd = self.moments.T[:, :, None]
        z = np.clip((self.nodes - mean) / sd, -100, 100)
        return np.stack([z, z**2], axis=1)

    def stiffness(self, tilts: Floats) -> Floats:
        """Groups × directions × directions: the curvature of the penalty."""
        return np.zeros((len(tilts), tilts.shape[1], tilts.shape[1]))

    def bounded(self, parameters: Floats) -> Floats:
        """The nearest to these that are allowed."""
        return parameters

    @cached_property
    def log_weights(self) -> Floats:
        """Groups × nodes."""
        density = self._log_density()
        return density - np.logaddexp.reduce(density, axis=1, keepdims=True)

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @property
    @abstractmethod
    def moments(self) -> Floats:
        """Groups × (mean, SD)."""


def made_up_members(persons: Floats) -> Floats:
    """By group: the weight of a prior that keeps a handful of persons from becoming one point."""
    return np.where(persons < 10, 3.0, 0.0)


def moments(nodes: Floats, mass: Floats) -> Floats:
    """The mean and SD of `mass`, or of each of its rows."""
    total = np.maximum(mass @ np.ones(len(nodes)), 1e-300)
    mean = mass @ nodes / total
    variance = np.vecdot(mass, (nodes - mean[..., None]) ** 2) / total
    return np.array([mean, np.sqrt(variance + 1e-14)]).T


@dataclass(frozen=True, eq=False)
class Normals(Populations):
    """`parameters` are each group's mean and SD."""

    least: Floats | float = -np.inf
    """Groups × (mean, SD): lower bounds."""

    def _log_density(self) -> Floats:
        return -0.5 * self._z**2

    @property
    def _z(self) -> Floats:
        return (self.nodes - self.parameters[:, :1]) / self.parameters[:, 1:]

    @property
    def moments(self) -> Floats:
        return self.parameters

    def bounded(self, parameters: Floats) -> Floats:
        return np.where(self.held, self.parameters, np.maximum(parameters, self.least))

    def step(
        self, mass: Floats, gradient: Floats, overlap: Floats | None, damping: float
    ) -> Floats:
        sd = self.parameters[:, 1:]
        found = gradient * (sd / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300))
        # These are the posterior means of z and of z² − 1.
        shift, excess = found.T
        shift *= ~self.held[:, 0]
        excess[:] = np.sqrt(np.maximum(1 + excess - shift * shift, 1e-14)) - 1
        return self.parameters + sd * found

    def gradient(self, mass: Floats) -> Floats:
        z = self._z
        return np.vecdot(mass, [z, z * z - 1]).T / self.parameters[:, 1:]

    def along_axis(self) -> Floats:
        along = np.zeros((len(self.parameters), 2, 2))
        along[:, 0, 0], along[:, :, 1] = -1, -self.parameters * (self.parameters > self.least)
        return along

    def sensitivity(self) -> Floats:
        return _NORMAL_SENSITIVITY / self.parameters[:, 1:]

    def rescaled(self, origin: float, unit: float) -> Self:
        return replace(
            self,
            nodes=np.sort((self.nodes - origin) / unit),
            parameters=(self.parameters - [origin, 0]) / [unit, abs(unit)],
        )


@dataclass(frozen=True, eq=False)
class Histograms(Populations):
    """A multinomial over the nodes (Mislevy 1984). `parameters` are the log weights."""

    roughness: Floats | None = None
    """Groups × differences × nodes: the penalty is ½‖roughness · log weights‖²."""
    made_up: Floats | None = None
    """Groups × nodes: `made_up_members`, spread as the normal fit was. Set with `roughness`."""

    needs_overlap = True

    @classmethod
    def like(cls, normals: Normals) -> Histograms:
        return cls(normals.nodes, normals.log_weights, normals.held)

    def smoothed(self, persons: Floats, information: Floats) -> Self:
        """With a penalty on the third derivative of the log density, which is 0 for any normal.

        `persons` is by group, and `information` (groups × nodes) is that of one person's items.
        The penalty is slight where the data show the shape. It is firm in the tails and where the
        items measure little, since plain maximum likelihood sends the weight of perfect scores to
        the end of the grid, and firm throughout for a small group.
        """

        def midway(table: Floats) -> Floats:
            return (table[:, 1:-2] + table[:, 2:-1]) / 2

        mean, sd = self.moments.T[:, :, None]
        z, spacing = midway((self.nodes - mean) / sd), self.spacing / sd
        firmness = 0.05 * np.exp(np.minimum(z**2 / 2, 7))
        firmness *= 1 + (500 / np.maximum(persons[:, None], 15)) ** 2
        firmness += 1000 / (1 + midway(information) * sd**2) ** 4
        third = np.diff(np.eye(len(self.nodes)), 3, axis=0)
        return replace(
            self,
            roughness=np.sqrt(firmness / spacing**5)[:, :, None] * third,
            made_up=made_up_members(persons)[:, None] * self.weights,
        )

    def _log_density(self) -> Floats:
        return self.parameters

    @cached_property
    def moments(self) -> Floats:
        return moments(self.nodes, self.weights)

    def _bends(self) -> Floats:
        assert self.roughness is not None
        return self.roughness @ self.parameters[:, :, None]

    def penalty(self) -> float:
        if self.made_up is None:
            return 0.0
        return float(0.5 * (self._bends() ** 2).sum() - np.vdot(self.made_up, self.log_weights))

    def step(
        self, mass: Floats, gradient: Floats, overlap: Floats | None, damping: float
    ) -> Floats:
        """A Newton step in the log weights, on a curvature between the observed and EM's."""
        assert overlap is not None
        if self.made_up is not None:
            mass = mass + self.made_up
            overlap = overlap + self.made_up[:, :, None] * np.eye(len(self.nodes))
        expected = self.weights * mass.sum(axis=1, keepdims=True)
        diagonal = damping * np.maximum(mass, expected) + 1e-9
        curvature = (1 - damping) * overlap + diagonal[:, :, None] * np.eye(len(self.nodes))
        if self.roughness is not None:
            curvature += self.roughness.mT @ self.roughness
        curvature *= 1 + 1e-13 * np.eye(len(self.nodes))
        change = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
        for group in np.flatnonzero(self.held.any(axis=1)).tolist():
            change[group] += self._standardise(group, curvature[group], change[group])
        change /= np.maximum(1, (change * (self.weights > 1e-6)).max(axis=1, keepdims=True) / 2)
        if self.roughness is None:
            return np.maximum(self.log_weights + change, _LEAST_LOG_WEIGHT)
        return self.log_weights + change

    def gradient(self, mass: Floats) -> Floats:
        if self.made_up is not None:
            mass = mass + self.made_up
        gradient = mass - self.weights * mass.sum(axis=1, keepdims=True)
        if self.roughness is not None:
            gradient -= (self.roughness.mT @ self._bends())[:, :, 0]
        return gradient

    def along_axis(self) -> Floats:
        slope = np.gradient(self.parameters, self.spacing, axis=1, edge_order=2)
        along = np.stack([slope, slope * self.nodes], axis=2)
        return along - self.weights[:, None] @ along

    def following(self) -> Flags:
        """Without smoothing, the log weights are too ragged to have a slope."""
        return super().following() & (self.roughness is not None)

    def _standardise(self, group: int, curvature: Floats, change: Floats) -> Floats:
        """The least further change that keeps the held moments at mean 0 and variance 1."""
        powers = np.array([self.nodes, self.nodes**2 - 1])[self.held[group]]
        slopes = powers * self.weights[group]
        reach = np.linalg.solve(curvature, slopes.T)
        return reach @ np.linalg.lstsq(slopes @ reach, -slopes @ (1 + change))[0]

    def sensitivity(self) -> Floats:
        return np.sqrt(self.weights)

    def rescaled(self, origin: float, unit: float) -> Self:
        order = slice(None, None, 1 if unit > 0 else -1)
        return replace(
            self,
            nodes=(self.nodes[order] - origin) / unit,
            parameters=self.parameters[:, order],
            roughness=None if self.roughness is None else self.roughness[..., order],
            made_up=None if self.made_up is None else self.made_up[:, order],
        )

    def tilts(self) -> Floats:
        """Besides the mean and the SD, a change of skew and one of peakedness."""
        z, square = super().tilts().swapaxes(0, 1)
        bell = np.exp(-square / 2)
        return np.stack([z, square, z * bell, bell], axis=1)

    def stiffness(self, tilts: Floats) -> Floats:
        if self.roughness is None:
            return super().stiffness(tilts)
        bends = self.roughness @ tilts.mT
        return bends.mT @ bends
