"""The design check: which items of a scale can be calibrated, and from whom."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from anchorline.bank.blanks import OMITTED, item_scores
from anchorline.bank.items import PARAMETERS, Item
from anchorline.bank.scales import Scale
from anchorline.calibration.columns import effective_weights
from anchorline.calibration.result import ConnectedSet
from anchorline.calibration.study import Study
from anchorline.errors import Invalid, TooLarge, quoted
from anchorline.irt.arrays import Codes, Flags, Floats, Indices, chunks, members
from anchorline.responses.scored import NO_BOOKLET

MAX_PARAMETERS = 8000  # The information matrix has the square of this many cells.

# Why an item is left out: the flag, and the reason that the result gives.
REASONS = {
    "retired": "It is retired.",
    "excluded": "It is named in 'exclude'.",
    "not_administered": "Nobody answered it.",
    "late_position": "Nobody answered it in the blocks up to 'max_position'.",
    "no_variance": "Everyone got the same score on it (all right, or all wrong).",
    "disconnected": "It shares no persons, even by a chain, with the items that set the scale.",
}


@dataclass(frozen=True, eq=False)
class ScaleStudy:
    """The items and persons that calibrate one scale."""

    scale: Scale
    items: tuple[Item, ...]
    columns: Indices
    """The items' places in the bank."""
    rows: Indices
    """The persons' places in the study."""
    codes: Codes
    weights: Floats
    """Within a group they sum to its effective sample size."""
    group: Indices
    group_names: tuple[str, ...]
    """Those with responses on this scale; empty without groups."""
    booklet: Indices
    booklet_ids: tuple[str | None, ...]
    anchors: Flags
    """As declared, before any is released."""
    takers: dict[str, int]
    """For every item of the scale, the persons who answered or omitted it."""
    left_out: dict[str, str]
    """The other items of the scale, each with its key in REASONS."""
    sets: tuple[ConnectedSet, ...]


def check_design(study: Study, scale: Scale) -> ScaleStudy:
    """Raises Invalid when the responses cannot put any item on the scale."""
    items = study.items_of(scale)
    columns = np.array([study.layout.column[item.id] for item in items])
    rows = np.flatnonzero(study.weights > 0)
    codes, takers, answered, varies = _gather(study.scored.codes, rows, columns)
    anchors = np.array([study.is_anchor(item) and item.use != "retired" for item in items])
    requested = np.array([item.id in _released_on_request(study) for item in items])
    reasons = [
        _reason(study, item, answered[j], bool(varies[j] or (anchors[j] and not requested[j])))
        for j, item in enumerate(items)
    ]
    usable = np.array([reason is None for reason in reasons])
    holding = anchors & usable & ~requested
    if anchors.any() and not holding.any():
        declared = quoted(item.id for item, anchor in zip(items, anchors, strict=True) if anchor)
        advice = "Set 'anchors' to 'none' to start a new scale."
        if study.options.max_position:
            advice = "Only the blocks up to 'max_position' were used; try a higher one."
        raise Invalid(
            "no_anchor_responses",
            f"Scale {scale.id!r} cannot be linked: nobody answered its anchors ({declared}), or "
            f"they are all excluded or released. {advice}",
        )

    label, person_label = _connect(codes, usable)
    sizes = np.bincount(label, usable * takers)
    linked = np.unique(label[holding]) if holding.any() else np.array([sizes.argmax()])
    kept, taking = usable & np.isin(label, linked), np.isin(person_label, linked)
    chosen = tuple(item for item, keep in zip(items, kept, strict=True) if keep)
    _check_size(scale, chosen, anchored=bool(holding.any()))
    booklet = study.scored.booklet[rows]
    sets = tuple(
        ConnectedSet(
            items=[items[j].id for j in inside],
            booklets=_booklet_ids(study, booklet[person_label == number]),
            anchors=int(holding[inside].sum()),
            persons=int((person_label == number).sum()),
            calibrated=number in linked,
        )
        for number, inside in members(label)
        if usable[inside[0]]
    )
    rows = rows[taking]
    present, group = np.unique(study.group[rows], return_inverse=True)
    return ScaleStudy(
        scale=scale,
        items=chosen,
        columns=columns[kept],
        rows=rows,
        codes=codes if taking.all() and kept.all() else codes[taking].compress(kept, axis=1),
        weights=effective_weights(study.weights[rows], group),
        group=group,
        group_names=tuple(study.group_names[g] for g in present) if study.group_names else (),
        booklet=booklet[taking],
        booklet_ids=tuple(booklet.id for booklet in study.layout.booklets),
        anchors=anchors[kept],
        takers={item.id: int(n) for item, n in zip(items, takers, strict=True)},
        left_out={items[j].id: reasons[j] or "disconnected" for j in np.flatnonzero(~kept)},
        sets=sets,
    )


