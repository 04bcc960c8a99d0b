"""The result document of a calibration. Parameters are in each scale's own D."""

from typing import Literal

from pydantic import Field

from anchorline.calibration.options import CalibrationOptions
from anchorline.evidence.gather import Evidence
from anchorline.schema import Document, Finding


class Values(Document):
    """A number for each parameter that the item's model has."""

    a: float | None = None
    b: float | None = None
    c: float | None = None
    thresholds: list[float] | None = None


class Interval(Document):
    """The central 95% of a posterior."""

    lower: Values
    upper: Values


class ChiSquare(Document):
    statistic: float
    df: int
    p: float


class Curve(Document):
    """Observed against expected item score, as shares of the maximum, among the item's takers."""

    theta: list[float]
    observed: list[float]
    expected: list[float]
    persons: list[float]


class GroupFit(Document):
    n: int
    rmsd: float
    md: float


class GroupParameters(Values):
    se: Values | None = None
    """None for parameters that the bank already had."""
    flags: list[str] = Field(default_factory=list)


class Drift(Document):
    """What the data say about parameters that were held fixed or shared."""

    rmsd: float
    """Among the item's takers."""
    md: float
    displacement: float
    """How far the difficulty would move in θ if the item were freed; positive is harder."""
    test: ChiSquare
    """The score test of the item's parameters."""


class ItemResult(Values):
    status: Literal["anchor", "released", "estimated", "excluded"]
    reason: str | None = None
    """Why the item was excluded."""
    se: Values | None = None
    interval: Interval | None = None
    previous: Values | None = None
    """The bank's parameters, where these replace them."""
    n: int
    """Persons who answered or omitted the item."""
    rmsd: float | None = None
    md: float | None = None
    chi_square: ChiSquare | None = None
    infit: float | None = None
    outfit: float | None = None
    curve: Curve | None = None
    drift: Drift | None = None
    """For an anchor; for a released one, at the time of its release."""
    group_fit: dict[str, GroupFit] | None = None
    groups: dict[str, GroupParameters] | None = None
    """Parameters for the groups in which the item misfits."""
    unused_categories: list[int] | None = None
    flags: list[str] = Field(default_factory=list)


class Population(Document):
    mean: float
    sd: float
    mean_se: float | None = None
    sd_se: float | None = None
    sd_interval: tuple[float, float] | None = None
    persons: int
    theta: list[float]
    weights: list[float]
    """The share of the population at each `theta`."""


class Release(Document):
    item: str
    group: str | None = None
    """Set when the item got parameters for this group alone."""
    requested: bool = False
    """Named in `release`, and not found by the review."""
    evidence: Drift | None = None
    shift: float | None = None
    """How far this release moved the population mean, in reported points."""


class Link(Document):
    retained: int
    estimated: int
    total: int
    weak: bool
    error: float | None = None
    """The linking error in reported points, by a jackknife over the retained anchors."""
    displacement_limit: float | None = None
    """The displacement in θ above which the review counts a misfit as large."""
    shift: float = 0.0
    """How far all releases together moved the population mean, in reported points."""


class ConnectedSet(Document):
    """Items that share persons, directly or by a chain."""

    items: list[str]
    booklets: list[str]
    anchors: int
    persons: int
    calibrated: bool


class Diagnostics(Document):
    max_rhat: float
    min_ess: float
    divergences: int
    traces: dict[str, list[list[float]]] = Field(default_factory=dict)
    """Thinned draws, chain by chain, of σ and the parameters that mixed worst."""


class ScaleResult(Document):
    converged: bool
    iterations: int
    log_likelihood: float
    """Without the priors; conditional under CML."""
    population: Population
    """All groups together."""
    population_model: Literal["histogram", "normal", "fixed"]
    groups: dict[str, Population] | None = None
    reliability: float
    separation: float
    link: Link | None = None
    """None for a calibration without anchors."""
    releases: list[Release] = Field(default_factory=list)
    design: list[ConnectedSet]
    diagnostics: Diagnostics | None = None
    warnings: list[str]
    """The messages of this scale's findings."""
    items: dict[str, ItemResult]


class CalibrationResult(Document):
    bank: str
    options: CalibrationOptions
    persons: int
    findings: list[Finding]
    scales: dict[str, ScaleResult]
    evidence: Evidence | None = None
