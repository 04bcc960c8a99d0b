"""How text, numbers and lists are written in the cells of a bank's tables, and read back."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress

from anchorline.errors import quoted
from anchorline.files.source import BLANK_WORDS, SUMMARIES

MISSING = frozenset({*BLANK_WORDS, "-"})

_SURVIVES = re.compile(r"\w(.*\S)?")
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_BARE_NAME = re.compile(r"\w+( \w+)*")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# A typeset minus, and the full-width forms that East Asian keyboards type.
_PLAIN_FORMS = {ord("−"): "-"} | {code + 0xFEE0: chr(code) for code in b"0123456789+-.,"}


def write_text(text: str | None) -> str | None:
    """The text itself, or a JSON string where a spreadsheet or reader would alter it."""
    if text is None:
        return None
    plain = _SURVIVES.fullmatch(text) and text.isprintable() and not _EXCEL_ESCAPE.search(text)
    if plain and text.casefold() not in MISSING | SUMMARIES:
        return text
    return _to_json(text)


def read_text(cell: str) -> str:
    if cell.startswith('"'):
        with suppress(ValueError):
            return json.loads(cell)
    return cell


def read_number(cell: str) -> float:
    """A number with a decimal point or comma. Parameters have no thousands separators."""
    text = cell.translate(_PLAIN_FORMS).replace(",", ".")
    if not _NUMBER.fullmatch(text) or math.isinf(float(text)):
        raise ValueError(f"{quoted([cell])} is not a number")
    return float(text)


def read_whole(cell: str) -> int:
    number = read_number(cell)
    if not number.is_integer() or abs(number) > 1e9:
        raise ValueError(f"{quoted([cell])} is not a whole number")
    return int(number)


def read_flag(cell: str) -> bool:
    word = cell.casefold()
    if word in ("1", "1.0", "true", "yes", "y", "x"):
        return True
    if word in ("0", "0.0", "false", "no", "n"):
        return False
    raise ValueError(f"{quoted([cell])} is neither 1, true or x, nor 0 or false")


def write_pairs(pairs: Mapping[str, float | None]) -> str:
    """`A=0; B=1`, or a JSON object where a name needs quoting."""
    if not pairs or not all(_BARE_NAME.fullmatch(n) and write_text(n) == n for n in pairs):
        return _to_json(dict(pairs))
    return "; ".join(name if value is None else f"{name}={value}" for name, value in pairs.items())


def read_pairs(cell: str) -> dict[str, float | None]:
    """The inverse of `write_pairs`. A name without `=` has no value."""
    entries: list[tuple[str, object]] = []
    if cell.startswith("{"):
        try:
            entries = json.loads(cell, object_pairs_hook=list)
        except ValueError, RecursionError:
            raise ValueError(f"{quoted([cell])} is not a JSON object") from None
    else:
        for entry in filter(str.strip, cell.split(";")):
            name, equals, value = entry.partition("=")
            entries.append((name.strip(), value.strip() if equals else None))
    pairs = {name: None if value is None else read_number(str(value)) for name, value in entries}
    if len(pairs) < len(entries):
        raise ValueError(f"{quoted([cell])} lists a name twice")
    return pairs


def _to_json(value: object) -> str:
    return _EXCEL_ESCAPE.sub(r"\\u005f", json.dumps(value))
