"""Agreement between raters who scored the same responses."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from anchorline.bank.document import Bank
from anchorline.errors import Invalid, TooLarge
from anchorline.evidence.severity import rater_severity
from anchorline.irt.arrays import Floats, Indices
from anchorline.schema import Document

MAX_RATERS = 2000
ALPHA = 0.01  # For all raters together.
NOTABLE = 0.05  # Of the maximum score.


class Agreement(Document):
    pairs: int
    """Pairs of scores that two raters gave to one response."""
    agreement: float
    kappa: float | None
    """Cohen's. None where all scores are the same."""
    linear_kappa: float | None
    quadratic_kappa: float | None


class Rater(Agreement):
    severity: float
    """How much less than the median rater this one gives, as a share of the maximum score."""
    severity_se: float | None
    p: float | None
    flag: Literal["harsh", "lenient"] | None


class RaterAgreement(Document):
    responses: int
    """Those that two or more raters scored. Nothing else counts."""
    single_ratings: int
    overall: Agreement
    items: dict[str, Agreement]
    raters: dict[str, Rater]


@dataclass(frozen=True, eq=False)
class _Ratings:
    """Sorted by response, and within a response by rater id."""

    person: Indices
    item: Indices
    rater: Indices
    response: Indices
    score: Indices


def rater_agreement(bank: Bank, ratings: pl.DataFrame) -> RaterAgreement:
    """`ratings` has `person` and `rater` as text, `item` as the bank's index, and `score`.

    Of each pair of scores, the first is that of the rater whose id sorts first.
    """
    names = ratings["rater"].unique().sort()
    numbered = ratings.with_columns(
        pl.col("person").cast(pl.Enum(ratings["person"].unique().sort())).to_physical(),
        pl.col("rater").cast(pl.Enum(names)).to_physical(),
    )
    rescored = numbered.filter(pl.len().over("person", "item") > 1).sort("item", "person", "rater")
    if rescored.is_empty():
        raise Invalid("nothing_rescored", "No person's response to an item has two raters' scores.")
    raters = names.gather(rescored["rater"].unique().sort()).to_list()
    if len(raters) > MAX_RATERS:
        detail = f"There are {len(raters):,} raters, and the limit is {MAX_RATERS:,}."
        raise TooLarge("too_many_raters", detail)
    coded = rescored.select(
        pl.col("person", "item", "rater").rank("dense") - 1,
        pl.struct("item", "person").rle_id().alias("response"),
        "score",
    )
    found = _Ratings(*(column.to_numpy().astype(np.intp) for column in coded))
    items = [bank.items[j] for j in rescored["item"].unique().sort()]
    by_item, by_rater = _cross_tables(found)
    shares = found.score / np.array([item.max_score for item in items])[found.item]
    severities = rater_severity(found.person, found.response, found.rater, shares)
    return RaterAgreement(
        responses=found.response[-1] + 1,
        single_ratings=len(ratings) - len(rescored),
        overall=_agreement(by_item.sum(axis=0)),
        items={item.id: _agreement(table) for item, table in zip(items, by_item, strict=True)},
        raters={
            name: _rater(table, ALPHA / len(raters), *severity)
            for name, table, severity in zip(raters, by_rater, severities.tolist(), strict=True)
        },
    )


def _cross_tables(ratings: _Ratings) -> tuple[Floats, Floats]:
    """Counts of pairs: items × first score × second score, and raters × other's score × own."""
    size = ratings.score.max() + 1
    by_item = np.zeros((ratings.item.max() + 1, size, size))
    by_rater = np.zeros((ratings.rater.max() + 1, size, size))
    first = np.flatnonzero(np.diff(ratings.response, prepend=-1))[ratings.response]
    for score in np.unique(ratings.score):
        gave = (ratings.score == score).astype(float)
        before = gave.cumsum() - gave
        others = np.bincount(ratings.response, gave)[ratings.response] - gave
        np.add.at(by_item[:, score], (ratings.item, ratings.score), before - before[first])
        np.add.at(by_rater[:, score], (ratings.rater, ratings.score), others)
    return by_item, by_rater


def _agreement(table: Floats) -> Agreement:
    pairs = table.sum()
    chance = np.outer(table.sum(axis=1), table.sum(axis=0)) / pairs
    distance = np.abs(np.subtract.outer(*[np.arange(len(table))] * 2))

    def kappa(cost: Indices) -> float | None:
        expected = (cost * chance).sum()
        return 1 - (cost * table).sum() / expected if expected else None

    return Agreement(
        pairs=round(pairs),
        agreement=np.trace(table) / pairs,
        kappa=kappa(np.sign(distance)),
        linear_kappa=kappa(distance),
        quadratic_kappa=kappa(distance**2),
    )


def _rater(table: Floats, alpha: float, severity: float, se: float, p: float) -> Rater:
    flagged = p < alpha and abs(severity) > NOTABLE
    return Rater(
        **_agreement(table).model_dump(),
        severity=severity,
        severity_se=None if np.isnan(se) else se,
        p=None if np.isnan(p) else p,
        flag=("harsh" if severity > 0 else "lenient") if flagged else None,
    )
