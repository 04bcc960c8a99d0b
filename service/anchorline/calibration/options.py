"""What an admin can ask of a calibration."""

from typing import Annotated, Literal

from pydantic import Field

from anchorline.bank.document import BlankRule
from anchorline.schema import Document, Name

Positive = Annotated[float, Field(gt=0, le=1e6)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class NormalPrior(Document):
    mean: Annotated[float, Field(ge=-1000, le=1000)]
    sd: Annotated[float, Field(ge=0.001, le=1e6)]


class BetaPrior(Document):
    alpha: Annotated[float, Field(ge=1, le=1e6)]
    beta: Annotated[float, Field(ge=1, le=1e6)]


class Priors(Document):
    """Priors on the parameters of estimated items. One that is left out is flat."""

    a: NormalPrior | None = None
    """On the slope, in the scale's D."""
    b: NormalPrior | None = None
    """On b, and on each threshold."""
    c: BetaPrior | None = None


class Review(Document):
    """An item misfits when its misfit is both large and significant."""

    rmsd: Positive = 0.08
    """A misfit is large if the RMSD among the item's takers is above this."""
    displacement: Positive = 0.15
    """It is also large if the item would move by more than this many SDs of the scale's prior."""
    alpha: Probability = 0.001
    """It is significant if the score test's p is below this."""
    max_released_share: Annotated[float, Field(ge=0, le=1)] = 1 / 3
    """Releasing stops at this share of the anchors. If more misfit, the link is weak."""
    min_anchors: Annotated[int, Field(ge=1, le=20_000)] = 3
    """Fewer anchors than this make a weak link."""
    split_groups: bool = True
    """An item that misfits in one group gets parameters for that group alone."""


class PositionRule(Document):
    """A block position effect blocks publishing when it is both significant and large."""

    alpha: Probability = 0.01
    size: Probability = 0.05
    """The gap in proportion correct between early and late positions."""


class CalibrationOptions(Document):
    method: Literal["em", "cml", "mcmc"] = "em"
    """`cml` and `mcmc` are for the Rasch, partial credit and rating scale models."""
    scales: Annotated[list[Name], Field(min_length=1)] | None = None
    """By default, all that have responses. Each is calibrated by itself."""
    anchors: Literal["known", "none"] | list[Name] = "known"
    """`known` (every item that has parameters), `none`, or item ids."""
    population: Literal["histogram", "normal", "fixed"] | None = None
    """By default `histogram` with anchors and `normal` without; `fixed` is the scale's prior."""
    release: Literal["auto", "none"] | list[Name] = "auto"
    """`auto` (anchors that misfit get new parameters), `none`, or item ids."""
    priors: Literal["weak", "none"] | Priors = "weak"
    """`weak`, `none` (plain maximum likelihood), or priors on `a`, `b` and `c`."""
    group: Name | None = None
    """A column of the dataset. Each of its values has a population of its own."""
    weight: Name | None = None
    """A column of the dataset that holds case weights."""
    exclude: list[Name] = Field(default_factory=list)
    """Item ids to leave out."""
    blanks: BlankRule | None = None
    """By default the bank's rule, but `block` where that is `wrong`."""
    max_position: Annotated[int, Field(ge=1, le=20_000)] | None = None
    """Use only the blocks up to this position in each booklet."""
    max_iterations: Annotated[int, Field(ge=1, le=100_000)] = 2000
    review: Review = Review()
    position_effect: PositionRule = PositionRule()
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    draws: Annotated[int, Field(ge=10, le=100_000)] = 1000
    """MCMC draws kept from each chain."""
    chains: Annotated[int, Field(ge=1, le=64)] = 4
    sigma_max: Annotated[float, Field(ge=0.01, le=100)] = 10.0
    """The upper bound of the uniform prior on the population SD under MCMC."""
