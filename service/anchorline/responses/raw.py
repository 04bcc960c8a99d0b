"""Responses as they were given, before any key or blank rule."""

from dataclasses import dataclass

import polars as pl

from anchorline.irt.arrays import Codes


@dataclass(frozen=True, eq=False)
class Responses:
    """One row a person. It refers to a bank by ids alone, so any version can score it."""

    persons: pl.Series
    """Person ids as text."""
    booklets: pl.Series
    """Booklet ids as text; null where none was named."""
    items: tuple[str, ...]
    """The item id of each column. An item of the bank that is not listed was not administered."""
    codes: Codes
    """Persons × items: an index into the item's `answers`, or a code of `bank.blanks`.

    An empty cell is BLANK, inside the person's booklet or outside it.
    """
    answers: tuple[tuple[str, ...], ...]
    """For each item, the distinct answers that were given."""
    columns: pl.DataFrame
    """The file's other columns as text, for groups, weights and gradebooks. May be empty."""
    scored: bool = False
    """The answers are scores already, so keys do not apply."""
    adaptive: bool = False
    """Booklets do not apply: a blank was not given."""

    def __len__(self) -> int:
        return len(self.persons)
