"""Quiz exports of Moodle, Canvas and QTI platforms in, and gradebook files out."""

from anchorline.files.lms.exports import Export, read_export

__all__ = ["Export", "read_export"]
