"""A bank, responses and options, checked against each other and ready to calibrate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from anchorline.bank.blanks import NOT_ADMINISTERED, OMITTED
from anchorline.bank.document import Bank, BlankRule
from anchorline.bank.items import Item
from anchorline.bank.layout import Layout
from anchorline.bank.scales import Scale
from anchorline.calibration.columns import column_values, read_groups, read_weights
from anchorline.calibration.options import CalibrationOptions
from anchorline.errors import MAX_FAULTS, Fault, Invalid, quoted
from anchorline.irt.arrays import Floats, Indices, members
from anchorline.responses.raw import Responses
from anchorline.responses.scored import NO_BOOKLET, ScoredResponses, score_responses
from anchorline.schema import Finding

_ALL_SKIPPED = 30  # So many persons do not all skip an item by chance.


@dataclass(frozen=True, eq=False)
class Study:
    bank: Bank
    layout: Layout
    options: CalibrationOptions
    """With `blanks` set to the rule that was applied."""
    datasets: tuple[Responses, ...]
    scored: ScoredResponses
    """All datasets, stacked."""
    persons: pl.Series
    weights: Floats
    """On any scale; 0 for persons who are left out."""
    group: Indices
    group_names: tuple[str, ...]
    """Empty without groups."""
    scales: tuple[Scale, ...]
    """Those to calibrate."""
    findings: list[Finding]

    def items_of(self, scale: Scale) -> list[Item]:
        return [item for item in self.bank.items if item.scale == scale.id]

    def is_anchor(self, item: Item) -> bool:
        """Whether the options declare it one, released or not."""
        anchors = self.options.anchors
        return item.calibrated and (
            anchors == "known" or (anchors != "none" and item.id in anchors)
        )


def assemble(
    bank: Bank, datasets: Sequence[Responses], options: CalibrationOptions, names: Sequence[str]
) -> Study:
    layout = Layout(bank)
    _check_names(bank, options)
    _check_distinct(datasets, names)
    scored, findings = _score(bank, layout, datasets, options)
    options = options.model_copy(update={"blanks": _blank_rule(bank, options)})
    persons = pl.concat([dataset.persons for dataset in datasets])
    scales = _scales_with_responses(bank, scored, options)
    weights = scored.responded.astype(float)
    if options.weight:
        values = column_values(datasets, names, options.weight)
        weights = read_weights(values, persons, scored.responded)
    group, group_names = np.zeros(len(persons), np.intp), tuple[str, ...]()
    if options.group:
        values = column_values(datasets, names, options.group)
        group, group_names = read_groups(values, persons, weights > 0)
    return Study(
        bank,
        layout,
        options,
        tuple(datasets),
        scored,
        persons,
        weights,
        group,
        group_names,
        scales,
        findings,
    )


def _check_names(bank: Bank, options: CalibrationOptions) -> None:
    items = {item.id for item in bank.items}
    calibrated = {item.id for item in bank.items if item.calibrated}
    anchors = options.anchors if isinstance(options.anchors, list) else []
    release = options.release if isinstance(options.release, list) else []
    declared = calibrated if options.anchors == "known" else set(anchors)
    for option, names, known, code, complaint in [
        ("anchors", anchors, items, "unknown_item", "is not in the bank"),
        ("release", release, items, "unknown_item", "is not in the bank"),
        ("exclude", options.exclude, items, "unknown_item", "is not in the bank"),
        ("anchors", anchors, calibrated, "anchor_without_parameters", "has no parameters"),
        ("release", release, declared, "not_an_anchor", "is not an anchor"),
    ]:
        faults = [
            Fault(code, f"Item {name!r}, named in {option!r}, {complaint}.", item=name)
            for name in names
            if name not in known
        ]
        if faults:
            raise Invalid.of(faults)
    if unknown := set(options.scales or ()) - {scale.id for scale in bank.scales}:
        raise Invalid("unknown_scale", f"The bank has no scale {quoted(sorted(unknown))}.")
    if options.group and options.population == "fixed":
        raise Invalid(
            "conflicting_options",
            "With 'group', each group's population is estimated, so it cannot be 'fixed'.",
        )


def _check_distinct(datasets: Sequence[Responses], names: Sequence[str]) -> None:
    for (one, name), (other, other_name) in combinations(zip(datasets, names, strict=True), 2):
        if one.persons.equals(other.persons) and np.array_equal(one.codes, other.codes):
            raise Invalid(
                "repeated_dataset",
                f"Datasets {name!r} and {other_name!r} hold the same persons with the same "
                "responses. Counting them twice would shrink every standard error.",
            )


def _blank_rule(bank: Bank, options: CalibrationOptions) -> BlankRule:
    """Unreached items counted as wrong inflate slopes, but only an order can tell them."""
    ordered = not bank.booklets or any(booklet.ordered for booklet in bank.booklets)
    return options.blanks or ("block" if bank.blanks == "wrong" and ordered else bank.blanks)


def _score(
    bank: Bank, layout: Layout, datasets: Sequence[Responses], options: CalibrationOptions
) -> tuple[ScoredResponses, list[Finding]]:
    rules = _blank_rule(bank, options), options.blanks or bank.blanks
    parts = [score_responses(bank, layout, dataset, *rules) for dataset in datasets]
    if faults := [fault for part in parts for fault in list(part.faults.values())[:MAX_FAULTS]]:
        raise Invalid.of(faults)
    findings = [finding for part in parts for finding in _drop_unshown(bank, layout, part)]
    scored = parts[0]
    if len(parts) > 1:
        scored = ScoredResponses(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.booklet for part in parts]),
            np.concatenate([part.responded for part in parts]),
            {},
        )
    if options.max_position:
        _drop_late_blocks(scored, layout, options.max_position)
    return scored, findings


def _drop_unshown(bank: Bank, layout: Layout, scored: ScoredResponses) -> Iterator[Finding]:
    """An item that all persons of a booklet skipped was not in it, whatever the bank says."""
    for b, rows in members(scored.booklet):
        if b == NO_BOOKLET or len(rows) < _ALL_SKIPPED:
            continue
        booklet, codes = layout.booklets[b], scored.codes[rows]
        blank = booklet.items[codes.max(axis=0)[booklet.items] < 0]
        skipping = (codes[:, blank] == OMITTED)[scored.responded[rows]].sum(axis=0)
        unshown = blank[skipping >= _ALL_SKIPPED]
        if len(unshown):
            scored.codes[np.ix_(rows, unshown)] = NOT_ADMINISTERED
            items = [bank.items[j].id for j in unshown]
            place = "the dataset" if booklet.id is None else f"booklet {booklet.id!r}"
            message = f"Taken as not administered in {place}, where nobody answered them: "
            yield Finding(
                code="blank_in_booklet", message=f"{message}{quoted(items)}.", items=items
            )


def _drop_late_blocks(scored: ScoredResponses, layout: Layout, max_position: int) -> None:
    for b, rows in members(scored.booklet):
        if b == NO_BOOKLET or not layout.booklets[b].ordered:
            raise Invalid(
                "order_required",
                "'max_position' needs ordered booklets; these responses are adaptive or shuffled.",
            )
        booklet = layout.booklets[b]
        late = booklet.items[booklet.block_ends[:max_position][-1] :]
        scored.codes[np.ix_(rows, late)] = NOT_ADMINISTERED


def _scales_with_responses(
    bank: Bank, scored: ScoredResponses, options: CalibrationOptions
) -> tuple[Scale, ...]:
    answered = scored.codes.max(axis=0, initial=NOT_ADMINISTERED) >= 0
    present = {
        item.scale
        for item, seen in zip(bank.items, answered, strict=True)
        if seen and item.use != "retired" and item.id not in options.exclude
    }
    wanted = set(options.scales or present)
    if lacking := sorted(wanted - present):
        raise Invalid("no_responses", f"Nobody answered an item of scale {quoted(lacking)}.")
    if not wanted:
        raise Invalid("no_responses", "Nobody answered an item that could be calibrated.")
    return tuple(scale for scale in bank.scales if scale.id in wanted)
