"""What every file format is read as: headings, and batches of text cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from unicodedata import normalize

import polars as pl

from anchorline.bank.items import plain
from anchorline.errors import AnchorlineError, Fault, Invalid

ROW = "row"
HEADER_SEARCH_ROWS = 50
BLANK_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", ".")
SUMMARIES = frozenset({"total", "totals", "sum", "mean", "average", "sd"})

# The texts seen so far in some columns, by position. The caller may append to them at any time.
Vocabulary = Mapping[int, pl.Enum]


@dataclass(frozen=True)
class DeclaredMissing:
    """The values that a file itself marks as missing in one column."""

    ranges: Sequence[tuple[float, float]]
    texts: Collection[str]
    labels: Mapping[str, str]

    def covers(self, text: str) -> bool:
        try:
            return text in self.texts or any(lo <= float(text) <= hi for lo, hi in self.ranges)
        except ValueError:
            return False


@dataclass(frozen=True)
class Source:
    format: str
    header: Sequence[str]
    """Trimmed headings; empty text for a column without one."""
    batches: Callable[[Vocabulary], Iterator[pl.DataFrame]]
    """Frames of text columns `0`, `1`, … and ROW, the row number that the user sees.

    A column of the vocabulary may come as that Enum, where that is quicker to read; or as UInt8,
    if each of its cells is empty or a single digit.
    """
    header_row: int | None = None
    decimal_comma: bool = False
    """The format suggests that a comma in a number is the decimal mark."""
    missing: Mapping[int, DeclaredMissing] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    """Complete once the batches have been read."""


def read_ahead[T](parts: Iterator[T], beside: Callable[[T], bool] = lambda _: True) -> Iterator[T]:
    """The same parts and errors in order, but the next is made while one is in use.

    Where `beside` is false of a part, the next waits until it is asked for.
    """
    following = partial(next, parts, None)
    with ThreadPoolExecutor(1) as pool:
        take: Callable[[], T | None] = following
        while (part := take()) is not None:
            take = pool.submit(following).result if beside(part) else following
            yield part


def fold(heading: str) -> str:
    """A heading without what typing varies: case, spacing, underscores and composed accents."""
    return " ".join(plain(normalize("NFKC", heading)).replace("_", " ").split())


def tidy(text: pl.Expr) -> pl.Expr:
    """Cells without outer spaces; null where nothing is left."""
    return text.str.strip_chars().replace("", None)


def headings(cells: Iterable[str | None]) -> list[str]:
    return [(cell or "").strip() for cell in cells]


def find_header(rows: Sequence[Sequence[str | None]], expected: Collection[str]) -> tuple[int, int]:
    """The index of the header among a file's first rows, and how many expected headings it has.

    Without any of them, the header is the first row that is over half as full as the fullest.
    """
    filled = [[cell for cell in row if cell and not cell.isspace()] for row in rows]
    folded = {cell: fold(cell.lstrip("'")) for cell in set().union(*filled)}
    found = [{folded[cell] for cell in row}.intersection(expected) for row in filled]
    # Where items are named 1, 2, 3 or A, B, C, answers spell their ids. They come below a header.
    first = next((r for r, names in enumerate(found) if names), 0)
    hits = [
        0
        if r > first and len(row) <= len(filled[first]) and all(map(_is_code, names))
        else len(names)
        for r, (row, names) in enumerate(zip(filled, found, strict=True))
    ]
    merit = hits if any(hits) else [len(row) for row in filled]
    if not any(merit):
        raise refusal("empty_file", "The file is empty.")
    best = max(merit)
    index = next(r for r, count in enumerate(merit) if 2 * count > best)
    return index, hits[index]


def _is_code(text: str) -> bool:
    return len(text) == 1 or text.isdecimal()


def as_batch(frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Typed columns as text, with whole numbers spelt `1` and not `1.0`."""
    numbered = frame.rename({name: str(c) for c, name in enumerate(frame.columns)})
    texts = numbered.select(_as_text(pl.col(c), dtype) for c, dtype in numbered.schema.items())
    return texts.with_columns(pl.int_range(first_row, first_row + frame.height).alias(ROW))


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def total(frame: pl.DataFrame, lengths: pl.Expr) -> int:
    """The sum of `lengths`, over all the columns that it selects."""
    return sum(column.item() for column in frame.select(lengths.cast(pl.Int64).sum()))


def refusal(code: str, detail: str, row: int | None = None, column: str | None = None) -> Invalid:
    return Invalid.of([Fault(code, detail, row=row, column=column)])


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Report as a damaged file whatever a parser raises: each has many error types of its own."""
    try:
        yield
    except AnchorlineError, MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise refusal("unreadable_file", f"The file cannot be read as {kind}: {cause}") from error
