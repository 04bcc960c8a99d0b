"""Files that come compressed: gzip, or a zip archive of one file."""

import gzip
import io
import zipfile

from anchorline.files import limits
from anchorline.files.source import parsing


def unpack(data: bytes) -> bytes:
    """The content of a compressed file; any other file as it is."""
    data = gunzip(data)
    return _unzip(data) if data.startswith(b"PK\x03\x04") else data


def gunzip(data: bytes) -> bytes:
    """The content of a gzip file; any other file as it is."""
    limits.check(len(data), limits.MAX_BYTES, "bytes")
    if not data.startswith(b"\x1f\x8b"):
        return data
    with parsing("gzip"), gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        # Measured first, so that a file past the limit is never held in memory.
        size = file.seek(limits.MAX_BYTES + 1)
        limits.check(size, limits.MAX_BYTES, limits.UNPACKED)
        file.seek(0)
        return file.read(size)


def _unzip(data: bytes) -> bytes:
    """A workbook is an archive of XML, and is left to its own reader."""
    with parsing("a workbook or a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if not _is_clutter(member.filename)]
        if len(members) != 1 or members[0].filename.lower().endswith(".xml"):
            return data
        (member,) = members
        limits.check(member.file_size, limits.MAX_BYTES, limits.UNPACKED)
        # With other methods, zipfile does not stop at the size that is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it uses a compression other than deflate")
        with archive.open(member.filename) as file:
            return file.read(member.file_size)


def _is_clutter(name: str) -> bool:
    """A folder, or what macOS adds to an archive."""
    return name.endswith(("/", ".DS_Store")) or name.startswith("__MACOSX/")
