"""Blocks and booklets, from lists or from a design matrix."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from anchorline.bank.document import Block, Booklet
from anchorline.bank.items import plain
from anchorline.errors import Invalid, quoted
from anchorline.files.banks.cells import read_flag, read_number, read_text, read_whole
from anchorline.files.banks.rows import (
    CellError,
    Faults,
    Row,
    Sheet,
    Spellings,
    field_name,
    rows_by_field,
)
from anchorline.files.source import SUMMARIES

_FIELD_OF = {
    heading: name
    for name in ("booklet", "block", "item", "position", "ordered")
    for heading in (name, f"{name}s", f"{name}_id")
} | {"bookid": "booklet", "form": "booklet", "cluster": "block", "order": "position"}
_BOOKLET_ID = re.compile(r"(booklet|book|form)_?(id|no|number)?|booklet_[a-z]+")
_REMARKS = re.compile(r"(remark|note|comment|label|title|description)s?")


@dataclass
class Run:
    """The members of one block or booklet, each with its position if that is stated."""

    kind: str
    ordered: bool = True
    members: list[tuple[float | None, str]] = field(default_factory=list)
    positions: set[float | None] = field(default_factory=set)

    def add(self, name: str, position: float | None) -> None:
        if self.members and (position is None) != (None in self.positions):
            raise ValueError("of the rows that belong together, some have a position and some not")
        if position is not None and position in self.positions:
            raise ValueError(f"position {position:g} is taken twice")
        self.members.append((position, name))
        self.positions.add(position)

    def in_order(self) -> list[str]:
        return [name for _, name in sorted(self.members, key=lambda member: member[0] or 0)]


def read_blocks(sheet: Sheet, items: Iterable[str], warnings: list[str]) -> list[Block]:
    fields = [_FIELD_OF.get(field_name(heading)) for heading in sheet.headings]
    known = Spellings(items)
    rows = rows_by_field(sheet, fields, warnings)
    return blocks_of(rows, lambda row: _find(known, row.name("item"), "item"), str)


def blocks_of(
    rows: Iterable[Row], item_of: Callable[[Row], str], spelling: Callable[[str], str]
) -> list[Block]:
    runs: dict[str, Run] = {}
    faults = Faults()
    for row in rows:
        with faults.at(row):
            run = runs.setdefault(spelling(row.name("block")), Run("item"))
            run.add(item_of(row), row.get("position", read_number))
    faults.check()
    return [Block(id=name, items=run.in_order()) for name, run in runs.items()]


def _find(known: Spellings, name: str, kind: str) -> str:
    if found := known.find(name):
        return found
    raise ValueError(f"the bank has no {kind} {quoted([name])}")


class BookletReader:
    def __init__(self, items: Iterable[str], blocks: Iterable[str], warnings: list[str]) -> None:
        self._known = {"block": Spellings(blocks), "item": Spellings(items)}
        self._warnings = warnings
        self._runs: dict[str, Run] = {}
        self._faults = Faults()

    def read(self, sheet: Sheet, design: str | None) -> list[Booklet]:
        names = [field_name(heading) for heading in sheet.headings]
        fields = [_FIELD_OF.get(name) for name in names]
        listed = {"blocks", "items"} & set(names)
        if "booklet" in fields and {"block", "item"} & set(fields) and design != "matrix":
            for row in rows_by_field(sheet, fields, self._warnings):
                with self._faults.at(row):
                    self._add_long(row, split=bool(listed))
        else:
            self._read_wide(self._tidied(sheet), design)
        self._faults.check()
        if not self._runs:
            raise Invalid("invalid_bank", "The booklet table holds no booklets.")
        if not all(run.ordered for run in self._runs.values()):
            self._warnings.append(
                "Some booklets have no order of presentation, so the rules 'block' and 'booklet' "
                "need every blank declared as omitted or not reached."
            )
        return [
            Booklet.model_validate({"id": name, f"{r.kind}s": r.in_order(), "ordered": r.ordered})
            for name, r in self._runs.items()
        ]

    def _add_long(self, row: Row, split: bool) -> None:
        kind = "item" if row.cells.get("item") else "block"
        if kind == "item" and row.cells.get("block"):
            raise ValueError("it names a block and an item; give blocks in a table of their own")
        ordered = row.get("ordered", read_flag) is not False
        run = self._runs.setdefault(row.name("booklet"), Run(kind, ordered))
        if (run.kind, run.ordered) != (kind, ordered):
            raise ValueError("a booklet's rows must all name blocks or all items, in one ordering")
        for name in self._split(row.name(kind)) if split else [row.name(kind)]:
            run.add(_find(self._known[kind], name, kind), row.get("position", read_number))

    def _split(self, cell: str) -> list[str]:
        if any(known.find(cell) for known in self._known.values()):
            return [cell]
        parts = re.split(r"[,;|]", cell) if re.search(r"[,;|]", cell) else cell.split()
        return [part.strip() for part in parts if part.strip()]

    def _kind_of(self, cells: Iterable[str]) -> str | None:
        """Whether these are mostly the names of blocks, or of items."""
        names = [read_text(cell) for cell in cells if cell]
        hits = {kind: sum(bool(k.find(name)) for name in names) for kind, k in self._known.items()}
        kind = max(hits, key=lambda kind: hits[kind])
        return kind if 2 * hits[kind] > len(names) else None

    def _tidied(self, sheet: Sheet) -> Sheet:
        """A wide table with its booklet ids first, and without R's row names and remarks."""
        names = [field_name(heading) for heading in sheet.headings]
        ids = next((c for c, name in enumerate(names) if _BOOKLET_ID.fullmatch(name)), 0)
        kept = [ids]
        for c, heading in enumerate(sheet.headings):
            if _REMARKS.fullmatch(names[c]) and not self._kind_of([heading]):
                self._warnings.append(f"The booklet table's column {heading!r} was not used.")
            elif c != ids and (c or heading):
                kept.append(c)
        rows = [(number, [cells[c] for c in kept]) for number, cells in sheet.rows]
        return Sheet(sheet.name, [sheet.headings[c] for c in kept], rows)

    def _read_wide(self, sheet: Sheet, design: str | None) -> None:
        headings, rows = sheet.headings, sheet.rows
        readings = {
            "matrix": self._kind_of(headings[1:]),
            "lists": self._kind_of(cell for _, cells in rows for cell in cells[1:]),
        }
        if _FIELD_OF.get(field_name(headings[0])) != "booklet" and not readings["matrix"]:
            readings["matrix"] = self._kind_of(cells[0] for _, cells in rows)
            if readings["matrix"] and design != "lists":  # One row an item, one column a booklet.
                turned = list(zip(headings, *(cells for _, cells in rows), strict=True))
                headings, rows = turned[0], [(rows[0][0], cells) for cells in turned[1:]]
        possible = [name for name, kind in readings.items() if kind and design in (None, name)]
        if len(possible) != 1:
            raise Invalid(
                "design_unclear",
                "The booklet table could be a design matrix or lists of what each booklet holds; "
                "say design=matrix or design=lists."
                if possible
                else "The booklet table names neither the bank's blocks nor its items, in its "
                f"headings ({quoted(sheet.headings, 5)}) or in its cells.",
            )
        for number, cells in rows:
            row = Row(sheet.name, number, {"booklet": cells[0]})
            with self._faults.at(row):
                if cells[0].casefold() in SUMMARIES:
                    raise ValueError(f'it looks like a summary. Remove it, or write "{cells[0]}"')
                run = Run(str(readings[possible[0]]))
                if self._runs.setdefault(row.name("booklet"), run) is not run:
                    raise ValueError(f"the booklet {quoted([cells[0]])} is repeated")
                self._fill(run, possible[0], headings[1:], cells[1:])

    def _fill(self, run: Run, design: str, headings: Sequence[str], cells: Sequence[str]) -> None:
        members: list[tuple[str, int | None]] = [(cell, None) for cell in cells if cell]
        if design == "matrix":
            marked = [
                (h, n) for h, cell in zip(headings, cells, strict=True) if (n := _at(h, cell))
            ]
            run.ordered = any(position > 1 for _, position in marked)
            members = [(name, position if run.ordered else None) for name, position in marked]
        for name, position in members:
            run.add(_find(self._known[run.kind], read_text(name), run.kind), position)
        if not members:
            raise ValueError("the booklet is empty")


def _at(heading: str, cell: str) -> int:
    """The cell of a design matrix: 0 for absent, and 1 or the position for present."""
    try:
        return read_whole(cell) if plain(cell).isdecimal() else int(bool(cell) and read_flag(cell))
    except ValueError as error:
        raise CellError(heading, f"{error}, nor a position") from None
