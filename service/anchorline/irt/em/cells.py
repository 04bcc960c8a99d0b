"""Looks up a posterior expectation for every single response of a tile."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anchorline.irt.arrays import Codes, Indices


@dataclass(frozen=True, eq=False)
class Cells:
    """The filled cells of persons × columns, row by row, against a table by column and score."""

    flat: Indices
    """Their places in the flattened matrix."""
    starts: Indices
    """Each person's first cell, and then the total."""
    column: Indices
    score: Codes
    lookup: Indices

    @classmethod
    def of(cls, codes: Codes, categories: Indices) -> Cells:
        """The table has `categories[c]` rows for column c, one column after another."""
        persons, width = codes.shape
        flat = np.flatnonzero(codes >= 0)
        starts = np.searchsorted(flat, np.arange(persons + 1) * width)
        person = np.repeat(np.arange(persons), np.diff(starts))
        column, score = flat - person * width, codes.ravel()[flat]
        first = np.cumsum(categories) - categories
        return cls(flat, starts, column, score, person * categories.sum() + first[column] + score)

    def expected(self, density: Any, table: Any) -> Any:
        """For each cell, Σ over nodes of its person's `density` times its row of `table`."""
        return (density @ table.T).ravel().take(self.lookup)


def runs(starts: Indices, lengths: Indices) -> Indices:
    """`range(start, start + length)` for each pair, joined."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