def _released_on_request(study: Study) -> list[str]:
    return study.options.release if isinstance(study.options.release, list) else []


def _gather(scored: Codes, rows: Indices, columns: Indices) -> tuple[Codes, Indices, Flags, Flags]:
    """The scores; and by item, its takers, whether any answered, and whether they differ."""
    codes = np.empty((len(rows), len(columns)), np.int8)
    takers, answered = np.zeros(len(columns), np.intp), np.zeros(len(columns), bool)
    for part in chunks(len(rows), scored.shape[1]):
        resolved = scored[rows[part]]
        if len(columns) < scored.shape[1]:
            resolved = resolved.take(columns, axis=1)
        answered |= resolved.max(axis=0, initial=OMITTED) >= 0
        codes[part] = item_scores(resolved)
        takers += (codes[part] >= 0).sum(axis=0, dtype=np.int32)
    # Seen as unsigned, the codes for what is left out lie above every score.
    return codes, takers, answered, codes.view(np.uint8).min(axis=0) < codes.max(axis=0)


def _reason(study: Study, item: Item, answered: bool, informative: bool) -> str | None:
    if item.use == "retired":
        return "retired"
    if item.id in study.options.exclude:
        return "excluded"
    if not answered:
        return "late_position" if study.options.max_position else "not_administered"
    return None if informative else "no_variance"


def _connect(codes: Codes, usable: Flags) -> tuple[Indices, Indices]:
    """The connected set of each item, and of each person (−1 for one with no usable item)."""
    first = np.empty(len(codes), np.intp)
    reached: dict[int, Any] = {}  # From a person's first item to their others.
    for part in chunks(len(codes), len(usable), 1 << 23):
        given = (codes[part] >= 0) & usable
        first[part] = np.where(given.any(axis=1), given.argmax(axis=1), -1)
        for j, rows in members(first[part]):
            reached[j] = reached.get(j, False) | given[rows].any(axis=0)
    starts, ends = np.nonzero(list(reached.values()))
    edges = np.array(list(reached))[starts], ends
    graph = coo_array((np.ones(len(ends)), edges), shape=(len(usable),) * 2)
    label = connected_components(graph, directed=False)[1].astype(np.intp)
    return label, np.where(first >= 0, label[first], -1)


def _booklet_ids(study: Study, booklets: Indices) -> list[str]:
    names = (study.layout.booklets[b].id for b in np.unique(booklets) if b != NO_BOOKLET)
    return [name for name in names if name is not None]


def _check_size(scale: Scale, items: tuple[Item, ...], anchored: bool) -> None:
    needed = 3 if any("a" in PARAMETERS[item.model] for item in items) else 2
    if not anchored and len(items) < needed:
        raise Invalid(
            "too_few_items",
            f"Scale {scale.id!r} has {len(items)} connected items on which persons' scores differ; "
            f"without anchors it needs {needed}. Use 'scales' to leave it out.",
        )
    parameters = sum(item.max_score + 1 + (item.model == "3pl") for item in items)
    if parameters > MAX_PARAMETERS:
        raise TooLarge(
            "too_many_parameters",
            f"Scale {scale.id!r} has {parameters:,} item parameters in these responses; one "
            f"calibration takes {MAX_PARAMETERS:,}. Calibrate in parts, with 'exclude'.",
        )
