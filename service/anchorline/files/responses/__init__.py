"""Response files: `columns` finds what each column is, `wide` and `long` collect the cells,
`answers` says what each text means, and `checks` holds the result against the bank."""

from anchorline.files.responses.download import to_frame
from anchorline.files.responses.summary import UploadSummary
from anchorline.files.responses.upload import Upload, read_responses

__all__ = ["Upload", "UploadSummary", "read_responses", "to_frame"]
