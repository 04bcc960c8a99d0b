"""The item table: one row an item, and a further row for each group with its own parameters."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, cast, get_args

from anchorline.bank.items import Item, Parameters
from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.banks.cells import read_number, read_text, read_whole
from anchorline.files.banks.keys import KeyReader
from anchorline.files.banks.options import BankOptions, Form
from anchorline.files.banks.parameters import (
    Stated,
    adapted,
    convert,
    has_parameters,
    is_parameter,
    read_model,
)
from anchorline.files.banks.rows import Faults, Row, Sheet, Spellings, field_name, rows_by_field
from anchorline.files.banks.scales import Scales, given
from anchorline.files.source import SUMMARIES

_HEADINGS = {
    "id": ("item", "item_id", "item_name", "itemid"),
    "scale": ("scale_id",),
    "model": ("item_model",),
    "max_score": ("maxscore", "max_points", "max"),
    "key": ("answer_key", "correct_answer"),
    "use": (),
    "label": ("item_label",),
    "block": ("block_id", "cluster"),
    "position": (),
    "for_group": (),
    "form": (),
    "metric": ("metric_d",),
    "a": ("a1", "slope", "discrimination", "alpha", "dscrmn", "a_param", "a_parameter"),
    "b": ("difficulty", "location", "dffclt", "b_param", "b_parameter"),
    "c": ("g", "guess", "guessing", "gussng", "asymptote", "c_param", "c_parameter"),
    "d": ("intercept",),
}
_FIELD_OF = {other: name for name, others in _HEADINGS.items() for other in (name, *others)}
_SERIES_OF = {"threshold": "b", "thresholds": "b", "intercept": "d", "step": "d", "tau": "d"}


def item_rows(sheet: Sheet, options: BankOptions, warnings: list[str]) -> list[Row]:
    names = [field_name(heading) for heading in sheet.headings]
    fields = [_field(name) for name in names]
    for wanted, heading in _told_columns(options, names).items():
        fields = [
            wanted if heading and name == heading else None if field == wanted else field
            for name, field in zip(names, fields, strict=True)
        ]
    if "id" not in fields and ("name" in names or names[:1] == [""]):
        fields[names.index("name") if "name" in names else 0] = "id"  # R leaves row names unheaded.
    if "id" not in fields:
        detail = (
            f"The item table has no column of item ids among {quoted(sheet.headings)}. Name it, as "
            "in columns=id:code, or say form=flexmirt or form=winsteps for their files."
        )
        raise Invalid("id_column_required", detail)
    if options.form and not any(field and is_parameter(field) for field in fields):
        detail = (
            f"The item table has no parameters among {quoted(sheet.headings)}. "
            "Name their columns, as in columns=a:a_x,b:b_x."
        )
        raise Invalid("parameters_required", detail)
    return rows_by_field(sheet, fields, warnings)


def _field(name: str) -> str | None:
    if numbered := re.fullmatch(r"([a-z]+)([0-9]{1,3})", name):
        name = f"{_SERIES_OF.get(numbered[1], numbered[1])}{int(numbered[2])}"
    return _FIELD_OF.get(name) or (name if name.isascii() and is_parameter(name) else None)


def _told_columns(options: BankOptions, names: Sequence[str]) -> dict[str, str]:
    told = {}
    for entry in options.columns:
        name, colon, heading = entry.partition(":")
        if not colon or not (field := _field(field_name(name))):
            detail = (
                f"In the option 'columns', {quoted([entry])} is not FIELD:HEADING with a field "
                f"among {quoted(_HEADINGS, 20)}, b1, b2, … and d1, d2, …."
            )
            raise Invalid("invalid_option", detail)
        if heading and field_name(heading) not in names:
            detail = f"The item table has no column {quoted([heading])}."
            raise Invalid.of([Fault("unknown_column", detail, column=heading)])
        told[field] = field_name(heading)
    return told


class ItemReader:
    """Reads items. An item of `base` keeps whatever the table has no column for."""

    def __init__(self, options: BankOptions, scales: Scales, base: Sequence[Item]) -> None:
        self._options, self._scales = options, scales
        self._base = {item.id: item for item in base}
        self._base_ids = Spellings(self._base)
        self._keys = KeyReader(options)

    def id_of(self, row: Row) -> str:
        return self._base_ids.find(row.name("id")) or row.name("id")

    def read(self, rows: Sequence[Row]) -> dict[str, Item]:
        self._require_form_and_metric(rows)
        items: dict[str, Item] = {}
        faults = Faults()
        for row in sorted(rows, key=lambda row: bool(row.cells.get("for_group"))):
            with faults.at(row, row.cells["id"][:200] or None):
                name = self.id_of(row)
                if row.cells.get("for_group"):
                    items[name] = self._with_group(items.get(name), row)
                elif name in items:
                    raise ValueError(f"the item {quoted([name])} is repeated")
                else:
                    items[name] = self._item(name, row)
        faults.check()
        return items

    def _require_form_and_metric(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if has_parameters(row)]
        if not self._options.form and not all(row.cells.get("form") for row in rows):
            raise Invalid(
                "form_required",
                "Say how the parameters are written, with the option 'form': ab (slope and "
                "difficulty or thresholds), slope_intercept (R mirt), b_plus_d (location and step "
                "offsets, as in PISA), b_minus_d (as in TIMSS), flexmirt or winsteps.",
            )
        if not self._options.D and not all(row.cells.get("metric") for row in rows):
            raise Invalid(
                "D_required",
                "Say in which D the parameters are written: D=1 for the logistic metric (R mirt, "
                "flexMIRT, Winsteps) or D=1.7 for the normal metric (TIMSS, IALS). "
                "A wrong guess would be a silent 70% error.",
            )

    def _item(self, name: str, row: Row) -> Item:
        old = self._base.get(name)
        if not old and row.cells["id"].casefold() in SUMMARIES:
            raise ValueError(f'it looks like a summary. Remove it, or write the id as "{name}"')
        scale_name = row.get("scale", read_text) or (old.scale if old else None)
        scale = self._scales.of_item(scale_name, self._metric(row))
        fields: dict[str, Any] = old.model_dump() if old else {}
        if any(is_parameter(field) for field in row.cells):
            fields |= dict.fromkeys([*Parameters.model_fields, "groups"])
        elif old and old.calibrated and scale.id != old.scale:
            raise ValueError("an item that moves to another scale needs parameters on that scale")
        fields |= {"id": name, "scale": scale.id}
        max_score = row.get("max_score", read_whole)
        if max_score is not None and max_score < 1:
            raise ValueError("its max_score must be 1 or more")
        if has_parameters(row):
            fields |= convert(row, self._stated(row, max_score, old), scale.D)
        else:
            fields |= given({"model": row.get("model", read_model), "max_score": max_score})
        self._add_key(fields, row)
        if "model" not in fields:
            if not self._options.model:
                raise ValueError("it has no parameters, and needs a 'model' column or option")
            fields["model"] = adapted(self._options.model, fields.get("max_score", 1))
        if "label" in row.cells:
            fields["label"] = row.get("label", read_text)
        if "use" in row.cells:
            fields["use"] = row.get("use", str.casefold) or "operational"
        return Item.model_validate(fields)

    def _add_key(self, fields: dict[str, Any], row: Row) -> None:
        max_score = fields.get("max_score")
        if "key" in row.cells:
            fields["key"] = row.get("key", lambda cell: self._keys.read(cell, max_score or 1))
        if not fields.get("key"):
            fields["key"] = self._keys.open_key(max_score)

    def _with_group(self, item: Item | None, row: Row) -> Item:
        group = row.name("for_group")
        if item is None or group in (item.groups or {}):
            raise ValueError("a row for a group needs the item's own row, and may not be repeated")
        D = self._scales.by_id[item.scale].D
        found = convert(row, self._stated(row, item.max_score, item), D)
        parameters = {name: found.get(name) for name in Parameters.model_fields}
        groups: Mapping[str, Any] = {**(item.groups or {}), group: parameters}
        return Item.model_validate(item.model_dump() | {"groups": groups})

    def _metric(self, row: Row) -> float | None:
        D = row.get("metric", read_number)
        if D is not None and (not 0.1 <= D <= 10 or self._options.D not in (None, D)):
            raise ValueError(f"its metric D, {D}, is implausible or differs from the option 'D'")
        return D or self._options.D

    def _stated(self, row: Row, max_score: int | None, old: Item | None) -> Stated:
        form = row.get("form", str.casefold) or self._options.form
        if form not in get_args(Form) or self._options.form not in (None, form):
            raise ValueError(
                f"its form of parameters, {quoted([str(form)])}, is unknown or not the option's. "
                "If the column holds something else, ignore it with columns=form:"
            )
        D = self._metric(row)
        if D is None:
            raise ValueError("it has no parameters")
        usual = self._options.model or (old.model if old else None)
        return Stated(cast(Form, form), D, row.get("model", read_model), usual, max_score)
