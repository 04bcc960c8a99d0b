"""The cells of a response file, one byte each, before it is known what they mean."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from anchorline.bank.blanks import BLANK
from anchorline.bank.items import MAX_ANSWERS
from anchorline.errors import Invalid, quoted
from anchorline.files.source import DeclaredMissing, refusal

EMPTY = BLANK % 256
MAX_TEXTS = 250

TextCodes = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class ItemCells:
    item: str
    heading: str
    texts: list[str]
    """Cell texts as the file has them. Some may not occur."""
    codes: TextCodes
    """For each person, an index into `texts`, or EMPTY."""
    missing: DeclaredMissing | None


@dataclass(frozen=True, eq=False)
class Cells:
    people: pl.DataFrame
    """One row a person: ROW, and the trimmed text of the columns that are not responses."""
    items: list[ItemCells]
    row_of: Callable[[int, str], int]
    """The file's row with the response of a person (by index) to an item."""
    unknown_items: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def too_many_answers(item: str, heading: str, texts: Iterable[str]) -> Invalid:
    detail = (
        f"Item {item!r} has more than {MAX_ANSWERS} different answers, such as {quoted(texts, 4)}. "
        "Free text and measurements must be scored first."
    )
    return refusal("too_many_answers", detail, column=heading)
