"""The coordinate in which a population SD is sampled.

A logit would stretch the neighbourhood of 0 into a long tail, where the chains of a small sample
wander. This map is log(1 + SD), rounded off only within about `width` of either bound.
"""

from dataclasses import dataclass

import numpy as np

from anchorline.irt.arrays import Floats


@dataclass(frozen=True, eq=False)
class SdMap:
    """From the real line onto (0, bound). The last axis of every array runs over the groups."""

    bound: float
    width: Floats

    @property
    def _end(self) -> Floats:
        return np.log1p(self.bound) / self.width

    def sd(self, u: Floats) -> Floats:
        return np.expm1(self.width * (np.logaddexp(0, u) - np.logaddexp(0, u - self._end)))

    def coordinate(self, sd: Floats) -> Floats:
        level = np.clip(np.log1p(sd) / self.width, 1e-9, self._end - 1e-9)
        return level + np.log(np.expm1(-level) / np.expm1(level - self._end))

    def log_slope(self, u: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """log(d SD / du), and its derivative."""
        end = self._end
        low, high = np.logaddexp(0, -u), np.logaddexp(0, u - end)
        inner = np.log(-self.width * np.expm1(-end)) - low - high
        return inner + np.log1p(sd), np.exp(inner) + np.exp(-high) - np.exp(-low)

    def suited_to(self, u: Floats, error: Floats) -> SdMap:
        """The map whose width suits a posterior with the SD `error` around `u` here."""
        low, high = np.log1p(self.sd(np.array([u - error, u + error])))
        # Against its bound a posterior has an exponential tail, where chains would stick.
        parts = np.where(self.sd(u) > 0.95 * self.bound, 1.8, 3)
        return SdMap(self.bound, np.maximum((high - low) / parts, 1e-9))
