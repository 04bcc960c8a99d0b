"""What was understood of a file."""

from typing import Literal

from anchorline.schema import Document


class UnusedColumn(Document):
    column: str
    nearest_item: str | None = None
    """An item without a column whose id is spelt much like this heading."""


class UploadSummary(Document):
    persons: int
    format: str
    shape: Literal["wide", "long"]
    header_row: int | None
    person_column: str | None
    """None when the persons are numbered from 1."""
    booklet_column: str | None
    items: int
    """The number of the bank's items that the file has responses to."""
    unanswered_items: list[str]
    """Items of the booklets in use that have no column, or that nobody answered."""
    columns: list[str]
    """The other columns, which are kept for `group` and `weight`."""
    unused_columns: list[UnusedColumn]
    """Columns that are neither item, person nor booklet; in a long file, unknown items too."""
    booklets: dict[str, int]
    """The number of persons who took each booklet."""
    answered: int
    omitted: int
    not_reached: int
    """Cells, under the bank's blank rule. A faulty person adds none."""
    blank_persons: int
    warnings: list[str]
