"""A table's rows by field name, and the faults found in them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import ValidationError

from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.files.banks.cells import read_text
from anchorline.files.source import fold
from anchorline.files.tables import Table

# A row's number in its file, and its cells. An empty string is a blank.
Line = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Sheet:
    name: str
    headings: Sequence[str]
    rows: Sequence[Line]


def lines_of(table: Table) -> list[Line]:
    return list(zip(table.rows, table.cells.fill_null("").rows(), strict=True))


class CellError(ValueError):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(problem)
        self.column = column


@dataclass(frozen=True)
class Row:
    table: str
    number: int
    cells: Mapping[str, str]
    """By field, for each field that has a column. An empty string is a blank."""
    headings: Mapping[str, str] = field(default_factory=dict)

    def get[T](self, name: str, read: Callable[[str], T]) -> T | None:
        cell = self.cells.get(name)
        try:
            return read(cell) if cell else None
        except ValueError as error:
            raise CellError(self.headings.get(name, name), str(error)) from None

    def name(self, name: str) -> str:
        """The text of a cell that must be filled."""
        if text := self.get(name, read_text):
            return text
        raise CellError(self.headings.get(name, name), f"the {name} is missing")


class Faults:
    """Collects the faults of many rows, so that they come back at once."""

    def __init__(self) -> None:
        self._found: list[Fault] = []

    @contextmanager
    def at(self, row: Row, item: str | None = None) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            column = error.column if isinstance(error, CellError) else None
            where = f"Row {row.number} of the {row.table} table"
            where += f", column {quoted([column])}" if column else ""
            detail = f"{where}: {explain(error)}."
            self._found.append(Fault("invalid_bank", detail, row.number, column, item))
            if len(self._found) >= MAX_FAULTS:
                self.check()

    def check(self) -> None:
        if self._found:
            raise Invalid.of(self._found)


def explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    if first["type"] == "value_error":
        return first["msg"].removeprefix("Value error, ")
    return f"{'.'.join(str(part)[:80] for part in first['loc'])}: {first['msg']}".lstrip(": ")


def field_name(heading: str) -> str:
    """A heading without its case, spacing and punctuation: `Max. score` is `max_score`."""
    words = "_".join(re.findall(r"[^\W_]+", heading.casefold()))
    return re.sub(r"_(?=\d+$)", "", words)


def rows_by_field(sheet: Sheet, fields: Sequence[str | None], warnings: list[str]) -> list[Row]:
    """The sheet's rows, given the field that each column holds (None for no field)."""
    headings: dict[str, str] = {}
    for name, heading in zip(fields, sheet.headings, strict=True):
        if name in headings:
            detail = (
                f"In the {sheet.name} table, both {quoted([headings[name]])} and "
                f"{quoted([heading])} could hold the {name}."
            )
            if sheet.name == "items":
                detail += f" Say which, as in columns={name}:{headings[name][:80]}."
            raise Invalid.of([Fault("ambiguous_column", detail, column=heading[:200])])
        if name:
            headings[name] = heading
    if unused := [h for name, h in zip(fields, sheet.headings, strict=True) if h and not name]:
        warnings.append(f"Columns of the {sheet.name} table that were not used: {quoted(unused)}.")
    used = [(c, name) for c, name in enumerate(fields) if name]
    return [
        Row(sheet.name, number, {name: cells[c] for c, name in used}, headings)
        for number, cells in sheet.rows
    ]


class Spellings:
    """Finds ids as typed, or as a spreadsheet or a careless hand respells them."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._exact: set[str] = set()
        self._alike: dict[str, set[str]] = {}
        for name in names:
            self._add(name)

    def _add(self, name: str) -> str:
        self._exact.add(name)
        self._alike.setdefault(fold(name), set()).add(name)
        return name

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        alike = self._alike.get(fold(name), set())
        return next(iter(alike)) if len(alike) == 1 else None

    def first(self, name: str) -> str:
        """The known spelling of a name, or the name itself, which is known from now on."""
        return self.find(name) or self._add(name)
