"""A short test has few response patterns, and the work on each is done once for all who gave it."""

from typing import NamedTuple

import numpy as np

from anchorline.irt.arrays import Codes, Indices, chunks

# With more possible patterns than this to a person, too few recur to repay the search.
_PATTERNS_TO_A_PERSON = 8


class Distinct(NamedTuple):
    examples: Indices
    """For each pattern, a person who gave it."""
    pattern: Indices
    """By person."""


def distinct_patterns(
    codes: Codes, max_scores: Indices, group: Indices | None = None
) -> Distinct | None:
    """None unless the test is short. Persons of different groups share no pattern."""
    if np.log(max_scores + 1).sum() > np.log(_PATTERNS_TO_A_PERSON * len(codes) or 1):
        return None
    # A pattern is the digits of a number, which the limit above keeps exact as a float.
    places = np.cumprod([1, *max_scores + 2])
    keys = np.empty(len(codes), np.int64)
    for rows in chunks(len(codes), len(max_scores), 1 << 17):
        keys[rows] = (codes[rows] + np.int8(1)).clip(0) @ places[:-1].astype(float)
    if group is not None:
        keys += group.astype(np.int64) * places[-1]
    if keys.max(initial=0) < len(keys):
        pattern = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    else:
        pattern = np.unique(keys, return_inverse=True)[1]
    examples = np.empty(pattern.max(initial=-1) + 1, np.intp)
    examples[pattern] = np.arange(len(pattern))
    return Distinct(examples, pattern)
