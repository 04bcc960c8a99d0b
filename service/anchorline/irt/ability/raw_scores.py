"""Ability estimates from the raw score alone."""

from collections.abc import Sequence

import numpy as np

from anchorline.irt.ability.estimator import Abilities, Estimator, Method
from anchorline.irt.arrays import Floats
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.models import FAMILIES

_IMPOSSIBLE = 1e-280


def raw_score_is_sufficient(models: Sequence[ItemModel]) -> bool:
    return all(FAMILIES[m.model].sufficient and m.slope == models[0].slope for m in models)


def from_any_pattern(estimator: Estimator, method: Method) -> Abilities:
    """By raw score from 0, where it is sufficient: the estimate that all its patterns share."""
    tops = estimator.items.max_scores
    raw = np.arange(tops.sum() + 1, dtype=np.int16)[:, None]
    before = (tops.cumsum() - tops).astype(np.int16)
    return estimator.of_matrix(
        np.clip(raw - before, 0, tops.astype(np.int16)).astype(np.int8), method
    )


def summed_score_eap(estimator: Estimator) -> Abilities:
    """By raw score from 0, the posterior mean and SD given only that score (Thissen et al. 1995).

    NaN for a raw score whose probability under the prior is too small for a float.
    """
    posterior = estimator.posterior(len(estimator.items))
    mass = _raw_score_probabilities(estimator.items, np.exp(posterior.log_p.values))
    mass *= np.exp(posterior.log_prior)
    possible = mass.max(axis=1) > _IMPOSSIBLE
    theta, se = np.full((2, len(mass)), np.nan)
    theta[possible], se[possible] = posterior.moments(np.log(np.maximum(mass[possible], 1e-305)))
    return Abilities(theta, se)


def _raw_score_probabilities(items: ItemSet, p: Floats) -> Floats:
    """Raw scores × nodes, by the recursion of Lord and Wingersky (1984)."""
    so_far = np.ones((1, p.shape[1]))
    for item in np.split(p, items.first_row[1:-1]):
        extended = np.zeros((len(so_far) + len(item) - 1, p.shape[1]))
        for score, chance in enumerate(item):
            extended[score : score + len(so_far)] += so_far * chance
        so_far = extended
    return so_far
