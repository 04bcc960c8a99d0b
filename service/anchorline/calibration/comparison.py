"""Two calibrations of the same responses, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from anchorline.calibration.result import CalibrationResult, ItemResult, Values
from anchorline.errors import Invalid
from anchorline.schema import Document

# For each method, the columns of its abilities and the estimators that they hold.
_ESTIMATORS = {
    "em": {"theta": "EAP"},
    "cml": {"ml": "ML", "theta": "WLE"},
    "mcmc": {"theta": "posterior mean"},
}


@dataclass(frozen=True, eq=False)
class Contender:
    id: str
    result: CalibrationResult
    abilities: pl.DataFrame | None
    """None once they have been deleted."""


class AbilityCurve(Document):
    """The mean ability estimate of the persons at each mean item score, rounded to 0.01."""

    estimator: str
    mean_score: list[float]
    theta: list[float]
    persons: list[int]


class Side(Document):
    calibration: str
    method: str
    converged: bool
    mean: float
    sd: float
    abilities: list[AbilityCurve]


class ParameterPair(Document):
    item: str
    parameter: str
    """`a`, `b`, `c`, or `threshold 1` and so on."""
    first: float
    second: float
    first_se: float | None
    """None for an anchor."""
    second_se: float | None
    difference: float
    """The second less the first."""

    @property
    def is_threshold(self) -> bool:
        return self.parameter not in ("a", "c")


class Agreement(Document):
    """Of the thresholds and b parameters that at least one calibration estimated."""

    thresholds: int
    mean_difference: float
    rms_difference: float
    largest_difference: float


class ScaleComparison(Document):
    first: Side
    second: Side
    agreement: Agreement | None
    parameters: list[ParameterPair]
    unmatched: list[str]
    """Items that only one calibration has parameters for, or not the same ones."""


class Comparison(Document):
    bank: str
    scales: dict[str, ScaleComparison]


def compare(first: Contender, second: Contender) -> Comparison:
    shared = [name for name in first.result.scales if name in second.result.scales]
    if not shared:
        raise Invalid("no_common_scale", "The two calibrations have no scale in common.")
    scales = {name: _compare_scale(name, first, second) for name in shared}
    return Comparison(bank=first.result.bank, scales=scales)


def _compare_scale(scale: str, first: Contender, second: Contender) -> ScaleComparison:
    ours, theirs = (
        {name: item for name, item in each.result.scales[scale].items.items() if _named(item)}
        for each in (first, second)
    )
    matched = [
        n for n in ours if n in theirs and _named(ours[n]).keys() == _named(theirs[n]).keys()
    ]
    pairs = [pair for name in matched for pair in _pairs(name, ours[name], theirs[name])]
    return ScaleComparison(
        first=_side(scale, first),
        second=_side(scale, second),
        agreement=_agreement(pairs),
        parameters=pairs,
        unmatched=sorted((ours.keys() | theirs.keys()) - set(matched)),
    )


def _named(values: Values | None) -> dict[str, float]:
    if values is None:
        return {}
    steps = {f"threshold {k}": value for k, value in enumerate(values.thresholds or [], 1)}
    return values.model_dump(include={"a", "b", "c"}, exclude_none=True) | steps


def _pairs(item: str, first: ItemResult, second: ItemResult) -> Iterator[ParameterPair]:
    others, first_errors, second_errors = _named(second), _named(first.se), _named(second.se)
    for parameter, value in _named(first).items():
        yield ParameterPair(
            item=item,
            parameter=parameter,
            first=value,
            second=others[parameter],
            first_se=first_errors.get(parameter),
            second_se=second_errors.get(parameter),
            difference=others[parameter] - value,
        )


def _agreement(pairs: list[ParameterPair]) -> Agreement | None:
    gaps = np.array([p.difference for p in pairs if p.is_threshold and (p.first_se or p.second_se)])
    if not len(gaps):
        return None
    return Agreement(
        thresholds=len(gaps),
        mean_difference=gaps.mean(),
        rms_difference=np.sqrt((gaps**2).mean()),
        largest_difference=gaps[np.abs(gaps).argmax()],
    )


def _side(scale: str, contender: Contender) -> Side:
    fit, method = contender.result.scales[scale], contender.result.options.method
    curves = []
    if contender.abilities is not None:
        own = contender.abilities.filter(pl.col("scale") == scale)
        for column, estimator in _ESTIMATORS[method].items():
            by_score = own.drop_nulls(column).group_by(pl.col("mean_score").round(2))
            points = by_score.agg(theta=pl.col(column).mean(), persons=pl.len()).sort("mean_score")
            curves.append(AbilityCurve(estimator=estimator, **points.to_dict(as_series=False)))
    return Side(
        calibration=contender.id,
        method=method,
        converged=fit.converged,
        mean=fit.population.mean,
        sd=fit.population.sd,
        abilities=curves,
    )
