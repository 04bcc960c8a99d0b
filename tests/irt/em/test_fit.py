"""EM against a brute-force marginal likelihood that shares no code with it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm, skew
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from anchorline.irt.em import calibrate_items, standard_errors
from anchorline.irt.em.fit import fit_em
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.em.review import Assessment, Rule, review
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification, solve_along
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.simulate import draw_scores, skewed_abilities
from tests.support.textbook import MIXED, log_likelihoods

Z = np.linspace(-8, 8, 161)


def unknown(item):
    return replace(item, thresholds=None)


def two_parameter_items(count, rng, centre=0.0):
    return [
        ItemModel("2pl", 1, rng.uniform(0.8, 2), (rng.normal(centre, 1),)) for _ in range(count)
    ]


def marginal_log_likelihood(items, codes, weights, mean, sd):
    joint = log_likelihoods(items, codes, mean + sd * Z) + norm.logpdf(Z) + np.log(Z[1] - Z[0])
    return weights @ logsumexp(joint, axis=1)


def free_values(item):
    slope = [] if item.model in ("rasch", "pcm") else [item.slope]
    return [*slope, *item.thresholds, *([item.guess] if item.model == "3pl" else [])]


def with_values(item, values):
    slope = item.slope if item.model in ("rasch", "pcm") else next(values)
    thresholds = tuple(next(values) for _ in item.thresholds)
    guess = next(values) if item.model == "3pl" else 0.0
    return ItemModel(item.model, item.max_score, slope, thresholds, guess)


def test_a_weighted_mixed_fit_in_groups_is_the_maximum_and_has_its_curvature():
    rng = np.random.default_rng(5)
    anchors, new = two_parameter_items(3, rng), [i for i in MIXED if i.model != "rsm"]
    group = np.repeat([0, 1], 900)
    codes = draw_scores(anchors + new, rng.normal(0.6 * group - 0.4, 1 + 0.3 * group), rng)
    codes[:, 1:][rng.random((1800, 8)) < 0.15] = -1
    weights = rng.uniform(0.5, 1.5, 1800)

    fit = calibrate_items([*anchors, *map(unknown, new)], codes, weights=weights, group=group)
    found = fit.items.item_models()

    def brute_force(vector):
        values = iter(vector)
        items = anchors + [with_values(item, values) for item in new]
        return sum(
            marginal_log_likelihood(items, codes[rows], weights[rows], next(values), next(values))
            for rows in (group == 0, group == 1)
        )

    at = np.append([v for item in found[3:] for v in free_values(item)], fit.population.moments)
    covariance = np.linalg.inv(-approx_hess(at, brute_force, epsilon=1e-3))
    errors = np.sqrt(np.diag(covariance))
    assert fit.converged
    assert fit.log_likelihood.sum() == pytest.approx(brute_force(at), abs=0.005)
    assert np.abs(covariance @ approx_fprime(at, brute_force, centered=True) / errors).max() < 0.01
    assessment = Assessment.of(fit, lambda: None)
    ours = [e for row in assessment.uncertainty.item_errors()[3:] for e in row if e > 1e-9]
    ours += [e for alone in np.eye(2) for e in assessment.uncertainty.moment_errors(alone)]
    assert_allclose(ours, errors, rtol=0.003)


def test_rating_scale_items_share_their_steps_and_reach_the_maximum():
    rng = np.random.default_rng(6)

    def items(locations, first, second):
        steps = np.array([first, second, -first - second])
        return [ItemModel("rsm", 3, 1.0, tuple(location + steps)) for location in locations]

    truth = items([-0.7, 0.1, 0.2, 0.9], -1.0, 0.3)
    codes = draw_scores(truth, rng.normal(0, 1.3, 700), rng)
    fit = calibrate_items([*map(unknown, truth)], codes)
    thresholds = np.array([item.thresholds for item in fit.items.item_models()])
    offsets = thresholds - thresholds.mean(axis=1, keepdims=True)

    def brute_force(v):
        return marginal_log_likelihood(items(v[:4], *v[4:6]), codes, np.ones(700), 0, v[6])

    at = np.array([*thresholds.mean(axis=1), *offsets[0, :2], fit.pooled_moments[1]])
    covariance = np.linalg.inv(-approx_hess(at, brute_force, epsilon=1e-3))
    assert_allclose(offsets, offsets[[0] * 4], atol=1e-9)
    assert_allclose(covariance @ approx_fprime(at, brute_force, centered=True), 0, atol=5e-4)
    first_step = np.eye(7)[0] + np.eye(7)[4]
    expected = np.sqrt(first_step @ covariance @ first_step)
    assert standard_errors(fit)[0][1] == pytest.approx(expected, rel=0.002)


def test_the_likelihood_never_falls():
    rng = np.random.default_rng(7)
    codes = draw_scores(MIXED, rng.normal(size=400), rng)
    fit = calibrate_items([*map(unknown, MIXED)], codes)
    path = [
        fit_em(fit.sample, fit.items, replace(fit.specification, max_iterations=limit))
        for limit in range(1, 25)
    ]
    assert np.diff([step.log_likelihood.sum() for step in path]).min() > -0.002
    assert not path[2].converged


@pytest.mark.parametrize("population", ["normal", "histogram"])
def test_a_population_far_from_zero_is_not_shrunk(population):
    rng = np.random.default_rng(8)
    truth, theta = two_parameter_items(40, rng, centre=2), rng.normal(2, 1.5, 6000)
    models = [*truth[:8], *map(unknown, truth[8:])]
    fit = calibrate_items(models, draw_scores(truth, theta, rng), population, ItemPriors.weak(0, 1))
    assert_allclose(fit.pooled_moments, [theta.mean(), theta.std()], atol=0.05)


def test_the_histogram_recovers_a_skewed_population():
    rng = np.random.default_rng(9)
    truth, theta = two_parameter_items(50, rng), skewed_abilities(20_000, 0.4, 1.1, rng)
    models = [*truth[:12], *map(unknown, truth[12:])]
    fit = calibrate_items(
        models, draw_scores(truth, theta, rng), "histogram", ItemPriors.weak(0, 1)
    )
    nodes, weights, (mean, sd) = fit.population.nodes, fit.pooled_weights, fit.pooled_moments
    edges = nodes + (nodes[1] - nodes[0]) / 2
    assert_allclose(weights.cumsum(), (theta[:, None] < edges).mean(axis=0), atol=0.012)
    assert weights @ ((nodes - mean) / sd) ** 3 == pytest.approx(skew(theta), abs=0.1)


def test_a_long_sharp_test_neither_underflows_nor_shrinks_slopes():
    rng = np.random.default_rng(10)
    truth = [ItemModel("2pl", 1, 3.0, (b,)) for b in rng.uniform(-1.5, 1.5, 1500)]
    codes = draw_scores(truth, rng.normal(size=600), rng)
    fit = calibrate_items([*truth[:300], *map(unknown, truth[300:])], codes)
    assert fit.converged
    assert np.median(fit.items.slopes[300:]) == pytest.approx(3, rel=0.02)


def test_sparse_adaptive_data_give_what_the_same_data_give_densely(monkeypatch):
    rng = np.random.default_rng(11)
    truth = [*MIXED, *two_parameter_items(143, rng)]
    codes = draw_scores(truth, rng.normal(size=3000), rng)
    codes[rng.random(codes.shape) > 0.07] = -1
    models, priors = [*map(unknown, truth[:100]), *truth[100:]], ItemPriors.weak(0, 1)
    thin = calibrate_items(models, codes, priors=priors)
    monkeypatch.setattr("anchorline.irt.tiles._SPARSE_BELOW", 0)
    full = calibrate_items(models, codes, priors=priors)
    assert any(part.sparse for part in thin.sample.parts)
    assert not any(part.sparse for part in full.sample.parts)
    assert_allclose(thin.items.parameters, full.items.parameters, atol=1e-6)
    assert_allclose(*(np.concatenate(standard_errors(fit)) for fit in (thin, full)), rtol=1e-3)


def test_intervals_cover_on_a_four_item_test_with_two_groups():
    rng = np.random.default_rng(12)
    truth = [ItemModel("2pl", 1, a, (b,)) for a, b in [(1.5, -0.5), (1.3, 0.5), (1.2, 0), (1, 1)]]
    group, covered = np.repeat([0, 1], 1500), []
    for _ in range(200):
        codes = draw_scores(truth, rng.normal(0.5 * group, 1), rng)
        fit = calibrate_items([*truth[:2], *map(unknown, truth[2:])], codes, group=group)
        found, errors = fit.items.item_models(), standard_errors(fit)
        for j in (2, 3):
            gaps = np.subtract(free_values(found[j]), free_values(truth[j]))
            covered.append(np.abs(gaps) < 1.96 * errors[j])
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("population", ["normal", "histogram"])
def test_few_anchors_among_many_items_take_few_iterations_to_the_same_maximum(
    population, monkeypatch
):
    rng = np.random.default_rng(8)
    items = two_parameter_items(60, rng)
    codes = draw_scores(items, rng.normal(0.5, 1.3, 2000), rng)
    models, priors = [*items[:3], *map(unknown, items[3:])], ItemPriors.weak(0, 1)

    moved = calibrate_items(models, codes, population, priors)
    monkeypatch.setattr("anchorline.irt.em.loop._BOLD_STEPS", 0)
    plain = calibrate_items(models, codes, population, priors)

    assert moved.converged and plain.converged
    assert moved.iterations < 0.75 * plain.iterations
    assert_allclose(moved.items.parameters, plain.items.parameters, atol=0.005)


@pytest.mark.parametrize("population", ["normal", "histogram"])
def test_a_scale_that_its_anchor_cannot_hold_is_not_called_converged(population):
    """The anchor is right for the upper half and wrong for the lower, so wider is always better."""
    rng = np.random.default_rng(2)
    theta = rng.normal(0, 1, 300)
    items = [ItemModel("2pl", 1, 3.0, (b,)) for b in np.linspace(-1, 1, 40)]
    codes = draw_scores(items, theta, rng)
    codes[:, 0] = codes[:, 1:].sum(axis=1) > 19
    models = [ItemModel("2pl", 1, 1.0, (0.0,)), *map(unknown, items[1:])]

    fit = calibrate_items(models, codes, population)

    assert not fit.converged
    assert fit.population.moments[0, 1] < 100


def test_a_fit_is_the_same_to_the_last_bit_on_one_core_and_on_several(monkeypatch):
    rng = np.random.default_rng(3)
    codes = draw_scores(MIXED * 2, rng.normal(0, 1, 20_000), rng)
    found = []
    for threads in (1, 3):
        monkeypatch.setattr("anchorline.irt.threads._THREADS", threads)
        fit = calibrate_items(list(map(unknown, MIXED * 2)), codes)
        found.append(np.concatenate([fit.items.parameters, *standard_errors(fit)]))
    assert len(fit.sample.parts) > 3
    assert found[0].tolist() == found[1].tolist()


def test_a_population_that_is_held_wide_has_not_run_away(monkeypatch):
    rng = np.random.default_rng(5)
    items = [ItemModel("rasch", 1, 1.0, (b,)) for b in np.linspace(-1.5, 1.5, 12)]
    codes = draw_scores(items, rng.normal(0, 1, 2000), rng)
    start = ItemSet.of([*items[:-1], unknown(items[-1])], known=False)
    sample = Sample.of(codes, start, np.ones(2000), np.zeros(2000, np.intp))
    specification = Specification(np.arange(12) < 11, "fixed", unit=30.0)

    fit = fit_em(sample, start, specification)
    monkeypatch.setattr("anchorline.irt.em.fit._WIDEST", np.inf)
    unguarded = fit_em(sample, start, specification)

    assert fit.converged
    assert fit.population.moments.tolist() == [[0, 30]]
    assert fit.items.parameters.tolist() == unguarded.items.parameters.tolist()


def test_a_histogram_fit_does_not_depend_on_its_start():
    rng = np.random.default_rng(14)
    items = two_parameter_items(20, rng)
    codes = draw_scores(items, rng.gamma(4, 0.5, 1500) - 1.5, rng)
    start = ItemSet.of([*items[:4], *map(unknown, items[4:])], known=False)
    sample, priors = Sample.of(codes, start), ItemPriors.weak(0, 1)

    first, second = (
        fit_em(sample, start, Specification(np.arange(20) < 4, "histogram", centre, unit, priors))
        for centre, unit in [(0, 1), (0.4, 1.5)]
    )

    assert_allclose(first.population.nodes, second.population.nodes, atol=1e-3)
    assert_allclose(first.items.parameters, second.items.parameters, atol=3e-4)


def test_a_review_ends_when_the_refit_does_not_get_as_far_as_its_histogram():
    rng = np.random.default_rng(16)
    items = two_parameter_items(20, rng)
    codes = draw_scores(items, rng.normal(size=1500), rng)
    drifted = replace(items[0], thresholds=(items[0].thresholds[0] + 1.5,))
    models = [drifted, *items[1:6], *map(unknown, items[6:])]
    fit = calibrate_items(models, codes, "histogram", ItemPriors.weak(0, 1))
    hurried = replace(fit, specification=replace(fit.specification, max_iterations=2))

    reviewed = review(hurried, Rule(max_releases=2), lambda: None)

    assert [change.misfit.column for change in reviewed.changes] == [0]
    assert not reviewed.assessment.fit.converged


def test_weighted_counts_are_exactly_zero_for_a_score_that_nobody_has():
    rng = np.random.default_rng(15)
    codes, weights = rng.integers(-1, 4, (3000, 40), np.int8), rng.lognormal(0, 2, 3000)
    codes[:, ::2][codes[:, ::2] == 0] = 2
    items = ItemSet.of([ItemModel("gpcm", 3)] * 40, known=False)

    counts = Sample.of(codes, items, weights).counts[0]

    assert_allclose(counts.T, [weights @ (codes == score) for score in range(4)], rtol=1e-12)
    assert not counts[::2, 0].any()


@pytest.mark.parametrize("size", [2, 3, 9])
def test_steps_along_directions_are_those_of_lapack(size):
    rng = np.random.default_rng(size)
    roots, gradient = rng.normal(size=(4, 6, size, 2 * size)), rng.normal(size=(4, 6, size))
    curvature, directions = roots @ roots.mT, np.tile(np.eye(size), (6, 1, 1))
    directions[::2, 0, 0] = 0

    expected = np.matvec(np.linalg.pinv(directions @ curvature @ directions), gradient)

    assert_allclose(solve_along(directions, curvature, gradient), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_graded_thresholds_never_cross_where_a_category_has_little_weight(seed):
    rng = np.random.default_rng(seed)
    thresholds = np.sort(rng.normal(0, 1.2, (12, 3)))
    items = [ItemModel("grm", 3, rng.uniform(0.6, 2.2), (*own,)) for own in thresholds]
    codes, weights = draw_scores(items, rng.normal(size=100), rng), rng.lognormal(0, 2.5, 100)
    weights *= weights.sum() / (weights @ weights)

    fit = calibrate_items(
        list(map(unknown, items)), codes, "normal", ItemPriors.weak(0, 1), weights
    )

    assert fit.converged
    assert (np.diff(fit.items.parameters.reshape(12, 4)[:, 1:]) < 0).all()
