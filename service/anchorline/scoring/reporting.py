"""From θ to what is reported: the score, its level and its status."""

from bisect import bisect_right
from decimal import ROUND_FLOOR, Decimal
from math import inf, isnan
from typing import Any, get_args

import numpy as np

from anchorline.bank.scales import Scale
from anchorline.irt.arrays import Floats, Indices
from anchorline.scoring.answers import Status

ENOUGH_RESPONSES = 5
STATUSES: tuple[Status, ...] = get_args(Status)
OK, FEW_RESPONSES, INCOMPLETE, NO_FINITE_ESTIMATE, NO_RESPONSES = range(len(STATUSES))


def status_of(counted: Any, not_reached: Any, has_score: Any, incomplete_share: float) -> Any:
    """The index into STATUSES of the gravest status that applies, for numbers or arrays of them."""
    incomplete = not_reached > incomplete_share * (counted + not_reached) + 1e-9
    status = FEW_RESPONSES * (counted < ENOUGH_RESPONSES)
    status += incomplete * (INCOMPLETE - status)
    status += (1 - has_score) * (NO_FINITE_ESTIMATE - status)
    return status + (counted == 0) * (NO_RESPONSES - status)


def settled(theta: Any) -> Any:
    """θ, but exactly a round number where it differs from one only by numerical error.

    A symmetric pattern can lie exactly on a level's cut; its last digit must not pick the level.
    """
    nearest = (theta * 1e4 + 0.5) // 1 / 1e4
    close = abs(theta - nearest) < 1e-9
    return close * nearest + (1 - close) * theta


class Reporting:
    """A scale's reported scores and levels."""

    def __init__(self, scale: Scale) -> None:
        self.slope, self.intercept = scale.slope, scale.intercept
        self.low, self.high = scale.range or (-inf, inf)
        self.starts = [-inf if level.start is None else level.start for level in scale.levels]
        self.level_names = (None, *(level.name for level in scale.levels))
        """By level number: 0 stands for no level."""

    def report(self, theta: float, se: float, with_level: bool = True) -> dict[str, Any]:
        """`score`, `se`, `level`, `theta` and `theta_se`: all null if θ is NaN."""
        if isnan(theta):
            return dict.fromkeys(("score", "se", "level", "theta", "theta_se"))
        theta = settled(theta)
        score = min(max(self.slope * theta + self.intercept, self.low), self.high)
        return {
            "score": score,
            "se": se * self.slope,
            "level": self.level(score) if with_level else None,
            "theta": theta,
            "theta_se": se,
        }

    def scores(self, theta: Floats) -> Floats:
        return np.clip(self.slope * theta + self.intercept, self.low, self.high)

    def level(self, score: float) -> str | None:
        return self.level_names[bisect_right(self.starts, score)]

    def level_numbers(self, scores: Floats) -> Indices:
        return np.searchsorted(self.starts, scores, side="right")


def shown(score: float, digits: int = 1) -> str:
    """A score with fewer digits: cut, so that it never reads as the next level."""
    return f"{Decimal(str(score)).quantize(Decimal(10) ** -digits, ROUND_FLOOR):f}"
