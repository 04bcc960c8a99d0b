"""The item models as textbooks write them, sharing no code with the product."""

import numpy as np
from scipy.special import expit, softmax

from anchorline.irt.item import ItemModel

MIXED = (
    ItemModel("2pl", 1, 1.3, (-0.4,)),
    ItemModel("3pl", 1, 1.6, (0.3,), 0.2),
    ItemModel("rasch", 1, 1.0, (0.8,)),
    ItemModel("pcm", 3, 1.0, (-0.9, 0.4, 0.1)),
    ItemModel("rsm", 2, 1.0, (-0.2, 0.9)),
    ItemModel("gpcm", 2, 0.7, (-1.0, 0.6)),
    ItemModel("grm", 3, 1.4, (-1.2, 0.0, 1.1)),
)


def probabilities(item, theta):
    """Categories × abilities."""
    logits = item.slope * (np.atleast_1d(theta) - np.array(item.thresholds)[:, None])
    if item.model == "3pl":
        right = item.guess + (1 - item.guess) * expit(logits[0])
        return np.array([(1 - item.guess) * expit(-logits[0]), right])
    if item.model == "grm":
        return -np.diff(expit(logits), axis=0, prepend=1, append=0)
    return softmax(np.vstack([0 * logits[0], logits.cumsum(axis=0)]), axis=0)


def log_likelihoods(items, codes, theta):
    """Persons × abilities; a negative code leaves the item out."""
    total = np.zeros((len(codes), len(theta)))
    for item, column in zip(items, np.asarray(codes).T, strict=True):
        log_p = np.log(np.maximum(probabilities(item, theta), 1e-300))
        total[column >= 0] += log_p[column[column >= 0]]
    return total
