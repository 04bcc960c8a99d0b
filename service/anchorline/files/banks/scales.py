"""The scale table, and the scales that only the options describe."""

import re
from collections.abc import Sequence
from typing import Any

from anchorline.bank.scales import Scale
from anchorline.errors import quoted
from anchorline.files.banks.cells import read_number, read_pairs, read_text
from anchorline.files.banks.options import BankOptions
from anchorline.files.banks.rows import Faults, Row, Sheet, Spellings, field_name, rows_by_field

FIELDS = (
    *("scale", "preset", "D", "slope", "intercept", "minimum", "maximum", "levels"),
    *("prior_mean", "prior_sd", "method", "response_probability"),
)
NO_RANGE = "unbounded"
DEFAULT_SCALE = "ability"

_FIELD_OF = {name.casefold(): name for name in FIELDS} | {
    "id": "scale",
    "min": "minimum",
    "max": "maximum",
}


class Scales:
    """The bank's scales. Unless a table lists them, one is added when an item first names it."""

    def __init__(self, known: Sequence[Scale], options: BankOptions, *, closed: bool) -> None:
        self.by_id = {scale.id: scale for scale in known}
        self._options, self._closed = options, closed
        self._names = Spellings(self.by_id)
        self._usual = options.scale or (known[0].id if known else DEFAULT_SCALE)
        self._must_be_named = len(known) > 1 and not options.scale

    def of_item(self, name: str | None, stated_D: float | None) -> Scale:
        if name is None and self._must_be_named:
            raise ValueError("it names no scale; add a 'scale' column or the option 'scale'")
        name = self._names.first(name or self._usual)
        if name not in self.by_id:
            if self._closed:
                raise ValueError(f"its scale {quoted([name])} is none of {quoted(self.by_id)}")
            if alike := [other for other in self.by_id if field_name(other) == field_name(name)]:
                raise ValueError(f"its scale {quoted([name])} looks like a slip for {alike[0]!r}")
            preset = self._options.preset
            D = self._options.scale_D or (None if preset else stated_D)
            self.by_id[name] = Scale.model_validate(given({"id": name, "preset": preset, "D": D}))
        return self.by_id[name]


def given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def read_scales(sheet: Sheet, warnings: list[str]) -> list[Scale]:
    fields = [_FIELD_OF.get(field_name(heading)) for heading in sheet.headings]
    scales: dict[str, Scale] = {}
    faults = Faults()
    for row in rows_by_field(sheet, fields, warnings):
        with faults.at(row):
            scale = _scale(row)
            if scales.setdefault(scale.id, scale) is not scale:
                raise ValueError(f"the scale {scale.id!r} is repeated")
    faults.check()
    return list(scales.values())


def _scale(row: Row) -> Scale:
    prior = {name: row.get(f"prior_{name}", read_number) for name in ("mean", "sd")}
    fields = given(
        {"id": row.name("scale"), "prior": given(prior), "levels": row.get("levels", _levels)}
        | {name: row.get(name, _word) for name in ("preset", "method")}
        | {name: row.get(name, read_number) for name in ("D", "response_probability")}
        | {name: row.get(name, _reported) for name in ("slope", "intercept")}
    )
    if row.cells.get("minimum") == row.cells.get("maximum") == NO_RANGE:
        fields["range"] = None
    elif row.cells.get("minimum") or row.cells.get("maximum"):
        fields["range"] = [row.get(name, _reported) for name in ("minimum", "maximum")]
    return Scale.model_validate(fields)


def _word(cell: str) -> str:
    return read_text(cell).casefold()


def _reported(cell: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"the comma in {cell} could mark thousands or decimals; use a point")
    return read_number(cell)


def _levels(cell: str) -> list[dict[str, Any]]:
    return [{"name": name, "from": start} for name, start in read_pairs(cell).items()]
