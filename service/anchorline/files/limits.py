"""How large a file may be. The limits lie above a national assessment of 1,000,000 × 300."""

from anchorline.errors import TooLarge

MAX_BYTES = 1536 << 20  # As sent, and again after decompression.
MAX_PERSONS = 2_000_000
MAX_COLUMNS = 25_000
MAX_CELLS = 700_000_000  # Rows × columns, and persons × items.
MAX_KEPT_CELLS = 50_000_000  # In columns that are not items, which are held as text.
MAX_ROWS = 100_000_000
MAX_RECORD_BYTES = 4 << 20

# Workbooks and JSON are parsed whole, at many times their size.
MAX_WORKBOOK_BYTES = 512 << 20
MAX_WORKBOOK_CELLS = 35_000_000
MAX_JSON_BYTES = 256 << 20
MAX_JSON_VALUES = 15_000_000
MAX_TABLE_CELLS = 20_000_000  # A table that is not responses, read in one piece.

BATCH_CELLS = 4_000_000

UNPACKED = "bytes after decompression"
USE_CSV = "Save it as CSV or Parquet, which may be larger."


def check(count: int, limit: int, what: str, advice: str = "Split it into several files.") -> None:
    if count > limit:
        raise TooLarge("file_too_large", f"The file has more than {limit:,} {what}. {advice}")


def check_shape(rows: int, columns: int) -> None:
    check(columns, MAX_COLUMNS, "columns", "Leave out those that are not needed.")
    check(rows * columns, MAX_CELLS, "cells")
