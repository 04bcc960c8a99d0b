"""Conditional maximum likelihood, against enumeration and the summation algorithm."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, minimize
from scipy.special import logsumexp

from anchorline.irt.cml.fit import fit_cml
from anchorline.irt.cml.likelihood import conditional
from anchorline.irt.item import ItemModel
from anchorline.irt.raw_scores import RawScores
from anchorline.irt.simulate import draw_scores
from tests.support.rasch import MIXED, blank_some, free, thresholds_of, unknown


def enumerated(codes, weights, models, difficulty):
    """The log-likelihood, its gradient and the information, from every response pattern."""
    tops = [item.max_score for item in models]
    patterns = np.array(list(product(*(range(top + 1) for top in tops))))
    steps = np.hstack([patterns[:, [j]] > np.arange(top) for j, top in enumerate(tops)]) * 1.0
    value, gradient, information = 0.0, 0.0, 0.0
    for row, weight in zip(codes, weights, strict=True):
        scores = np.maximum(row, 0)
        rivals = steps[(patterns.sum(axis=1) == scores.sum()) & ~patterns[:, row < 0].any(axis=1)]
        own, log_gamma = steps[(patterns == scores).all(axis=1)][0], logsumexp(-rivals @ difficulty)
        p = np.exp(-rivals @ difficulty - log_gamma)
        value += weight * (-own @ difficulty - log_gamma)
        gradient += weight * (p @ rivals - own)
        information += weight * np.cov(rivals.T, aweights=p, ddof=0)
    return value, gradient, information


def sample(seed, persons=80):
    rng = np.random.default_rng(seed)
    codes = blank_some(draw_scores(MIXED, rng.normal(size=persons), rng), rng)
    return codes, rng.uniform(0.3, 2, persons)


@pytest.mark.parametrize("spread", [0, 1, 3])
def test_likelihood_and_derivatives_match_enumeration(spread):
    codes, weights = sample(spread)
    difficulty = np.random.default_rng(1).normal(size=len(thresholds_of(MIXED))) * spread
    found = conditional(RawScores.of(codes, MIXED, weights), difficulty, lambda: None)
    value, gradient, information = enumerated(codes, weights, MIXED, difficulty)
    assert found.log_likelihood == pytest.approx(value, abs=1e-7)
    assert_allclose(found.gradient, gradient, atol=1e-7)
    assert_allclose(found.information, information, atol=1e-7)


def test_anchored_estimates_and_errors_are_those_of_the_enumerated_likelihood():
    codes, weights = sample(4, persons=120)
    fixed = np.array([True, False, False, False, False])

    def thresholds(p):  # The two rating scale items share the offset p[6].
        return np.array([0.3, *p[:4], p[4] - p[6], p[4] + p[6], p[5] - p[6], p[5] + p[6]])

    basis = approx_fprime(np.zeros(7), thresholds, 1)

    def loss(p):
        value, gradient, _ = enumerated(codes, weights, MIXED, 1.7 * thresholds(p))
        return -value, -1.7 * gradient @ basis

    best = minimize(loss, np.zeros(7), jac=True)
    information = 1.7**2 * enumerated(codes, weights, MIXED, 1.7 * thresholds(best.x))[2]
    fit = fit_cml(codes, [MIXED[0], *unknown(MIXED[1:])], fixed, weights)
    assert fit.converged
    assert fit.items[0] == MIXED[0]
    assert_allclose(thresholds_of(fit.items), thresholds(best.x), atol=1e-5)
    assert fit.log_likelihood == pytest.approx(-best.fun)
    expected = basis @ np.linalg.inv(basis.T @ information @ basis) @ basis.T
    assert_allclose(fit.covariance, expected, atol=1e-6)


@pytest.mark.parametrize(("items", "top", "spread"), [(200, 3, 2.0), (1200, 1, 4.0)])
def test_every_symmetric_function_of_a_long_test_is_accurate(items, top, spread):
    difficulty = np.random.default_rng(2).normal(5, spread, (items, top))
    log_gamma = np.zeros(1)
    for steps in difficulty:
        terms = np.full((top + 1, len(log_gamma) + top), -np.inf)
        for score, cost in enumerate([0, *steps.cumsum()]):
            terms[score, score : score + len(log_gamma)] = log_gamma - cost
        log_gamma = np.logaddexp.reduce(terms)
    totals = np.arange(1, items * top)  # One person with each raw score.
    codes = np.clip(totals[:, None] - top * np.arange(items), 0, top).astype(np.int8)
    scores = RawScores.of(codes, [ItemModel("pcm", top)] * items)
    found = conditional(scores, difficulty.ravel(), lambda: None)
    expected = -difficulty.ravel().cumsum()[:-1].sum() - log_gamma[1:-1].sum()
    assert found.log_likelihood == pytest.approx(expected, abs=1e-5)
    assert_allclose(found.information.sum(axis=1), 0, atol=1e-5)


def test_a_rating_scale_anchor_settles_the_offsets():
    fixed = np.array([False, False, False, True, False])
    fit = fit_cml(sample(5)[0], MIXED, fixed)
    assert_allclose(np.diff(fit.items[4].thresholds), np.diff(MIXED[3].thresholds))


def test_the_start_and_the_order_of_persons_do_not_matter():
    codes, weights = sample(6, persons=300)
    far = [
        replace(item, thresholds=(4.0 * (-1) ** j,) * item.max_score)
        for j, item in enumerate(MIXED)
    ]
    first = fit_cml(codes, unknown(MIXED), free(MIXED), weights)
    second = fit_cml(codes[::-1], far, free(MIXED), weights[::-1])
    assert_allclose(thresholds_of(first.items), thresholds_of(second.items), atol=1e-5)
    assert_allclose(first.errors, second.errors, atol=1e-5)


@pytest.mark.parametrize(("unused", "unbounded"), [(0, [2]), (1, [2, 3]), (2, [3, 4]), (3, [4])])
def test_an_unused_category_leaves_the_other_thresholds_in_place(unused, unbounded):
    steps = np.array(MIXED[2].thresholds) + 40 * np.diff(np.arange(4) == unused, prepend=0)[1:]
    truth = [*MIXED[:2], replace(MIXED[2], thresholds=tuple(steps)), *MIXED[3:]]
    rng = np.random.default_rng(unused)
    codes = draw_scores(truth, rng.normal(size=6000), rng)
    fit = fit_cml(codes, [MIXED[0], *unknown(MIXED[1:])], np.arange(5) == 0)
    assert fit.converged
    assert np.flatnonzero(fit.unbounded).tolist() == unbounded
    gaps = thresholds_of(fit.items) - thresholds_of(truth)
    assert np.abs(gaps[~fit.unbounded]).max() < 0.12
    assert fit.errors[unbounded].min() > 1


def test_items_ordered_without_exception_have_no_finite_estimate():
    codes = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]] * 5, np.int8)
    models = [ItemModel("rasch")] * 4
    assert not fit_cml(codes, models, free(models)).converged


def test_the_iteration_limit_is_not_convergence():
    assert not fit_cml(sample(7)[0], unknown(MIXED), free(MIXED), max_iterations=1).converged
