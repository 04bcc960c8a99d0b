"""What the tabular reports of Moodle and Canvas have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.banks.rows import Line, lines_of
from anchorline.files.options import ReadOptions
from anchorline.files.source import HEADER_SEARCH_ROWS, fold
from anchorline.files.tables import read_table

_ENGLISH = ("first name", "email address", "name", "sis_id", "submitted", "n correct")


@dataclass(frozen=True)
class Report:
    headings: Sequence[str]
    lines: Sequence[Line]
    warnings: Sequence[str]

    def where(self, keep: Callable[[Sequence[str]], object]) -> Report:
        return replace(self, lines=[line for line in self.lines if keep(line[1])])

    def find(self, *names: str) -> int | None:
        """The first column with one of these headings."""
        headings = [fold(heading) for heading in self.headings]
        return next((headings.index(fold(n)) for n in names if fold(n) in headings), None)

    def first_where(self, columns: range, fits: Callable[[str], object]) -> int | None:
        """The first column in which most filled cells fit, whatever its heading's language."""
        for c in columns:
            filled = [cells[c] for _, cells in self.lines if cells[c]]
            if 2 * sum(bool(fits(cell)) for cell in filled) > len(filled):
                return c
        return None

    def person_column(self, told: str | None, usual: int | None, leading: int) -> int:
        """The column that tells persons apart, which every line must fill."""
        column = self.find(told) if told else usual
        if column is None:
            detail = (
                f"No column {f'is headed {told!r}' if told else 'identifies the persons'}. "
                f"Name one with the option 'person', among {quoted(self.headings[:leading])}."
            )
            raise Invalid("person_column_required", detail)
        heading = self.headings[column]
        advice = "Fill it in, remove the row, or name another column with the option 'person'."
        if faults := [
            Fault("missing_person", f"Row {row} has no {heading!r}. {advice}", row, heading)
            for row, cells in self.lines
            if not cells[column]
        ]:
            raise Invalid.of(faults)
        return column


def read_report(
    data: bytes, options: ReadOptions, is_header: Callable[[Sequence[str]], object], expected: str
) -> Report:
    """The lines below the first that `is_header` accepts."""
    table = read_table(data, _ENGLISH, options, has_header=False)
    lines = lines_of(table)
    for n, (_, headings) in enumerate(lines[:HEADER_SEARCH_ROWS]):
        if is_header(headings):
            body = [(row, cells) for row, cells in lines[n + 1 :] if cells != headings]
            # NA is how R saves an empty cell.
            blanked = [(row, ["" if c == "NA" else c for c in cells]) for row, cells in body]
            return Report(headings, blanked, table.warnings)
    raise Invalid("unknown_export", f"This is not {expected}.")
