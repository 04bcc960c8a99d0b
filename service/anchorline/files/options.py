"""What a user can say about a response file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from anchorline.files.limits import MAX_COLUMNS
from anchorline.schema import Document, Text


def _split(value: Any) -> Any:
    """A list from comma-separated text, or from a query option that was given several times."""
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        return value
    return [entry.strip() for part in parts for entry in part.split(",") if entry.strip()]


MissingCodes = Annotated[list[Text], Field(max_length=1000), BeforeValidator(_split)]
Headings = Annotated[list[Text], Field(max_length=MAX_COLUMNS), BeforeValidator(_split)]


class TableOptions(Document):
    """How the cells are laid out in the file."""

    sheet: Text | None = None
    """The sheet of a workbook. By default, the one with the expected headings."""
    encoding: Text | None = None
    """The encoding of a text file that is neither Unicode nor Windows-1252, such as `cp1251`."""
    columns: Headings | None = None
    """The headings, in order, of a file that has no header row."""
    layout: Headings | None = None
    """The fields of a fixed-width file, counted from 1: `person:1-5,items:12-23`."""
    items: Headings | None = None
    """The item id of each question of an LMS export, or of the `items` field of `layout`."""


class ReadOptions(TableOptions):
    person: Text | None = None
    """The column of person ids. By default `person` or `id`; with neither, rows are numbered."""
    booklet: Text | None = None
    """The column of booklet ids. By default `booklet`."""
    item: Text | None = None
    """The column of item ids in a file with one row a response. By default `item`."""
    response: Text | None = None
    """The column of answers in a file with one row a response. By default `response` or `resp`."""
    omitted: MissingCodes = Field(default_factory=list)
    """Codes for an item that was seen and skipped. `9@M02*` holds only for matching item ids."""
    not_reached: MissingCodes = Field(default_factory=list)
    """Codes for an item that the person did not get to."""
    not_administered: MissingCodes = Field(default_factory=list)
    """Codes for an item that the person was not given."""
    blank: MissingCodes = Field(default_factory=list)
    """Codes that stand for an empty cell, which the bank's blank rule then decides."""
    prefer: Literal["answer", "missing"] | None = None
    """What a declared code means on an item that also takes it as an answer."""
    scored: bool = False
    """The cells hold scores, so keys do not apply."""
    offset: Annotated[int, Field(ge=-100, le=100)] = 0
    """What is subtracted from each score: 1 for a file with 1..4 where the bank has 0..3."""
    adaptive: bool = False
    """Booklets do not apply, and a blank was not given."""
    all_given: bool = False
    """Everyone was given every item, although the blanks look like a booklet design."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of columns such as weights, where `1,234` leaves it open."""
    format: Literal["moodle", "canvas", "qti"] | None = None
    """The LMS that exported the file. Other formats are recognised by their content."""
    attempt: Literal["first", "last", "best", "all"] | None = None
    """Which of a person's attempts in an LMS export counts; `all` makes each a person."""
    graded: bool = False
    """Every answer in a Canvas export has been graded, so each 0 is meant."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.attempt or self.graded) and not self.format:
            raise ValueError("'attempt' and 'graded' apply to LMS exports: give 'format' too")
        codes = (self.omitted, self.not_reached, self.not_administered, self.blank)
        if self.format and (self.offset or self.item or self.response or any(codes)):
            raise ValueError(
                "missing codes, 'offset', 'item' and 'response' do not apply to an LMS export"
            )
        if self.items and not (self.format or self.layout):
            raise ValueError(
                "'items' goes with 'format' or 'layout'; "
                "name the columns of a file without a header row with 'columns'"
            )
        if sum(map(bool, (self.format, self.layout, self.columns))) > 1:
            raise ValueError("give only one of 'format', 'layout' and 'columns'")
        return self
