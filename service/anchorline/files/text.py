"""Text files in any encoding, as UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator

from anchorline.errors import quoted
from anchorline.files import limits
from anchorline.files.packing import unpack
from anchorline.files.source import parsing, refusal

_PIECE = 1 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Not Western text: a word of another alphabet, UTF-8 mixed in, or a symbol amid letters.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]"
    rb"|[A-Za-z][\x82-\x84\x86-\x89\xa1-\xac\xaf\xb1-\xb3\xb9\xbc-\xbf][a-z\xe0-\xff]"
)


def to_utf8(data: bytes, encoding: str | None = None) -> tuple[bytes, list[str]]:
    """A text file as UTF-8 without a byte-order mark, and a warning if that took an assumption.

    charset-normalizer only gives a hint here. On short tables it can take valid UTF-8 for
    Windows-1252, and chardet and its kin take Windows-1252 for other code pages. Either would
    change people's ids without a word.
    """
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), encoding)
    if encoding is None and 8 * data[:200].count(0) > len(data[:200]):
        encoding = "utf-16-be" if data[:200:2].count(0) > data[1:200:2].count(0) else "utf-16-le"
    if encoding:
        return _recode(data, encoding), []
    if data.isascii() or _is_utf8(data):
        return data, []
    unusual = b"\n".join(line for line in io.BytesIO(data) if not line.isascii())
    if _NOT_WESTERN.search(unusual):
        import charset_normalizer

        guess = charset_normalizer.from_bytes(unusual[:_PIECE]).best()
        hint = f" (perhaps {guess.encoding})" if guess else ""
        raise refusal(
            "unknown_encoding",
            "The file is neither UTF-8 nor Western European text. Save it as UTF-8, or name its "
            f"encoding with the option 'encoding'{hint}.",
        )
    words = re.findall(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}", unusual[:5000])[:3]
    warning = (
        f"The file was read as Windows-1252, as in {quoted(w.decode('cp1252') for w in words)}. "
        "If that is misspelt, name the encoding with the option 'encoding'."
    )
    return _recode(data, "cp1252"), [warning]


def read_text(data: bytes, encoding: str | None = None) -> str:
    """A text file, compressed or not, as one string."""
    return to_utf8(unpack(data), encoding)[0].decode()


def _decoded(data: bytes, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(io.BytesIO(data), encoding, newline="") as file:
        yield from iter(lambda: file.read(_PIECE), "")


def _is_utf8(data: bytes) -> bool:
    try:
        return all(_decoded(data, "utf-8"))
    except UnicodeDecodeError:
        return False


def _recode(data: bytes, encoding: str) -> bytes:
    recoded = io.BytesIO()
    with parsing(f"text in the encoding {encoding[:40]!r}"):
        for piece in _decoded(data, encoding):
            recoded.write(piece.encode())
            limits.check(recoded.tell(), limits.MAX_BYTES, "bytes as UTF-8")
    return recoded.getvalue()
