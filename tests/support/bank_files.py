"""Banks from tables that a test writes out as text."""

from textwrap import dedent

from anchorline.files.banks import BankOptions, read_bank
from tests.support.textbook import probabilities


def imported(items=None, *, base=None, tables=(), **options):
    files = {"items": items, **dict(tables)}
    files = {
        name: dedent(text).lstrip("\n").encode() if isinstance(text, str) else text
        for name, text in files.items()
        if text is not None
    }
    usual = {} if base else {"id": "bank", "blanks": "wrong"}
    return read_bank(files, BankOptions(**usual | options), base)


def chances(bank, item, theta):
    """Each score's probability, by the textbook formulas."""
    found = next(one for one in bank.items if one.id == item)
    D = next(scale.D for scale in bank.scales if scale.id == found.scale)
    return probabilities(found.item_model(D), theta).squeeze()
