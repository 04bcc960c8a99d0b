"""The columns that are kept beside the responses, such as groups and weights."""

import polars as pl

from anchorline.files.options import ReadOptions
from anchorline.files.source import BLANK_WORDS, ROW, Source

_SPACES = " '\u00a0\u202f\u2019"


def _number(decimal: str, grouping: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+)"
    return rf"^[+-]?{whole}([{decimal}]\d+)?([eE][+-]?\d+)?$"


_NUMBERS = {"point": _number(".", ","), "comma": _number(",", ".")}


def kept_columns(
    people: pl.DataFrame, headings: dict[int, str], source: Source, options: ReadOptions
) -> tuple[pl.DataFrame, list[str]]:
    """The columns under their headings, with numbers spelt as `1234.5`, and warnings."""
    kept, warnings = {}, []
    for c, heading in headings.items():
        cells = people.get_column(str(c), default=None)
        if cells is None or (not source.header[c] and cells.null_count() == len(cells)):
            continue
        if missing := source.missing.get(c):
            marked = [text for text in cells.drop_nulls().unique() if missing.covers(text)]
            cells = cells.set(cells.is_in(marked).fill_null(False), None)
        numbers = cells.set(cells.str.to_lowercase().is_in(BLANK_WORDS).fill_null(False), None)
        marks = _decimal_marks(numbers, options.decimal, source.decimal_comma)
        if len(marks) == 1:
            cells = _respelt(numbers, marks[0])
        elif marks:
            row, text = people.select(ROW, str(c)).filter(cells.str.contains(",")).row(0)
            warnings.append(
                f"In column {heading!r}, {text!r} (row {row}) has a decimal or a thousands comma. "
                "It is kept as text; to use it as a number, give decimal=comma or decimal=point."
            )
        kept[heading] = cells
    return pl.DataFrame(kept), warnings


def _decimal_marks(numbers: pl.Series, stated: str | None, comma_usual: bool) -> list[str]:
    """The decimal marks under which all cells are numbers."""
    marks = [mark for mark, pattern in _NUMBERS.items() if numbers.str.contains(pattern).all()]
    if len(marks) < 2:
        return marks
    if stated:
        return [stated]
    if not numbers.str.contains(",").any():
        return ["point"]
    return ["comma"] if comma_usual else marks


def _respelt(numbers: pl.Series, mark: str) -> pl.Series:
    grouping = "," if mark == "point" else "."
    ungrouped = numbers.str.normalize("NFKC").str.replace_all(f"[{grouping}{_SPACES}]", "")
    return ungrouped.str.replace(",", ".").str.replace(r"(\d)\.0+$", "${1}")
