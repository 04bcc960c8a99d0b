"""Array types, and ways to walk over large arrays."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int8]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LONG_RUN = 12
_LOG_RANGE = 400.0

# Long computations call this often with the share done, 0 to 1. It may raise to stop them.
Progress = Callable[[float], None]


def no_progress(share: float) -> None:
    """The `Progress` of a caller who does not watch."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of a step that takes the work from `start` to `end`."""
    return lambda share: progress(start + share * (end - start))


def chunks(rows: int, width: int, cells: int = 1 << 20) -> Iterator[slice]:
    """Slices of `rows` rows of `width` columns, with about `cells` cells in each."""
    step = max(1, cells // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def take_columns(table: Any, columns: Indices) -> Any:
    """`table[:, columns]`, as a copy."""
    if runs := _long_runs(columns):
        return np.hstack([table[:, own] for own, _ in runs])
    return table.take(columns, axis=1)


def put_columns(table: Any, columns: Indices, values: Any) -> None:
    """`table[:, columns] = values`."""
    for own, places in _long_runs(columns) or [(columns, slice(None))]:
        table[:, own] = values[:, places]


def _long_runs(columns: Indices) -> list[tuple[slice | Indices, slice]]:
    """Copying a few runs of columns, such as a booklet's blocks, is faster than picking each.

    Gives each run's place in the table and among `columns`; nothing if the runs are short.
    """
    edges = [0, *(np.flatnonzero(columns[1:] != columns[:-1] + 1) + 1).tolist(), len(columns)]
    if _LONG_RUN * (len(edges) - 1) > len(columns):
        return []
    return [(slice(columns[a], columns[b - 1] + 1), slice(a, b)) for a, b in pairwise(edges)]


def bring_into_range(logs: Floats) -> Floats | float:
    """Shift rows in place so that each one's maximum is within ±400, and say what was taken off.

    No row's `exp` can then overflow or vanish. Most tables need no shift, which is quick to see.
    """
    if len(logs) == 1:  # On so few numbers, `argmax` takes a fifth of the time of `max`.
        logs -= (peak := logs.item(logs.argmax()))
        return peak
    if logs.max() < _LOG_RANGE and logs[:, logs.shape[1] // 2].min() > -_LOG_RANGE:
        return 0.0
    peaks = logs[np.arange(len(logs)), logs.argmax(axis=1)]  # For short rows, faster than `max`.
    logs -= peaks[:, None]
    return peaks


def members(labels: Indices) -> Iterator[tuple[int, Indices]]:
    """Each distinct label, in rising order, with the indices that carry it."""
    if not len(labels):
        return
    least = labels.min()
    # NumPy sorts small integers by counting.
    order = (labels - least).astype(np.min_scalar_type(labels.max() - least)).argsort(kind="stable")
    ranked = labels[order]
    starts = ((ranked[1:] != ranked[:-1]).nonzero()[0] + 1).tolist()
    for start, end in pairwise([0, *starts, len(order)]):
        yield int(ranked[start]), order[start:end]
