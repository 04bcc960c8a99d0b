"""Groups and case weights, from the columns of datasets."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from anchorline.bank.items import plain
from anchorline.errors import Fault, Invalid, TooLarge, quoted
from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.responses.raw import Responses

MAX_GROUPS = 200


def column_values(datasets: Sequence[Responses], names: Sequence[str], column: str) -> pl.Series:
    """A column of all datasets, stacked. `dataset` and `booklet` stand for those ids."""
    parts = []
    for dataset, name in zip(datasets, names, strict=True):
        kept = dataset.columns.columns
        found = [column] if column in kept else [c for c in kept if plain(c) == plain(column)]
        if len(found) == 1:
            parts.append(dataset.columns[found[0]])
        elif plain(column) == "dataset":
            parts.append(pl.repeat(name, len(dataset), eager=True))
        elif plain(column) == "booklet":
            parts.append(dataset.booklets)
        else:
            detail = (
                f"Dataset {name!r} has no column {column!r}. Besides items, it has "
                f"{quoted(kept) or 'no columns'}."
            )
            raise Invalid.of([Fault("unknown_column", detail, column=column)])
    return pl.concat([part.cast(pl.String).alias(column) for part in parts]).str.strip_chars()


def read_weights(values: pl.Series, persons: pl.Series, needed: Flags) -> Floats:
    """The weight of each person; 0 for those who are not `needed`."""
    weights = values.cast(pl.Float64, strict=False).fill_null(np.nan).to_numpy()
    unusable = needed & ~(np.isfinite(weights) & (weights >= 0))
    _refuse(unusable, values, persons, "invalid_weight", "a weight is a number, 0 or more")
    weights = np.where(needed, weights, 0.0)
    if not weights.any():
        detail = f"Every weight in column {values.name!r} is 0."
        raise Invalid.of([Fault("invalid_weight", detail, column=values.name)])
    return weights / weights.max()


def read_groups(
    values: pl.Series, persons: pl.Series, needed: Flags
) -> tuple[Indices, tuple[str, ...]]:
    """Each needed person's group number, and the names of the groups."""
    unusable = ~values.str.contains(r"^[^\x00-\x1f\x7f]{1,200}$").fill_null(False).to_numpy()
    _refuse(needed & unusable, values, persons, "invalid_group", "every person needs a group name")
    spellings = values.filter(pl.Series(needed)).unique().sort().to_list()
    if len(spellings) > MAX_GROUPS:
        raise TooLarge(
            "too_many_groups",
            f"Column {values.name!r} has {len(spellings):,} values; a calibration takes at most "
            f"{MAX_GROUPS} groups.",
        )
    names: dict[str, str] = {}
    for spelling in spellings:
        names.setdefault(plain(spelling), spelling)
    numbers = [list(names).index(plain(spelling)) for spelling in spellings]
    group = values.replace_strict(spellings, numbers, default=0, return_dtype=pl.Int64)
    return group.fill_null(0).to_numpy().astype(np.intp), tuple(names.values())


def effective_weights(weights: Floats, group: Indices) -> Floats:
    """Weights that sum, within each group, to its effective sample size (Kish 1965)."""
    sums, squares = np.bincount(group, weights), np.bincount(group, weights**2)
    return weights * (sums / np.maximum(squares, 1e-300))[group]


def _refuse(unusable: Flags, values: pl.Series, persons: pl.Series, code: str, rule: str) -> None:
    faults = [
        Fault(
            code,
            f"Person {persons[row]!r} has {quoted([values[row]]) if values[row] else 'a blank'} "
            f"in column {values.name!r}, but {rule}.",
            column=values.name,
            person=persons[row],
        )
        for row in np.flatnonzero(unusable)[:50].tolist()
    ]
    if faults:
        raise Invalid.of(faults)
