"""A small test of all the Rasch-family models."""

from dataclasses import replace

import numpy as np

from anchorline.irt.item import ItemModel

MIXED = (
    ItemModel("rasch", 1, 1.7, (0.3,)),
    ItemModel("rasch", 1, 1.7, (-0.4,)),
    ItemModel("pcm", 3, 1.7, (-0.6, 0.3, 0.1)),
    ItemModel("rsm", 2, 1.7, (-0.5, 0.1)),
    ItemModel("rsm", 2, 1.7, (0.0, 0.6)),
)


def thresholds_of(models):
    return np.concatenate([item.thresholds for item in models])


def unknown(models):
    return [replace(item, thresholds=None) for item in models]


def free(models):
    return np.zeros(len(models), bool)


def blank_some(codes, rng):
    """With a fifth of the responses left out, which makes many forms."""
    return np.where(rng.random(codes.shape) < 0.2, -1, codes).astype(np.int8)
