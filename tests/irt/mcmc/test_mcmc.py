"""The sampler, against posteriors that can be integrated on a grid."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import digamma, logsumexp, polygamma, softmax

from anchorline.irt.item import ItemModel
from anchorline.irt.mcmc.fit import Sampling, fit_mcmc
from anchorline.irt.mcmc.hmc import WARM_UP, Approximation, sample
from anchorline.irt.mcmc.model import Model
from anchorline.irt.mcmc.sd_map import SdMap
from anchorline.irt.raw_scores import RawScores
from anchorline.irt.simulate import draw_scores
from tests.support.rasch import MIXED, blank_some, free, thresholds_of, unknown
from tests.support.textbook import log_likelihoods

THETA = np.linspace(-14, 14, 1401)


def simulate(persons, mean=0.0, sd=1.0, models=MIXED, seed=0):
    rng = np.random.default_rng(seed)
    return blank_some(draw_scores(models, rng.normal(mean, sd, persons), rng), rng)


def test_the_gradient_is_the_derivative_of_the_density():
    rng = np.random.default_rng(1)
    scores = RawScores.of(simulate(90), MIXED, rng.uniform(0.5, 2, 90), np.arange(90) % 2)
    offset, basis, mean = rng.normal(size=11), rng.normal(size=(11, 6)), rng.normal(size=11)
    sd_map, z = SdMap(3.0, np.array([0.3, 0.6])), np.linspace(-6, 6, 61)
    model = Model(scores, offset, basis, mean, rng.random(11), sd_map, z, lambda: None)
    points = rng.normal(size=(3, 8))
    for point, gradient in zip(points, model.log_density(points)[1], strict=True):
        numeric = approx_fprime(point, lambda p: model.log_density(p[None])[0][0], 1e-7)
        assert_allclose(gradient, numeric, atol=1e-3)


def test_the_sd_map_inverts_and_keeps_the_prior_uniform():
    sd_map, u = SdMap(2.0, np.array([0.2])), np.linspace(-8, 12, 41)[:, None]
    assert_allclose(sd_map.coordinate(sd_map.sd(u)), u, atol=1e-8)
    slope = (sd_map.sd(u + 1e-5) - sd_map.sd(u - 1e-5)) / 2e-5
    assert_allclose(np.exp(sd_map.log_slope(u, sd_map.sd(u))[0]), slope, rtol=1e-5)


def test_the_sampler_draws_from_a_skewed_density():
    shapes = np.array([2.0, 5.0, 50.0])

    def log_gamma(points):
        return (shapes * points - np.exp(points)).sum(axis=1), shapes - np.exp(points)

    normal = Approximation.at_mode(log_gamma, np.zeros(3))
    chains = sample(log_gamma, normal, 32, np.random.default_rng(2))
    draws = np.concatenate([t.points for t in islice(chains, WARM_UP, WARM_UP + 2000)])
    standard = (draws - digamma(shapes)) / np.sqrt(polygamma(1, shapes))
    assert_allclose(standard.mean(axis=0), 0, atol=0.025)
    assert_allclose(standard.std(axis=0), 1, atol=0.025)


@pytest.mark.parametrize(("sd", "sigma_max"), [(0.0, 3.0), (1.0, 3.0), (1.5, 0.5)])
def test_population_and_abilities_match_integration_on_a_grid(sd, sigma_max):
    codes = simulate(60, mean=0.5, sd=sd)
    means, sds = np.meshgrid(np.linspace(-0.6, 1.8, 61), (np.arange(60) + 0.5) * sigma_max / 60)
    means, sds = means.ravel(), sds.ravel()
    priors = softmax(-(((THETA - means[:, None]) / sds[:, None]) ** 2) / 2, axis=1)
    likelihoods = np.exp(log_likelihoods(MIXED, codes, THETA))
    marginals = priors @ likelihoods.T
    posterior = softmax(np.log(marginals).sum(axis=1))
    persons = likelihoods * ((posterior[:, None] / marginals).T @ priors)

    fit = fit_mcmc(codes, MIXED, ~free(MIXED), Sampling(sigma_max=sigma_max, chains=8))
    assert fit.converged
    assert fit.items == MIXED
    assert fit.pressing.tolist() == [sd > sigma_max]
    for draws, values in ((fit.means, means), (fit.sds, sds)):
        spread = np.sqrt(posterior @ values**2 - (posterior @ values) ** 2)
        assert draws.mean() == pytest.approx(posterior @ values, abs=0.08 * spread)
        assert draws.std() == pytest.approx(spread, rel=0.08)
    assert_allclose(fit.abilities.mean, persons @ THETA, atol=0.015)
    assert_allclose(fit.abilities.sd**2, persons @ THETA**2 - (persons @ THETA) ** 2, atol=0.015)
    for share, ends in ((0.025, fit.abilities.lower), (0.975, fit.abilities.upper)):
        expected = [np.interp(share, row.cumsum(), THETA + 0.01) for row in persons]
        assert_allclose(ends, expected, atol=0.04)


def test_groups_weights_and_anchors_far_from_zero():
    models = [ItemModel("pcm", 2, 1.0, (b, b + 1)) for b in np.linspace(0, 4, 30)]
    codes = np.vstack([simulate(150, 1, 0.6, models), simulate(250, 4, 2.5, models, seed=1)])
    group, weights = np.repeat([0, 1], [150, 250]), np.resize([0.5, 1.5], 400)
    fixed = np.arange(30) % 3 == 0
    start = [m if held else unknown([m])[0] for m, held in zip(models, fixed, strict=True)]
    fit = fit_mcmc(codes, start, fixed, Sampling(draws=200), weights, group)
    means, sds = fit.means.mean(axis=(0, 1)), fit.sds.mean(axis=(0, 1))
    assert_allclose(means, [1, 4], atol=0.3)
    assert_allclose(sds, [0.6, 2.5], rtol=0.2)
    nodes = THETA + 4
    log_priors = stats.norm.logpdf(nodes, means[group, None], sds[group, None]) + np.log(0.02)
    expected = weights @ logsumexp(log_likelihoods(fit.items, codes, nodes) + log_priors, axis=1)
    assert fit.log_likelihood == pytest.approx(expected, abs=0.01)


def test_a_seed_gives_the_same_draws_and_rating_scales_share_offsets():
    codes = simulate(100)
    first, again, other = (
        fit_mcmc(codes, unknown(MIXED), free(MIXED), Sampling(seed, draws=20, chains=1))
        for seed in (7, 7, 8)
    )
    assert_array_equal(first.thresholds, again.thresholds)
    assert not np.array_equal(first.thresholds, other.thresholds)
    assert_allclose(*np.diff(first.thresholds[0, :, 5:])[:, ::2].T)
    assert not first.converged


@pytest.mark.parametrize("unused", [0, 1, 3])
def test_an_unused_category_stays_finite_and_the_chains_mix(unused):
    steps = np.array(MIXED[2].thresholds) + 40 * np.diff(np.arange(4) == unused, prepend=0)[1:]
    truth = [*MIXED[:2], ItemModel("pcm", 3, 1.7, tuple(steps)), *MIXED[3:]]
    fit = fit_mcmc(simulate(3000, models=truth), unknown(MIXED), free(MIXED), Sampling())
    assert fit.converged
    assert fit.unbounded.sum() == (2 if unused == 1 else 1)
    gaps = thresholds_of(fit.items) - thresholds_of(truth)
    assert np.abs(gaps[~fit.unbounded]).max() < 0.15
