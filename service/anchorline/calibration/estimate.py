"""What each estimation method hands back for one scale."""

from dataclasses import dataclass, field

import polars as pl

from anchorline.calibration.result import Diagnostics
from anchorline.irt.arrays import Floats
from anchorline.irt.em.state import Fit
from anchorline.schema import Finding


@dataclass(frozen=True, eq=False)
class Moments:
    """A population's mean and SD."""

    mean: float
    sd: float
    mean_se: float | None = None
    sd_se: float | None = None
    sd_interval: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    fit: Fit
    """The items at this method's estimates, with populations to match: see `fit_population`."""
    errors: list[Floats]
    """For each item, the standard errors of (slope, thresholds…, guess)."""
    converged: bool
    iterations: int
    log_likelihood: float
    pooled: Moments
    groups: list[Moments]
    intervals: list[Floats] | None = None
    """For each item, 2 × (slope, thresholds…): the lower and upper ends of a 95% interval."""
    diagnostics: Diagnostics | None = None
    findings: list[Finding] = field(default_factory=list)
    """Of the method's own. One with the code `not_converged` belongs here if it did not."""
    abilities: pl.DataFrame | None = None
    """A row for each person: `theta`, `theta_se` and any more. By default, the EAP."""
    draws: pl.DataFrame | None = None
