"""Tables as CSV and Excel files in which no text can run as a formula."""

import io
from collections.abc import Mapping

import polars as pl
lazy import xlsxwriter

from anchorline.errors import TooLarge

# Text that already has apostrophes before the sign gets one more, so that reading undoes it.
_FORMULA = r"('*(?:[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]))"
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def _guard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^{_FORMULA}", "'${1}")


def unguard(text: pl.Expr) -> pl.Expr:
    """Text without the apostrophe that `to_csv` puts before what looks like a formula."""
    return text.str.replace(f"^'{_FORMULA}", "${1}")


def _may_run(column: pl.Series, holds_ids: bool) -> bool:
    if isinstance(column.dtype, pl.Enum):
        column = column.dtype.categories
    elif column.dtype not in (pl.String, pl.Categorical):
        return False
    texts = column.cast(pl.String)
    risky = texts.str.contains(f"^{_FORMULA}").any()
    return risky and (holds_ids or not texts.str.contains(_NUMBER).all())


def to_csv(frame: pl.DataFrame) -> bytes:
    """UTF-8 CSV. Text that begins with =, +, - or @ gets a leading apostrophe.

    Columns of numbers do not, even if they are held as text, unless they are the ids in the first.
    """
    headings = pl.select(_guard(pl.lit(pl.Series(frame.columns, dtype=pl.String)))).to_series()
    positions = [c for c, column in enumerate(frame) if _may_run(column, holds_ids=c == 0)]
    # Columns go by position, since Polars takes a name such as `^a$` or `*` for a pattern.
    numbered = frame.rename({name: str(c) for c, name in enumerate(frame.columns)})
    guarded = numbered.with_columns(_guard(pl.nth(c).cast(pl.String)) for c in positions)
    guarded.columns = headings.to_list()
    file = io.BytesIO()
    guarded.write_csv(file)
    return file.getvalue()


def to_xlsx(sheets: Mapping[str, pl.DataFrame]) -> bytes:
    """A workbook in which every text is a text cell."""
    if any(f.height > _SHEET_ROWS or f.width > _SHEET_COLUMNS for f in sheets.values()):
        raise TooLarge("sheet_too_large", "The table does not fit an Excel sheet. Ask for CSV.")
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for r, row in enumerate(frame.iter_rows(), 1):
                sheet.write_row(r, 0, row)
    return file.getvalue()
