"""Estimates θ by any method, for one person or for a response matrix."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from anchorline.irt.ability.modes import Modes
from anchorline.irt.ability.patterns import OnePattern, Patterns, TilePatterns
from anchorline.irt.ability.posterior import Posterior
from anchorline.irt.arrays import Codes, Floats, Indices, chunks
from anchorline.irt.codes import checked_codes
from anchorline.irt.distinct import distinct_patterns
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import each_tile, working_on_tiles
from anchorline.irt.tiles import make_tiles

Method = Literal["eap", "map", "wle", "ml"]

_LARGEST_SHARE = 100_000  # Persons that one thread sorts into tiles and scores.
_CELLS_FOR_THREADS = 1 << 20  # A thread starts on cold memory, which less work does not repay.


@dataclass(frozen=True, eq=False)
class Abilities:
    """By person; NaN without responses, or where the likelihood has no finite maximum."""

    theta: Floats
    se: Floats


class Estimator:
    """Items and a normal prior, with tables that are built on first use and never change."""

    def __init__(self, models: Sequence[ItemModel], prior_mean: float, prior_sd: float) -> None:
        self.items = ItemSet.of(models)
        self.prior = (prior_mean, prior_sd)
        self._posteriors: dict[int, Posterior] = {}
        self._modes: Modes | None = None
        self._building = threading.Lock()

    def of_pattern(self, items: Indices, scores: Codes, method: Method) -> tuple[float, float]:
        """θ and its standard error from the scores on one or more `items`."""
        pattern = OnePattern(items, self.items.first_row.take(items) + scores)
        theta, se = self._estimate(pattern, len(items), method)
        return theta.item(), se.item()

    def of_matrix(self, codes: Codes, method: Method) -> Abilities:
        if not (distinct := distinct_patterns(codes, self.items.max_scores)):
            return self._of_each_row(codes, method)
        found = self._of_each_row(codes[distinct.examples], method)
        return Abilities(found.theta[distinct.pattern], found.se[distinct.pattern])

    def _of_each_row(self, codes: Codes, method: Method) -> Abilities:
        theta, se = np.full((2, len(codes)), np.nan)

        def estimate(rows: slice) -> None:
            for tile in make_tiles(codes[rows]):
                lengths = tile.given @ np.ones(len(tile.items))
                if longest := int(lengths.max()):
                    found = self._estimate(TilePatterns(self.items, tile), longest, method)
                    at = rows.start + tile.persons
                    theta[at], se[at] = found
                    if not lengths.all():
                        at = at[lengths[tile.form] == 0]
                        theta[at] = se[at] = np.nan

        with working_on_tiles():
            if codes.size < _CELLS_FOR_THREADS:
                estimate(slice(0, None))
            else:
                shares = chunks(len(codes), 1, min(len(codes) // 2 + 1, _LARGEST_SHARE))
                list(each_tile(estimate, shares, len(codes)))
        return Abilities(theta, se)

    def posterior(self, length: int) -> Posterior:
        """The tables for patterns of up to `length` responses, shared among similar lengths."""
        length = min(len(self.items), max(16, 1 << (length - 1).bit_length()))
        if length not in self._posteriors:
            with self._building:
                if length not in self._posteriors:
                    self._posteriors[length] = Posterior.of(self.items, *self.prior, length)
        return self._posteriors[length]

    @property
    def modes(self) -> Modes:
        if self._modes is None:
            with self._building:
                if self._modes is None:
                    self._modes = Modes.of(self.items, *self.prior)
        return self._modes

    def _estimate(self, patterns: Patterns, length: int, method: Method) -> tuple[Floats, Floats]:
        if method == "eap":
            return self.posterior(length).estimate(patterns)
        return self.modes.estimate(patterns, method)


def estimate_abilities(
    models: Sequence[ItemModel],
    codes: Codes,
    method: Method,
    prior_mean: float = 0.0,
    prior_sd: float = 1.0,
) -> Abilities:
    """θ for each row of `codes` (persons × items). Only EAP and MAP use the prior."""
    return Estimator(models, prior_mean, prior_sd).of_matrix(checked_codes(codes, models), method)
