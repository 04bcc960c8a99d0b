"""Scores one scale of a bank from item scores."""

from collections.abc import Iterable
from functools import cached_property
from math import isfinite, nan
from typing import Any

import numpy as np
import polars as pl

from anchorline.bank.blanks import NOT_ADMINISTERED, NOT_REACHED, OMITTED, item_scores
from anchorline.bank.document import Bank
from anchorline.bank.layout import BookletLayout
from anchorline.bank.scales import Scale, ScoringMethod
from anchorline.irt.ability import Estimator
from anchorline.irt.arrays import Codes, Flags, Floats, Indices, chunks, members, take_columns
from anchorline.irt.threads import each_tile
from anchorline.scoring.groups import Groups
from anchorline.scoring.reporting import INCOMPLETE, STATUSES, Reporting, settled, status_of

_ELSEWHERE, _UNSCORED = -1, -2


class ScaleScorer:
    """An item's parameters for a group are one more item to the estimator, which all share."""

    def __init__(self, bank: Bank, scale: Scale, groups: Groups) -> None:
        self.scale, self.reporting = scale, Reporting(scale)
        self.incomplete_share = bank.incomplete_share
        self._bank, self._groups = bank, groups
        mine = np.array([item.scale == scale.id for item in bank.items])
        counts = np.array([item.use == "operational" and item.calibrated for item in bank.items])
        self.columns = np.flatnonzero(mine & counts)
        """The bank's items that count in this scale's score."""
        self._unscored = np.flatnonzero(mine & ~counts)
        self._variants = [(j, 0) for j in self.columns.tolist()] + [
            (j, g)
            for j in self.columns.tolist()
            if (item := bank.items[j]).groups
            for g, name in enumerate(groups.names)
            if item.parameters_for(name) is not item
        ]
        self._places = {0: np.where(mine, _UNSCORED, _ELSEWHERE)}
        self._places[0][self.columns] = np.arange(len(self.columns))

    @cached_property
    def estimator(self) -> Estimator:
        items, names = self._bank.items, self._groups.names
        models = [items[j].item_model(self.scale.D, names[g]) for j, g in self._variants]
        return Estimator(models, self.scale.prior.mean, self.scale.prior.sd)

    def places(self, group: int) -> Indices:
        """For each item of the bank, its index in the estimator; negative if it does not count."""
        if group not in self._places:
            places = self._places[0].copy()
            for place, (j, g) in enumerate(self._variants):
                if g == group:
                    places[j] = place
            self._places[group] = places
        return self._places[group]

    def counted(self, booklet: BookletLayout, group: int = 0) -> Indices:
        """The estimator's indices of the booklet's items that count in this scale's score."""
        places = self.places(group)[booklet.items]
        return places[places >= 0]

    def warm(self, booklets: Iterable[BookletLayout]) -> None:
        """Builds the tables that these booklets need under the scale's own method."""
        by_length = {len(places): places for places in map(self.counted, booklets) if len(places)}
        for length, places in by_length.items():
            self.estimator.of_pattern(places, np.zeros(length, np.int8), self.scale.method)

    def score(
        self,
        items: Indices,
        codes: Codes,
        responded: bool,
        group: int,
        method: ScoringMethod | None,
    ) -> dict[str, Any]:
        """One person's `ScaleScore`, from the bank's `items` and a code for each."""
        places = self.places(group).take(items)
        unscored = np.count_nonzero(codes[places == _UNSCORED] >= 0) if len(self._unscored) else 0
        if len(self.columns) < len(self._bank.items):
            counts = places >= 0
            places, codes = places[counts], codes[counts]
        tally = codes.tobytes().count
        omitted, not_reached = tally(OMITTED % 256), tally(NOT_REACHED % 256)
        counted = len(codes) - not_reached - tally(NOT_ADMINISTERED % 256)
        if omitted or counted < len(codes):
            codes = item_scores(codes)
            places, codes = places[codes >= 0], codes[codes >= 0]
        theta = se = nan
        if responded and counted:
            theta, se = self.estimator.of_pattern(places, codes, method or self.scale.method)
        status = status_of(counted * responded, not_reached, isfinite(theta), self.incomplete_share)
        return {
            "status": STATUSES[status],
            **self.reporting.report(theta, se, with_level=status < INCOMPLETE),
            "answered": counted - omitted,
            "omitted": omitted,
            "not_reached": not_reached,
            "unscored": int(unscored),
        }

    def score_all(
        self, codes: Codes, responded: Flags, group: Indices, method: ScoringMethod | None
    ) -> pl.DataFrame:
        """The fields of `ScaleScore` for each row of `codes` (persons × the bank's items)."""
        item_score, (answered, omitted, not_reached, unscored) = self._own_scores(codes)
        theta, se = self._abilities(item_score, group, method or self.scale.method)
        theta[~responded] = se[~responded] = nan
        counted = (answered + omitted) * responded
        status = status_of(counted, not_reached, np.isfinite(theta), self.incomplete_share)
        theta = settled(theta)
        scores = self.reporting.scores(theta)
        levels = self.reporting.level_numbers(scores) * (status < INCOMPLETE)
        columns = {
            "status": pl.Series(STATUSES).gather(status),
            "score": scores,
            "se": se * self.reporting.slope,
            "level": pl.Series(self.reporting.level_names, dtype=pl.String).gather(levels),
            "theta": theta,
            "theta_se": se,
            "answered": answered,
            "omitted": omitted,
            "not_reached": not_reached,
            "unscored": unscored,
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def _own_scores(self, codes: Codes) -> tuple[Codes, Any]:
        """The scores that count; and by person, answered, omitted, not reached and unscored."""
        scores = np.empty((len(codes), len(self.columns)), np.int8)
        counts = np.empty((4, len(codes)), np.int32)

        def fill(rows: slice) -> None:
            own = take_columns(codes[rows], self.columns)
            scores[rows] = item_scores(own)
            unscored = codes[rows].take(self._unscored, axis=1) >= 0
            kinds = own >= 0, own == OMITTED, own == NOT_REACHED, unscored
            counts[:, rows] = [_count(kind) for kind in kinds]

        list(each_tile(fill, chunks(*codes.shape), len(codes)))
        return scores, counts

    def _abilities(
        self, scores: Codes, group: Indices, method: ScoringMethod
    ) -> tuple[Floats, Floats]:
        if len(self._variants) > len(self.columns):
            spread = np.full((len(scores), len(self._variants)), NOT_ADMINISTERED, np.int8)
            for g, rows in members(group):
                spread[np.ix_(rows, self.places(g)[self.columns])] = scores[rows]
            scores = spread
        abilities = self.estimator.of_matrix(scores, method)
        return abilities.theta, abilities.se


def _count(flags: Flags) -> Any:
    """By row. Sums are quickest in bytes, which can take 255 columns at a time."""
    counts = np.zeros(len(flags), np.int32)
    for columns in chunks(flags.shape[1], 1, 255):
        counts += np.einsum("ij->i", flags[:, columns].view(np.uint8))
    return counts
