"""Turns the flags on a scale's items into findings that name them."""

from collections.abc import Collection, Mapping, Sequence

from anchorline.bank.items import Item
from anchorline.calibration.result import ConnectedSet, ItemResult
from anchorline.errors import quoted
from anchorline.irt.item import EQUAL_SLOPE_MODELS
from anchorline.schema import Finding

# The flags that keep an item's new parameters out of the bank, unless they are accepted.
WITHHOLDING = ("negative_slope", "poorly_measured")
_SMALL_SAMPLE = 300

_MESSAGES = {
    "negative_slope": "Negative slope, so abler persons do worse (is the key right?): {}.",
    "poorly_measured": (
        "Measured too poorly to score with (too few persons, or too large a standard error): {}."
    ),
    "no_discrimination": "Their slopes cannot be told from 0, so they measure next to nothing: {}.",
    "no_variance": "Excluded, because everyone got the same score (all right, or all wrong): {}.",
    "not_administered": "Excluded, because nobody answered them: {}.",
    "late_position": "Excluded, because nobody answered them up to 'max_position': {}.",
    "misfit": "The model's curve does not fit the observed scores: {}.",
    "drift": "Anchors that misfit but were kept fixed: {}.",
    "group_misfit": "Items that misfit in a group and have no parameters of that group's own: {}.",
}


def flag_finding(
    flag: str,
    items: Sequence[Item],
    results: Mapping[str, ItemResult],
    blocks_publishing: bool = False,
) -> Finding:
    names = [item.id for item in items]
    message = _MESSAGES[flag].format(quoted(names))
    sloped = [results[item.id] for item in items if item.model not in EQUAL_SLOPE_MODELS]
    if flag == "poorly_measured" and any(result.n < _SMALL_SAMPLE for result in sloped):
        message += " With a small sample, the Rasch model ('rasch' or 'pcm') needs fewer persons."
    if blocks_publishing:
        message += " These items are in use, and publishing would replace their parameters."
    return Finding(
        code=flag,
        message=message,
        blocks_publishing=blocks_publishing,
        scale=items[0].scale,
        items=names,
    )


def in_use(item: Item) -> bool:
    return item.calibrated and item.use == "operational"


def item_findings(
    items: Sequence[Item], results: Mapping[str, ItemResult], sets: Collection[ConnectedSet]
) -> list[Finding]:
    findings, scale = [], items[0].scale
    for flag in _MESSAGES:
        flagged = [item for item in items if flag in results[item.id].flags]
        for blocking in (True, False):
            named = [i for i in flagged if (flag in WITHHOLDING and in_use(i)) == blocking]
            if named:
                findings.append(flag_finding(flag, named, results, blocking))
    for item in items:
        if unused := results[item.id].unused_categories:
            message = (
                f"Nobody scored in category {', '.join(map(str, unused))} of item {item.id!r}."
            )
            findings.append(
                Finding(code="unused_category", message=message, scale=scale, items=[item.id])
            )
    for apart in sets:
        if not apart.calibrated:
            message = (
                "Excluded, because they are disconnected: they share no persons, even by a chain, "
                f"with the items that set the scale: {quoted(apart.items)}."
            )
            findings.append(
                Finding(code="disconnected", message=message, scale=scale, items=apart.items)
            )
    return findings
