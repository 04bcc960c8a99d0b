"""Warnings as the value of an HTTP header, for answers whose body is a file."""

from bisect import bisect
from collections.abc import Sequence
from urllib.parse import quote, unquote

WARNINGS = "File-Warnings"
MAX_BYTES = 3000  # Proxies allow as little as 4 KiB for all of an answer's headers.


def encode_warnings(warnings: Sequence[str]) -> str:
    """One a line, percent-encoded. Where they are too long, the longest lose their ends."""
    lines = [" ".join(warning.splitlines()).strip() for warning in warnings]

    def cut_to(length: int) -> str:
        cut = (line if len(line) <= length else f"{line[:length]}…" for line in lines)
        return quote("\n".join(cut), safe=" ',:()", errors="replace")

    too_long = bisect(range(MAX_BYTES + 1), MAX_BYTES, key=lambda length: len(cut_to(length)))
    return cut_to(max(0, too_long - 1))


def decode_warnings(value: str) -> list[str]:
    return unquote(value).splitlines()
