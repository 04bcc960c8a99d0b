"""Tells the blanks of a booklet design from those that examinees leave."""

import numpy as np

from anchorline.bank.blanks import BLANK, OMITTED, resolve_blanks
from anchorline.bank.document import BlankRule
from anchorline.bank.layout import BookletLayout
from anchorline.irt.arrays import Codes, Flags

SAMPLE_PERSONS = 1000
_SAMPLE_ITEMS = 400


def looks_like_design(codes: Codes, booklet: BookletLayout, rule: BlankRule) -> bool:
    """Whether the rule would count as wrong what the persons seem never to have been given.

    `codes` is persons × the booklet's positions. Running out of time leaves blanks only at the
    end, and skipping leaves scattered ones. A design leaves items that nobody has both of, or
    runs of blanks that the same persons share ahead of later answers.
    """
    codes = codes[(codes >= 0).any(axis=1)]
    blank = codes == BLANK
    if not blank.any() or (rule != "wrong" and not booklet.ordered):
        return False
    resolved = codes.copy()
    resolve_blanks(resolved, booklet, rule)
    if (blank & (resolved == OMITTED)).mean() < 0.05:
        return False
    answered = codes >= 0
    passed = blank & np.logical_or.accumulate(answered[:, ::-1], axis=1)[:, ::-1]
    some = np.sort(np.random.default_rng(0).permutation(blank.shape[1])[:_SAMPLE_ITEMS])
    if _share_apart(~blank[:, some]) >= 0.25:
        return True
    if len(codes) < 20:
        return False
    return bool(passed.mean() > 0.5 or (passed.mean() > 0.2 and _kinship(blank[:, some]) > 0.7))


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
