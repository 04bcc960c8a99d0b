"""What each column of a response file is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from anchorline.bank.document import Bank
from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.options import ReadOptions
from anchorline.files.source import Source, fold, refusal

# The headings that are recognised without an option, folded, in order of preference.
USUAL_HEADINGS = {
    "person": ("person", "person id", "id"),
    "booklet": ("booklet", "booklet id"),
    "item": ("item", "item id"),
    "response": ("response", "resp", "answer", "score"),
}
_MOST_COMPARISONS = 100_000


class ItemNames:
    """Finds a bank's items by their ids as typed, or in other case and spacing."""

    def __init__(self, bank: Bank) -> None:
        self.exact = {item.id for item in bank.items}
        self.folded: dict[str, list[str]] = {}
        for item in bank.items:
            self.folded.setdefault(fold(item.id), []).append(item.id)

    def find(self, name: str) -> str | None:
        if name in self.exact:
            return name
        alike = self.folded.get(fold(name), [])
        if len(alike) > 1:
            detail = (
                f"{name!r} could be any of the items {quoted(alike)}. Spell it as the bank does."
            )
            raise refusal("ambiguous_item", detail, column=name)
        return alike[0] if alike else None


def nearest_items(names: Sequence[str], items: Iterable[str]) -> dict[str, str]:
    """For the names that look like a slip for one of `items`, that item."""
    folded = {fold(item): item for item in items}
    compared = names[: _MOST_COMPARISONS // (len(folded) + 10)]
    close = {name: get_close_matches(fold(name[:200]), folded, 1, 0.66) for name in compared}
    return {name: folded[found[0]] for name, found in close.items() if found}


@dataclass(frozen=True)
class Columns:
    """Positions in the header."""

    person: int | None
    booklet: int | None
    items: dict[int, str]
    """The item columns of a wide file."""
    long: tuple[int, int] | None
    """The item and response columns of a long file."""
    others: dict[int, str]


def expected_headings(bank: Bank, options: ReadOptions) -> list[str]:
    named = [getattr(options, role) for role in USUAL_HEADINGS]
    usual = [name for names in USUAL_HEADINGS.values() for name in names]
    return [*filter(None, named), *usual, *(item.id for item in bank.items)]


def find_columns(source: Source, bank: Bank, options: ReadOptions) -> Columns:
    header, names = source.header, ItemNames(bank)
    items = {c: found for c, name in enumerate(header) if (found := names.find(name))}
    _refuse_repeats(source, items)
    roles = {role: _find(role, header, items, options) for role in USUAL_HEADINGS}
    person, booklet, item, response = roles.values()
    if not bank.booklets and not options.booklet:
        booklet = None
    items = {c: name for c, name in items.items() if c not in (person, booklet)}
    long = None
    if options.item or options.response or not items:
        if person is None or item is None or response is None:
            raise _no_items(source, bank, options, roles)
        long, items = (item, response), {}
    taken = [c for c in (person, booklet, *(long or ())) if c is not None]
    if len(set(taken)) < len(taken):
        raise refusal("repeated_column", "The options name one column for two purposes.")
    others = {
        c: name or f"column {c + 1}"
        for c, name in enumerate(header)
        if c not in items and c not in taken
    }
    return Columns(person, booklet, items, long, others)


def with_row_names(columns: Columns, source: Source, people: pl.DataFrame) -> Columns:
    """A full first column with no heading holds R's row names: the ids, unless there are others."""
    if source.header[0] or "0" not in people.columns or people["0"].has_nulls():
        return columns
    others = {c: name for c, name in columns.others.items() if c}
    return replace(columns, person=columns.person or 0, others=others)


def _find(
    role: str, header: Sequence[str], items: dict[int, str], options: ReadOptions
) -> int | None:
    named: str | None = getattr(options, role)
    if not named:
        free = {fold(name): c for c, name in enumerate(header) if c not in items}
        return next((free[name] for name in USUAL_HEADINGS[role] if name in free), None)
    if named in header:
        return header.index(named)
    if fold(named) in (folded := [fold(name) for name in header]):
        return folded.index(fold(named))
    detail = f"The option {role!r} names the column {named!r}, but the file has {quoted(header)}."
    raise refusal("unknown_column", detail, column=named)


def _refuse_repeats(source: Source, items: dict[int, str]) -> None:
    first: dict[tuple[str | None, str], int] = {}
    faults = []
    for c, name in enumerate(source.header):
        if name and (earlier := first.setdefault((items.get(c), fold(name)), c)) != c:
            detail = f"Columns {earlier + 1} and {c + 1} are both headed {quoted([name])}."
            faults.append(Fault("repeated_column", detail, source.header_row, name, items.get(c)))
    if faults:
        raise Invalid.of(faults)


def _no_items(
    source: Source, bank: Bank, options: ReadOptions, roles: dict[str, int | None]
) -> Invalid:
    lacking = [role for role in ("person", "item", "response") if roles[role] is None]
    if options.item or options.response or roles["item"] is not None:
        detail = (
            f"The file seems to have one row a response, but no column for {quoted(lacking)}. Use "
            f"the options of those names to choose among {quoted(source.header)}."
        )
        return refusal("missing_column", detail)
    detail = (
        f"No heading is an item of the bank. The file has {quoted(source.header, 6)}, and the bank "
        f"has {quoted((item.id for item in bank.items), 6)}. If the file has no header row, name "
        "its columns with the option 'columns', or with 'layout' if they have fixed widths. If it "
        "has one row a response, give the options 'person', 'item' and 'response'. An export of "
        "Moodle, Canvas or QTI results needs the option 'format'."
    )
    return refusal("no_item_columns", detail, source.header_row)
