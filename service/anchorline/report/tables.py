"""A calibration's items as one flat table, for spreadsheets."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from anchorline.bank.document import Bank
from anchorline.calibration.result import CalibrationResult, ItemResult, Values
from anchorline.evidence.gather import Evidence

_CLASSICAL = ("proportion_correct", "omitted", "not_reached", "item_rest")


def item_table(bank: Bank, result: CalibrationResult) -> pl.DataFrame:
    """One row an item. Columns that no item fills, such as `c` without 3PL items, are left out."""
    evidence = Evidence.model_validate(result.evidence)
    items, metric = {item.id: item for item in bank.items}, {s.id: s.D for s in bank.scales}
    rows = []
    for scale, found in result.scales.items():
        places = {(p.item, p.item_score): p for p in evidence.scales[scale].item_map.places}
        steps = max(items[name].max_score for name in found.items)
        for name, item in found.items.items():
            row = {"item": name, "scale": scale, "model": items[name].model, "D": metric[scale]}
            row |= {"status": item.status, "n": item.n}
            row |= _values(item, "", steps) | _values(item.se, "se_", steps)
            row |= _values(item.previous, "previous_", steps) | _fit(item)
            row |= {field: getattr(evidence.items.get(name), field, None) for field in _CLASSICAL}
            place = places.get((name, items[name].max_score))
            row |= {"map_score": place and place.score, "map_level": place and place.level}
            row |= {"flags": " ".join(item.flags) or None, "reason": item.reason}
            rows.append(row | _by_group(item, found.groups or (), steps))
    order = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
    columns = {column: [row.get(column) for row in rows] for column in order}
    filled = {k: v for k, v in columns.items() if k == "flags" or any(x is not None for x in v)}
    return pl.DataFrame(filled, schema_overrides={"flags": pl.String})


def _values(values: Values | None, prefix: str, steps: int) -> dict[str, Any]:
    values = values or Values()
    thresholds = dict(enumerate(values.thresholds or []))
    named = {"a": values.a, "b": values.b, "c": values.c}
    named |= {f"threshold_{k + 1}": thresholds.get(k) for k in range(steps)}
    return {prefix + name: value for name, value in named.items()}


def _by_group(item: ItemResult, groups: Iterable[str], steps: int) -> dict[str, Any]:
    """Columns such as `rmsd[north]`: the fit in each group, and parameters of its own."""
    row: dict[str, Any] = {}
    for group in groups:
        fit = (item.group_fit or {}).get(group)
        values = {field: getattr(fit, field, None) for field in ("n", "rmsd", "md")}
        values |= _values((item.groups or {}).get(group), "", steps)
        row |= {f"{field}[{group}]": value for field, value in values.items()}
    return row


def _fit(item: ItemResult) -> dict[str, Any]:
    test, drift = item.chi_square, item.drift
    return {
        "rmsd": item.rmsd,
        "md": item.md,
        "infit": item.infit,
        "outfit": item.outfit,
        "chi_square": test and test.statistic,
        "chi_square_df": test and test.df,
        "chi_square_p": test and test.p,
        "displacement": drift and drift.displacement,
        "drift_p": drift and drift.test.p,
    }
