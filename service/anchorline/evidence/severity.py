"""How harshly each rater scores, allowing for who else scored the same responses."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtr

from anchorline.irt.arrays import Floats, Indices, members


def rater_severity(person: Indices, response: Indices, rater: Indices, score: Floats) -> Floats:
    """Raters × (severity, standard error, p), by least squares of score on response + rater.

    Severity is measured from the median of the raters whom shared responses connect; of two, from
    the other. The standard error is the larger of the usual one and the sandwich over persons.
    """
    size = np.bincount(response)
    rated = sparse.csr_array((size[response] ** -0.5, (response, rater)))
    shared = (rated.T @ rated).toarray()
    count, sets = connected_components(shared, directed=False)
    centring = (sets[:, None] == sets) / np.bincount(sets)[sets]
    inverse = np.linalg.inv(np.diag(np.bincount(rater)) - shared + centring) - centring

    def within(values: Floats) -> Floats:
        return values - (np.bincount(response, values) / size)[response]

    severity = -inverse @ np.bincount(rater, within(score))
    residual = within(score + severity[rater])
    by_person = sparse.csr_array((residual, (person, rater)))
    sandwich = ((by_person.T @ by_person) @ inverse * inverse).sum(axis=0)
    df = len(score) - len(size) - len(severity) + count
    usual = inverse.diagonal() * (residual @ residual) / max(df, 1)
    se = np.sqrt(np.maximum(sandwich, usual))
    for _, together in members(sets):
        stretch = 2 if len(together) == 2 else 1
        severity[together] = stretch * (severity[together] - np.median(severity[together]))
        se[together] *= stretch
    persons = np.bincount(by_person.indices)
    se[(persons < 2) | (df < 1)] = np.nan
    p = 2 * stdtr(np.maximum(persons - 1, 1), -np.abs(severity) / np.maximum(se, 1e-9))
    return np.column_stack([severity, se, p])
