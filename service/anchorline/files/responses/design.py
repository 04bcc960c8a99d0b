"""Tells the blanks of a booklet design from those that examinees leave."""

from collections.abc import Iterator

import numpy as np

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, OMITTED, resolve_blanks
from anchorline.bank.document import Bank, BlankRule
from anchorline.bank.layout import BookletLayout, Layout
from anchorline.errors import Fault
from anchorline.files.responses.columns import USUAL_HEADINGS
from anchorline.files.source import fold
from anchorline.irt.arrays import Codes, Flags, Indices
from anchorline.responses.raw import Responses

_SAMPLE_PERSONS = 1000
_SAMPLE_ITEMS = 400
_ADVICE = (
    "Add the booklets to the bank and a booklet column to the file, or give adaptive=true to count "
    "blanks as not given. If everyone was given every item, give all_given=true."
)


def design_faults(
    bank: Bank, layout: Layout, responses: Responses, warnings: list[str]
) -> Iterator[Fault]:
    if responses.adaptive or len(layout.booklets) > 1:
        return
    (booklet,) = layout.booklets
    rows = np.random.default_rng(0).permutation(len(responses))[:_SAMPLE_PERSONS]
    sample = np.full((len(rows), len(bank.items)), NOT_ADMINISTERED, np.int8)
    sample[:, [layout.column[item] for item in responses.items]] = responses.codes[rows]
    codes = sample[:, booklet.items]
    if not _counts_blanks_as_wrong(codes, booklet, bank.blanks):
        return
    forms = (
        column[rows].fill_null("").rank("dense").to_numpy().astype(np.intp)
        for column in responses.columns
        if fold(column.name) in USUAL_HEADINGS["booklet"]
    )
    if _looks_like_design(codes) or any(_differs_by_form(codes, form) for form in forms):
        detail = (
            "The blanks look like a booklet design, in which each person was given only some "
            f"items. Without booklets, the blank rule {bank.blanks!r} would score the others as "
            f"wrong. {_ADVICE}"
        )
        yield Fault("looks_like_booklets", detail)
    elif bank.blanks == "wrong" and (last := _common_stop(codes)) is not None:
        warnings.append(
            f"Many persons stop at item {bank.items[booklet.items[last]].id!r}, and their later "
            f"items count as wrong. Did they have a shorter form? {_ADVICE}"
        )


def _counts_blanks_as_wrong(codes: Codes, booklet: BookletLayout, rule: BlankRule) -> bool:
    codes = codes[(codes >= 0).any(axis=1)]
    blank = codes == BLANK
    if not blank.any() or (rule != "wrong" and not booklet.ordered):
        return False
    resolve_blanks(codes, booklet, rule)
    return bool((blank & (codes == OMITTED)).mean() >= 0.05)


def _looks_like_design(codes: Codes) -> bool:
    """Whether the persons seem never to have been given what they left blank.

    `codes` is persons × the booklet's positions. Running out of time leaves blanks only at the
    end, and skipping leaves scattered ones. A design leaves items that nobody has both of, or
    runs of blanks that the same persons share ahead of later answers.
    """
    codes = codes[(codes >= 0).any(axis=1)]
    blank = codes == BLANK
    answered = codes >= 0
    passed = blank & np.logical_or.accumulate(answered[:, ::-1], axis=1)[:, ::-1]
    some = np.sort(np.random.default_rng(0).permutation(blank.shape[1])[:_SAMPLE_ITEMS])
    if _share_apart(~blank[:, some]) >= 0.25:
        return True
    if len(codes) < 20:
        return False
    return bool(passed.mean() > 0.5 or (passed.mean() > 0.2 and _kinship(blank[:, some]) > 0.7))


def _differs_by_form(codes: Codes, forms: Indices) -> bool:
    """Whether all who have some form leave blank two items that, by chance, five would answer."""
    given = codes != BLANK
    for form in np.unique(forms):
        own, others = given[forms == form], given[forms != form]
        if len(others) and own.any():
            never = ~own.any(axis=0) & (len(own) * others.mean(axis=0) >= 5)
            if never.sum() >= 2:
                return True
    return False


def _common_stop(codes: Codes) -> int | None:
    """The position of the answer at which many stop together, as a shorter form makes them.

    Those who run out of time stop at scattered places, but the data cannot rule them out.
    """
    answered = codes[(codes >= 0).any(axis=1)] >= 0
    length = codes.shape[1]
    stops = np.bincount(length - 1 - answered[:, ::-1].argmax(axis=1), minlength=length)
    for last in np.flatnonzero(stops >= max(10, 0.15 * len(answered))).tolist():
        if last + 3 < length and stops[last] > 4 * stops[last + 1 : last + 3].sum():
            return last if stops[last + 1 :].any() else None
    return None


def _share_apart(given: Flags) -> float:
    """The share of items that never meet some other item, though by chance they often would."""
    counts = given.sum(axis=0)
    together = given.T.astype(np.float32) @ given.astype(np.float32)
    expected = np.outer(counts, counts) / len(given)
    return float(((together == 0) & (expected >= 5)).any(axis=1).mean())


def _kinship(blank: Flags) -> float:
    """The median, over items, of the highest correlation of its blanks with another item's."""
    varying = blank[:, blank.any(axis=0) & ~blank.all(axis=0)]
    if varying.shape[1] < 2:
        return 0.0
    correlations = np.corrcoef(varying, rowvar=False) - np.eye(varying.shape[1])
    return float(np.median(correlations.max(axis=1)))
