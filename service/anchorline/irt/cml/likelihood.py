"""The likelihood of the responses given the raw scores, with its two derivatives.

The elementary symmetric function γ_r of a form is the coefficient of exp(r·θ) in the product of
its items' normalisers Z_j(θ), so

    γ_r = P(raw score = r | θ) · exp(−r·θ) · Π Z_j(θ)      for any θ.

That probability is a discrete Fourier transform of Π Z_j(θ + iω) / Z_j(θ). Each raw score is
taken at a θ (a tilt) under which it is likely, so nothing overflows or cancels however long the
test, and the sums over pairs of items are matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from anchorline.irt.arrays import Floats, Indices, chunks, members
from anchorline.irt.raw_scores import RawScores, ScoreTable
from anchorline.irt.steps import Steps

_TILT_SPACING = 7.0  # In SDs of the raw score.
_NEGLIGIBLE = -50.0  # The log of a term that is left out of the transform.


@dataclass(frozen=True, eq=False)
class Conditional:
    log_likelihood: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True, eq=False)
class _Transform:
    """Some cells of a table at one tilt. The last axis runs over the frequencies."""

    given: Floats
    """Forms × steps."""
    form: Indices
    weight: Floats
    log_gamma: Floats
    shares: Any
    """Cells × frequencies, complex: the terms of P(raw score), divided by their sum."""
    taken: Any
    """Steps × frequencies, complex."""


def conditional(scores: RawScores, difficulty: Floats, pulse: Callable[[], None]) -> Conditional:
    """At these step difficulties, in logits."""
    passed, item = scores.passed, scores.steps.item
    value, expected = -float(passed @ difficulty), np.zeros(len(item))
    information = np.zeros((len(item), len(item)))
    for table in scores.tables:
        own = np.flatnonzero(np.isin(item, table.items))
        steps = Steps.up_to(scores.steps.max_scores[table.items])
        block = np.zeros((len(own), len(own)))
        for tilt, cells in _tilts(table, steps, difficulty[own]):
            at = _transform(table, cells, steps, difficulty[own], tilt)
            means = (at.shares @ at.taken.T).real * at.given[at.form]
            value -= float(at.weight @ at.log_gamma)
            takers, pairs = at.weight @ means, _pairs(at, pulse)
            for _, alike in steps.batches:
                # Within an item, two steps are both taken when the later one is.
                pairs[alike[:, None], alike] = takers[np.maximum(alike[:, None], alike)]
            expected[own] += takers
            block += pairs
            block -= (means.T * at.weight) @ means
        information[np.ix_(own, own)] += block
    return Conditional(value, expected - passed, information)


def _tilts(table: ScoreTable, steps: Steps, difficulty: Floats) -> list[tuple[float, Indices]]:
    """A few abilities, each with the cells whose raw score is likeliest there."""
    margin = np.log(len(steps)) + 1
    probes = np.linspace(difficulty.min() - margin, difficulty.max() + margin, 60)
    speed = np.sqrt(steps.information(difficulty, probes).sum(axis=0)) + 1
    distance = np.cumsum(speed) * (probes[1] - probes[0])
    count = int(np.ceil(distance[-1] / _TILT_SPACING))
    tilts = np.interp((np.arange(count) + 0.5) * distance[-1] / count, distance, probes)
    normalisers = table.given @ steps.evaluate(difficulty[:, None], tilts[None])[0][:, 0]
    best = (np.outer(table.score, tilts) - normalisers[table.form]).argmax(axis=1)
    return [(tilts[t], cells) for t, cells in members(best)]


def _transform(
    table: ScoreTable, cells: Indices, steps: Steps, difficulty: Floats, tilt: float
) -> _Transform:
    forms, form = np.unique(table.form[cells], return_inverse=True)
    given, score = table.given[forms], table.score[cells]
    half = int((given @ steps.max_scores).max() + 1) // 2
    # An odd number of frequencies, of which the negative half mirrors the positive.
    frequencies = 2 * np.pi * np.arange(half + 1) / (2 * half + 1)
    by_item, taken = steps.evaluate(difficulty[:, None], tilt + 1j * frequencies[None])
    at_tilt = by_item[:, 0, :1].real
    log_terms = given @ (by_item[:, 0] - at_tilt)
    kept = log_terms.real.max(axis=0) > _NEGLIGIBLE
    terms = np.exp(log_terms[form][:, kept] - 1j * np.outer(score, frequencies[kept]))
    terms[:, 1:] *= 2
    total = np.maximum(terms.real.sum(axis=1), 1e-16)
    log_gamma = np.log(total / (2 * half + 1)) + (given @ at_tilt)[form, 0] - score * tilt
    shares = terms / total[:, None]
    return _Transform(
        given[:, steps.item], form, table.weight[cells], log_gamma, shares, taken[:, 0, kept]
    )


def _pairs(at: _Transform, pulse: Callable[[], None]) -> Floats:
    """Steps × steps: the expected number of persons who take both, if of different items."""
    by_form = sparse.csr_array((at.weight, (at.form, np.arange(len(at.form)))))
    roots, size = np.sqrt(by_form @ at.shares), len(at.taken)
    pairs = np.zeros((size, size))
    for forms in chunks(len(roots), at.taken.size, 1 << 16):
        factors = roots[forms, :, None] * at.taken.T
        real, imaginary = (
            (part * at.given[forms, None]).reshape(-1, size)
            for part in (factors.real, factors.imag)
        )
        pairs += real.T @ real
        pairs -= imaginary.T @ imaginary
        pulse()
    return pairs
