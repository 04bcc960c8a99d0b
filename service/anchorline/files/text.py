"""Text files as UTF-8."""

import codecs
import io
import re

import chardet

from anchorline.errors import quoted
from anchorline.files import limits
from anchorline.files.packing import unpack
from anchorline.files.source import parsing, refusal

_PIECE = 1 << 20
_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
# In a table with few accents, no detector tells one code page from another, so it gets only one.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"
# A word of another alphabet, UTF-8 mixed in, or a symbol amid letters.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]"
    rb"|[A-Za-z][\x82-\x84\x86-\x89\xa1-\xac\xaf\xb1-\xb3\xb9\xbc-\xbf][a-z\xe0-\xff]"
)


def to_utf8(data: bytes, encoding: str | None = None) -> tuple[bytes, list[str]]:
    """A text file as UTF-8 without a byte-order mark, and a warning if that took an assumption.

    A byte-order mark overrules `encoding`, which may have been named for other files.
    """
    if encoding and not data.startswith(_MARKS):
        return _recode(data, encoding), []
    found = chardet.detect(
        data,
        max_bytes=4096 if data.isascii() else len(data),
        include_encodings=_ENCODINGS.split(),
        compat_names=False,
    )["encoding"]
    if found is None:
        detail = (
            "The file is not Excel, SPSS or Parquet, and has NUL or other bytes foreign to text."
        )
        raise refusal("unreadable_file", detail)
    if found == "utf-8" and _ends_within_a_character(data):  # chardet takes it for a sample.
        found = "cp1252"
    if found in ("ascii", "utf-8"):
        return data, []
    warnings = [_western_spelling(data)] if found == "cp1252" and not data.isascii() else []
    return _recode(data, found), warnings


def read_text(data: bytes, encoding: str | None = None) -> str:
    """A text file, compressed or not, as one string."""
    return to_utf8(unpack(data), encoding)[0].decode()


def _ends_within_a_character(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
    decoder.decode(data[-3:])
    return bool(decoder.getstate()[0])


def _western_spelling(data: bytes) -> str:
    """Shows how Windows-1252 spells the file, or refuses a spelling that would garble ids."""
    unusual = b"\n".join(line for line in io.BytesIO(data) if not line.isascii())
    if _NOT_WESTERN.search(unusual):
        raise refusal(
            "unknown_encoding",
            "The file is neither UTF-8 nor Western European text. Save it as UTF-8, or name its "
            "encoding with the option 'encoding', such as cp1250 or cp1251.",
        )
    words = re.findall(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}", unusual[:5000])[:3]
    return (
        f"The file was read as Windows-1252, as in {quoted(w.decode('cp1252') for w in words)}. "
        "If that is misspelt, name the encoding with the option 'encoding'."
    )


def _recode(data: bytes, encoding: str) -> bytes:
    recoded = io.BytesIO()
    with parsing(f"text in the encoding {encoding[:40]!r}"):
        file = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        while piece := file.read(_PIECE):
            recoded.write(piece.encode())
            limits.check(recoded.tell(), limits.MAX_BYTES, "bytes as UTF-8")
    return recoded.getvalue().removeprefix(codecs.BOM_UTF8)
