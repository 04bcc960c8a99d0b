"""Tables from a booklet's raw scores to reported scores."""

from typing import Literal

import polars as pl

from anchorline.bank.scales import ScoringMethod
from anchorline.errors import Invalid
from anchorline.irt.ability import Estimator
from anchorline.irt.ability.raw_scores import (
    from_any_pattern,
    raw_score_is_sufficient,
    summed_score_eap,
)
from anchorline.irt.item import ItemModel
from anchorline.schema import Document
from anchorline.scoring.scale_scorer import ScaleScorer
from anchorline.scoring.scorer import Scorer

MAX_RAW_SCORE = 4_000


class ScoreRow(Document):
    raw_score: int
    score: float | None
    se: float | None
    level: str | None
    theta: float | None
    theta_se: float | None


class ScaleTable(Document):
    method: ScoringMethod | Literal["summed_score_eap"]
    exact: bool
    """Every complete pattern with a row's raw score gets exactly that row's score."""
    items: int
    rows: list[ScoreRow]


class ScoreTable(Document):
    bank: str
    version: int
    booklet: str | None
    scales: dict[str, ScaleTable]
    """The scales on which the booklet has items that count."""

    def to_frame(self) -> pl.DataFrame:
        fields = {"raw_score": pl.Int64, "score": pl.Float64, "se": pl.Float64, "level": pl.String}
        schema = {"scale": pl.String, **fields, "theta": pl.Float64, "theta_se": pl.Float64}
        rows = [
            {"scale": name, **row.model_dump(), "method": table.method, "exact": table.exact}
            for name, table in self.scales.items()
            for row in table.rows
        ]
        return pl.DataFrame(rows, schema | {"method": pl.String, "exact": pl.Boolean})


def score_table(
    scorer: Scorer,
    booklet: str | None = None,
    method: ScoringMethod | None = None,
    group: str | None = None,
) -> ScoreTable:
    """The score for each raw score of a person who was given the whole booklet."""
    layout = scorer.layout.booklets[scorer.layout.find(booklet)]
    number = scorer.groups.find(group)
    scales = {
        name: _scale_table(scale, [scale.estimator.items.models[p] for p in places], method)
        for name, scale in scorer.scales.items()
        if len(places := scale.counted(layout, number))
    }
    return ScoreTable(bank=scorer.bank.id, version=scorer.version, booklet=layout.id, scales=scales)


def _scale_table(
    scorer: ScaleScorer, models: list[ItemModel], method: ScoringMethod | None
) -> ScaleTable:
    scale, exact = scorer.scale, raw_score_is_sufficient(models)
    if (top := sum(item.max_score for item in models)) > MAX_RAW_SCORE:
        raise Invalid(
            "table_too_large",
            f"The booklet's raw scores on scale {scale.id!r} run to {top:,}; a table can hold "
            f"them up to {MAX_RAW_SCORE:,}.",
        )
    if not exact and method not in (None, "eap"):
        raise Invalid(
            "raw_score_not_sufficient",
            f"On scale {scale.id!r} the booklet's items are not all of the Rasch family, so a raw "
            f"score has no one {method.upper()} estimate. Ask for 'eap', the summed-score EAP.",
        )
    method = method or scale.method
    estimator = Estimator(models, scale.prior.mean, scale.prior.sd)
    abilities = from_any_pattern(estimator, method) if exact else summed_score_eap(estimator)
    estimates = zip(abilities.theta.tolist(), abilities.se.tolist(), strict=True)
    rows = [
        ScoreRow(raw_score=raw, **scorer.reporting.report(theta, se))
        for raw, (theta, se) in enumerate(estimates)
    ]
    return ScaleTable(
        method=method if exact else "summed_score_eap", exact=exact, items=len(models), rows=rows
    )
