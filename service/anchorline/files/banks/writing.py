"""A bank as the tables that `read_bank` takes."""

from typing import Any, Literal

import polars as pl

from anchorline.bank.document import Bank
from anchorline.bank.items import Item, Parameters
from anchorline.bank.scales import Scale
from anchorline.files.banks.cells import write_pairs, write_text
from anchorline.files.banks.scales import NO_RANGE
from anchorline.files.output import to_xlsx

TableName = Literal["items", "scales", "blocks", "booklets", "groups", "bank"]


def bank_tables(bank: Bank) -> dict[str, pl.DataFrame]:
    """The bank's tables by name, less those that would be empty."""
    metric = {scale.id: scale.D for scale in bank.scales}
    longest = max(len(item.thresholds or []) for item in bank.items)
    tables: dict[str, list[dict[str, Any]]] = {
        "items": [row for i in bank.items for row in _item_rows(i, metric[i.scale], longest)],
        "scales": [_scale_row(scale) for scale in bank.scales],
        "blocks": [
            {"block": write_text(block.id), "position": position, "item": write_text(item)}
            for block in bank.blocks
            for position, item in enumerate(block.items, 1)
        ],
        "booklets": [
            {
                "booklet": write_text(booklet.id),
                "position": position,
                "block": write_text(name) if booklet.blocks else None,
                "item": write_text(name) if booklet.items else None,
                "ordered": int(booklet.ordered),
            }
            for booklet in bank.booklets
            for position, name in enumerate(booklet.blocks or booklet.items or [], 1)
        ],
        "groups": [{"group": write_text(name)} for name in bank.groups],
        "bank": [
            {
                "id": write_text(bank.id),
                "title": write_text(bank.title),
                "blanks": bank.blanks,
                "incomplete_share": bank.incomplete_share,
            }
        ],
    }
    return {
        name: pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.String})
        for name, rows in tables.items()
        if rows
    }


def write_workbook(bank: Bank) -> bytes:
    tables = bank_tables(bank)
    return to_xlsx({name: frame.select(map(_exact, frame)) for name, frame in tables.items()})


def _exact(column: pl.Series) -> pl.Series:
    """Numbers with more digits than a workbook keeps go in as text."""
    if not column.dtype.is_float():
        return column
    short = all(value == round(value, 6) and abs(value) < 1e8 for value in column.drop_nulls())
    return column if short else column.cast(pl.String)


def _item_rows(item: Item, D: float, longest: int) -> list[dict[str, Any]]:
    def row(group: str | None, parameters: Parameters) -> dict[str, Any]:
        thresholds = dict(enumerate(parameters.thresholds or []))
        return {
            "id": write_text(item.id),
            "for_group": write_text(group),
            "scale": write_text(item.scale),
            "model": item.model,
            "max_score": item.max_score,
            "form": "ab",
            "metric_D": D,
            "a": parameters.a,
            "b": parameters.b,
            "c": parameters.c,
        } | {f"threshold{k + 1}": thresholds.get(k) for k in range(longest)}

    own = row(None, item) | {
        "key": write_pairs(item.key) if item.key else None,
        "use": item.use,
        "label": write_text(item.label),
    }
    return [own, *(row(group, parameters) for group, parameters in (item.groups or {}).items())]


def _scale_row(scale: Scale) -> dict[str, Any]:
    # A blank cell would let a preset fill in a range or levels that the scale does not have.
    unbounded = NO_RANGE if scale.preset else None
    minimum, maximum = map(repr, scale.range) if scale.range else (unbounded, unbounded)
    levels = {level.name: level.start for level in scale.levels}
    return {
        "scale": write_text(scale.id),
        "preset": scale.preset,
        "D": scale.D,
        "slope": scale.slope,
        "intercept": scale.intercept,
        "minimum": minimum,
        "maximum": maximum,
        "levels": write_pairs(levels) if levels or scale.preset else None,
        "prior_mean": scale.prior.mean,
        "prior_sd": scale.prior.sd,
        "method": scale.method,
        "response_probability": scale.response_probability,
    }
