"""Agreement between raters who scored the same responses."""

from typing import Literal

import numpy as np

from anchorline.bank.document import Bank
from anchorline.errors import Invalid, TooLarge
from anchorline.evidence.levels import levels
from anchorline.evidence.ratings import Ratings
from anchorline.evidence.severity import rater_severity
from anchorline.irt.arrays import Codes, Floats, Indices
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


def rater_agreement(bank: Bank, ratings: Ratings) -> RaterAgreement:
    """Of each pair of scores, the first is that of the rater whose id sorts first."""
    same = (ratings.item[1:] == ratings.item[:-1]) & (ratings.person[1:] == ratings.person[:-1])
    if not same.any():
        raise Invalid("nothing_rescored", "No person's response to an item has two raters' scores.")
    follows = np.append(False, same)
    rescored = follows | np.append(same, False)
    present, rater = levels(ratings.rater[rescored])
    raters = [ratings.raters[r] for r in present.tolist()]
    if len(raters) > MAX_RATERS:
        detail = f"There are {len(raters):,} raters, and the limit is {MAX_RATERS:,}."
        raise TooLarge("too_many_raters", detail)
    columns, item = levels(ratings.item[rescored])
    items = [bank.items[j] for j in columns.tolist()]
    response, score = np.cumsum(~follows[rescored]) - 1, ratings.score[rescored]
    by_item, by_rater = _cross_tables(response, item, rater, score)
    shares = score / np.array([item.max_score for item in items])[item]
    severities = rater_severity(ratings.person[rescored], response, rater, shares)
    return RaterAgreement(
        responses=response[-1] + 1,
        single_ratings=len(rescored) - len(score),
        overall=_agreement(by_item.sum(axis=0)),
        items={item.id: _agreement(table) for item, table in zip(items, by_item, strict=True)},
        raters={
            name: _rater(table, ALPHA / len(raters), *severity)
            for name, table, severity in zip(raters, by_rater, severities.tolist(), strict=True)
        },
    )


def _cross_tables(
    response: Indices, item: Indices, rater: Indices, score: Codes
) -> tuple[Floats, Floats]:
    """Counts of pairs: items × first score × second score, and raters × other's score × own."""
    size = int(score.max()) + 1
    by_item = np.zeros((item.max() + 1, size, size))
    by_rater = np.zeros((rater.max() + 1, size, size))
    of_item, of_rater = item * size + score, rater * size + score
    first = np.flatnonzero(np.diff(response, prepend=-1))
    for value in np.flatnonzero(np.bincount(score)):
        gave = score == value
        before = gave.cumsum() - gave
        before -= before[first][response]
        others = np.bincount(response, gave)[response] - gave
        by_item[:, value].flat[:] = np.bincount(of_item, before, by_item[:, value].size)
        by_rater[:, value].flat[:] = np.bincount(of_rater, others, by_rater[:, value].size)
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
