"""What the product's JSON documents have in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

# Ids of items, scales, blocks, booklets and groups: printable text with no space at either end.
Name = Annotated[
    str,
    StringConstraints(
        min_length=1,
        max_length=200,
        pattern=r"^[^\s\x00-\x1f\x7f]([^\x00-\x1f\x7f]*[^\s\x00-\x1f\x7f])?$",
    ),
]
Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]


class Document(BaseModel):
    """Immutable, with no unknown fields and no NaN."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Finding(Document):
    """Something about a calibration that needs a person's attention."""

    code: str
    message: str
    blocks_publishing: bool = False
    """Publishing is refused unless `accept` lists this finding's code."""
    scale: str | None = None
    items: list[str] = Field(default_factory=list)
