"""The bank document: everything that scoring needs."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from anchorline.bank.items import Item
from anchorline.bank.scales import Scale
from anchorline.errors import quoted
from anchorline.schema import Document, Name, Text

MAX_ITEMS = 20_000
MAX_BOOKLETS = 10_000
MAX_GROUP_NAMES = 10_000
MAX_POSITIONS = 2_000_000

BankId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=64)]
BlankRule = Literal["block", "booklet", "wrong", "ignore"]
Names = Annotated[list[Name], Field(min_length=1, max_length=MAX_ITEMS)]


class Block(Document):
    id: Name
    items: Names


class Booklet(Document):
    """A form of the test, given as blocks or as one run of items."""

    id: Name
    blocks: Names | None = None
    items: Names | None = None
    ordered: bool = True
    """False when the order of presentation is shuffled or unknown."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.blocks is None) == (self.items is None):
            raise ValueError(f"booklet {self.id!r} needs either 'blocks' or 'items'")
        return self


class Bank(Document):
    id: BankId
    title: Text | None = None
    scales: Annotated[list[Scale], Field(min_length=1, max_length=100)]
    items: Annotated[list[Item], Field(min_length=1, max_length=MAX_ITEMS)]
    blocks: Annotated[list[Block], Field(max_length=MAX_ITEMS)] = Field(default_factory=list)
    booklets: Annotated[list[Booklet], Field(max_length=MAX_BOOKLETS)] = Field(default_factory=list)
    groups: Annotated[list[Name], Field(max_length=MAX_GROUP_NAMES)] = Field(default_factory=list)
    """Groups that scoring accepts, besides those for which an item has parameters."""
    blanks: BlankRule
    """The rule for a blank on an item of the person's booklet. The IALS presets bring `block`."""
    incomplete_share: Annotated[float, Field(ge=0, le=1)] = 1 / 3
    """A person who did not reach more than this share of a scale's items gets no level."""

    @model_validator(mode="before")
    @classmethod
    def _require_blank_rule(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("blanks") is not None:
            return data
        scales = data.get("scales")
        if isinstance(scales, list) and any(_has_preset(scale) for scale in scales):
            return data | {"blanks": "block"}
        raise ValueError(
            "the bank needs 'blanks', the rule for an unanswered item: 'block' or 'booklet' (the "
            "survey rule: blanks after the last answer are not reached and left out), 'wrong' or "
            "'ignore'. The survey rule is fair to slow workers but rewards quitting (five right "
            "of 40 and then stopping outscores 34 right), so a test with stakes wants 'wrong'"
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        scales = _distinct((scale.id for scale in self.scales), "the bank repeats the scale")
        items = _distinct((item.id for item in self.items), "the bank repeats the item")
        blocks = _distinct((block.id for block in self.blocks), "the bank repeats the block")
        _distinct((booklet.id for booklet in self.booklets), "the bank repeats the booklet")
        for item in self.items:
            _known([item.scale], scales, f"item {item.id!r} is on the unknown scale")
        for block in self.blocks:
            _known(block.items, items, f"block {block.id!r} holds the unknown item")
            _distinct(block.items, f"block {block.id!r} repeats the item")
        block_items = {block.id: block.items for block in self.blocks}
        positions = 0
        for booklet in self.booklets:
            owner = f"booklet {booklet.id!r}"
            _distinct(booklet.blocks or [], f"{owner} repeats the block")
            _known(booklet.blocks or [], blocks, f"{owner} holds the unknown block")
            _known(booklet.items or [], items, f"{owner} holds the unknown item")
            held = booklet.items or [i for name in booklet.blocks or [] for i in block_items[name]]
            positions += len(_distinct(held, f"{owner} repeats the item"))
            if positions > MAX_POSITIONS:
                raise ValueError(f"the booklets hold more than {MAX_POSITIONS:,} items in all")
        return self


def _has_preset(scale: Any) -> bool:
    return bool(scale.get("preset") if isinstance(scale, dict) else getattr(scale, "preset", None))


def _distinct(names: Iterable[str], complaint: str) -> Collection[str]:
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{complaint} {quoted(repeated)}")
    return counts


def _known(names: Iterable[str], known: Collection[str], complaint: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{complaint} {quoted(unknown)}")
