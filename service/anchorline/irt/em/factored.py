"""Likelihoods from a sufficient statistic, with one `exp` to a person instead of one to a node.

On evenly spaced nodes, exp(statistic · θ) is a geometric series. Without AVX-512, NumPy takes
twenty times as long over `exp` as over a product.
"""

import numpy as np

from anchorline.irt.arrays import Floats, Indices

_LEAST_PERSONS = 500
_PERSONS_TO_A_FORM = 3
# The logs of the largest and the smallest factor. Beyond them a product could lose digits.
_MOST_POWER, _LEAST_BY_FORM = 550.0, -700.0


def factored_exp(
    by_form: Floats, form: Indices, statistic: Floats, nodes: Floats
) -> tuple[Floats, Floats] | None:
    """exp(by_form[form] + statistic ⊗ nodes − shift), and the shift of each row.

    None where that would be no quicker, or the test is too long for the range of a float.
    """
    if len(form) < max(_LEAST_PERSONS, _PERSONS_TO_A_FORM * len(by_form)) or len(nodes) < 3:
        return None
    middle, low, high = len(nodes) // 2, statistic.min(), statistic.max()
    spacing = (nodes[-1] - nodes[0]) / (len(nodes) - 1)
    logs = by_form + (low + high) / 2 * nodes
    peaks = logs.max(axis=1)
    logs -= peaks[:, None]
    if not ((high - low) / 2 * spacing * middle < _MOST_POWER and logs.min() > _LEAST_BY_FORM):
        return None
    excess = statistic - (low + high) / 2
    joint = np.exp(logs).take(form, axis=0)
    joint *= _powers(np.exp(excess * spacing), len(nodes), middle).T
    return joint, peaks.take(form) + excess * nodes[middle]


def _powers(ratios: Floats, count: int, middle: int) -> Floats:
    """Row k is `ratios` to the power k − `middle`."""
    # Rows a power of two apart would compete for the same places in the cache.
    powers = np.empty((count, len(ratios) | 8))[:, : len(ratios)]
    powers[middle - 1], powers[middle], powers[middle + 1] = 1 / ratios, 1, ratios
    for side in powers[middle + 1 :], powers[middle - 1 :: -1]:
        known = 1
        while len(higher := side[known : 2 * known]):
            np.multiply(side[: len(higher)], side[known - 1], out=higher)
            known *= 2
    return powers
