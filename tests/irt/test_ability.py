import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from anchorline.errors import Invalid
from anchorline.irt.ability import Estimator, estimate_abilities, grid
from anchorline.irt.ability.modes import Modes
from anchorline.irt.ability.posterior import Posterior
from anchorline.irt.item import ItemModel
from anchorline.irt.simulate import draw_scores
from tests.support import brute_force
from tests.support.textbook import MIXED

METHODS = ("eap", "map", "wle", "ml")


def random_items(rng, count, slope=1.5, centre=0.0, models=("2pl",)):
    items = []
    for model in rng.choice(models, count):
        steps = 1 if model in ("2pl", "3pl") else int(rng.integers(2, 5))
        thresholds = centre + rng.normal(size=steps)
        thresholds = np.sort(thresholds) if model == "grm" else thresholds
        guess = rng.uniform(0.1, 0.3) if model == "3pl" else 0.0
        items.append(ItemModel(model, steps, slope * rng.uniform(0.5, 1.5), (*thresholds,), guess))
    return items


def patterns(items, rng, centre=0.0):
    """Likely persons, both extremes, and one who answers at random."""
    tops = np.array([item.max_score for item in items])
    likely = draw_scores(items, centre + np.array([-2.5, 0.3]), rng)
    return np.vstack([likely, 0 * tops, tops, rng.integers(0, tops + 1)]).astype(np.int8)


def one_by_one(estimator, codes, method):
    return np.array(
        [estimator.of_pattern(np.flatnonzero(row >= 0), row[row >= 0], method) for row in codes]
    ).T


@pytest.mark.parametrize(
    ("count", "slope", "centre", "mean", "sd", "models"),
    [
        (1, 1.5, 0, 0, 1, ["2pl"]),
        (60, 1.7, 0, 0, 1, ["2pl"]),
        (2000, 1.7, 0, 0, 1, ["2pl"]),
        (20, 60, 0, 0, 1, ["2pl"]),
        (3, 300, 0, 0, 3, ["2pl", "3pl"]),
        (10, 1.5, 0, 0, 100, ["2pl"]),
        (40, 1.5, 0, 2, 0.01, ["2pl"]),
        (200, 2, 15, 0, 1, ["2pl"]),
        (100, 2, -9, 0, 1, ["3pl"]),
        (20, 0.01, 0, -50, 20, ["2pl"]),
        (40, 1.5, 0, 0.5, 1.3, ["2pl", "3pl", "gpcm", "grm"]),
        (12, 12, 0, 0, 2, ["gpcm", "grm"]),
    ],
)
def test_eap_equals_a_brute_force_integral(count, slope, centre, mean, sd, models):
    rng = np.random.default_rng(count)
    items = random_items(rng, count, slope, centre, models)
    codes = patterns(items, rng, centre)
    nodes = 501 if count > 100 else 30_001 if slope > 50 else 4001
    expected = np.array([brute_force.eap(items, row, mean, sd, nodes) for row in codes]).T
    found = estimate_abilities(items, codes, "eap", mean, sd)
    assert_allclose([found.theta, found.se], expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("models", [["2pl"], ["3pl"], ["grm"], ["2pl", "3pl", "gpcm", "grm"]])
def test_modes_equal_a_brute_force_search(method, models):
    rng = np.random.default_rng(len(models[0]) + len(models))
    items = random_items(rng, 9, models=models)
    codes = np.vstack([patterns(items, rng), draw_scores(items, rng.normal(size=6), rng)])
    codes[-3:, ::2] = -1
    expected = np.array([brute_force.mode(items, row, method, 0.4, 1.2, 8) for row in codes]).T
    found = estimate_abilities(items, codes, method, 0.4, 1.2)
    assert_allclose(found.theta, expected[0], atol=1e-5)
    assert_allclose(found.se, expected[1], rtol=2e-3)


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_highest_of_several_maxima_wins(method):
    items = [ItemModel("3pl", 1, a, (b,), 0.2) for a, b in [(2, -2), (2, -1.5), (1.5, -1)]]
    items += [ItemModel("3pl", 1, 4, (b,), 0.15) for b in (0.9, 1.2, 1.4, 2.0)]
    codes = np.array(list(product((0, 1), repeat=7)), np.int8)[5::3]
    theta = np.linspace(-6, 6, 601)
    slopes = np.diff([brute_force.log_likelihood(items, row, theta) for row in codes])
    assert (((slopes[:, :-1] > 0) & (slopes[:, 1:] < 0)).sum(axis=1) > 1).sum() >= 3
    expected = [brute_force.mode(items, row, method, 0, 2, 7)[0] for row in codes]
    assert_allclose(estimate_abilities(items, codes, method, 0, 2).theta, expected, atol=1e-4)


# R mirt 1.46.1, fscores(model, method, response.pattern, quadpts = 201, theta_lim = c(-9, 9)) with
# the parameters of MIXED held fixed: θ and its standard error for each pattern.
MIRT_PATTERNS = [[1, 0, 1, 2, 1, 1, 2], [0, 1, 0, 1, 0, 2, 0], [1, -1, 0, -1, 2, 0, 1], [0] * 7]
MIRT_SCORES = {
    "eap": [[0.33988, 0.4703], [-0.74995, 0.57701], [0.05346, 0.58067], [-1.80304, 0.6415]],
    "map": [[0.33203, 0.4561], [-0.69677, 0.5671], [0.04079, 0.56565], [-1.71806, 0.6285]],
    "ml": [[0.41971, 0.51552], [-1.06107, 0.76109], [0.06, 0.68673], [np.nan, np.nan]],
    "wle": [[0.67166, 0.64681], [-0.72193, 0.68137], [0.38607, 0.79553], [-2.90212, 1.59618]],
}


@pytest.mark.parametrize("method", METHODS)
def test_mixed_formats_match_r_mirt(method):
    codes = np.array(MIRT_PATTERNS, np.int8)
    if method == "wle":  # mirt weights by √I, which is not Warm's weight for 3PL and graded items.
        codes[:, [1, 6]] = -1
    found = estimate_abilities(MIXED, codes, method)
    assert_allclose(np.transpose([found.theta, found.se]), MIRT_SCORES[method], atol=2e-4)


@pytest.mark.parametrize("slope", [0.001, 1, -2, 400])
@pytest.mark.parametrize("b", [-900, 0.3])
def test_closed_forms_for_identical_items(slope, b):
    items = [ItemModel("2pl", 1, slope, (b,))] * 30
    right = np.arange(31)
    codes = (np.arange(30) < right[:, None]).astype(np.int8)
    wle, ml = (estimate_abilities(items, codes, method) for method in ("wle", "ml"))
    assert_allclose((wle.theta - b) * slope, np.log((right + 0.5) / (30.5 - right)), atol=1e-7)
    inner = right[1:-1]
    assert_allclose((ml.theta[1:-1] - b) * slope, np.log(inner / (30 - inner)), atol=1e-7)
    assert_allclose(ml.se[1:-1] * abs(slope), np.sqrt(30 / inner / (30 - inner)), rtol=1e-6)
    assert np.isnan([ml.theta[[0, -1]], ml.se[[0, -1]]]).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_a_person_gets_the_same_estimate_alone_and_in_a_matrix(method, seed):
    rng = np.random.default_rng(seed)
    items = random_items(rng, 150, 0.7 + seed / 2, models=["2pl", "3pl", "gpcm", "grm"][: seed + 1])
    codes = draw_scores(items, rng.normal(0, 2, 60), rng)
    codes[rng.random(codes.shape) > rng.random((60, 1)) ** 3] = -1
    codes[:, 0] = np.maximum(codes[:, 0], 0)
    estimator = Estimator(items, 0.2, 1.1)
    found = estimator.of_matrix(codes, method)
    theta, se = one_by_one(estimator, codes, method)
    assert_allclose(found.theta, theta, rtol=0, atol=1e-9)
    assert_allclose(found.se, se, rtol=1e-7)
    assert method == "ml" or np.isfinite([theta, se]).all()


@pytest.mark.parametrize("method", METHODS)
def test_large_sparse_data_and_shuffling_change_nothing(method):
    rng = np.random.default_rng(3)
    items = random_items(rng, 400, models=["2pl", "3pl", "grm"])
    codes = draw_scores(items, rng.normal(size=1500), rng)
    codes[rng.random(codes.shape) > 0.05] = -1
    rows, columns = rng.permutation(1500)[:40], rng.permutation(400)
    whole = estimate_abilities(items, codes, method)
    some = estimate_abilities([items[j] for j in columns], codes[rows][:, columns], method)
    assert_allclose(some.theta, whole.theta[rows], atol=1e-8)


@pytest.mark.parametrize("models", [["2pl"], ["grm"], ["3pl", "gpcm"]])
def test_a_complete_matrix_that_is_shared_among_threads_equals_a_brute_force_integral(models):
    rng = np.random.default_rng(17)
    items = random_items(rng, 30, models=models)
    codes = draw_scores(items, rng.normal(0, 1.5, 36_001), rng)
    rows = [0, 18_000, 18_001, 36_000]
    expected = np.array([brute_force.eap(items, codes[row], 0, 1, 4001) for row in rows]).T
    found = estimate_abilities(items, codes, "eap")
    assert_allclose([found.theta[rows], found.se[rows]], expected, rtol=0, atol=1e-7)
    assert np.isfinite(found.theta).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_negative_slope_mirrors_the_estimate(method):
    codes = patterns(MIXED, np.random.default_rng(0))
    mirrored = [
        replace(item, slope=-item.slope, thresholds=tuple(-b for b in item.thresholds))
        for item in MIXED
    ]
    found, image = (estimate_abilities(items, codes, method) for items in (MIXED, mirrored))
    assert_allclose(image.theta, -found.theta, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_no_responses_give_no_estimate(method):
    codes = np.array([[-1] * 7, [1, 0, 1, 2, 1, 1, 2], [-2] * 7], np.int8)
    found = estimate_abilities(MIXED, codes, method)
    assert np.isnan([found.theta, found.se]).tolist() == [[True, False, True]] * 2
    assert len(estimate_abilities(MIXED, codes[:0], method).theta) == 0
    assert np.isnan(estimate_abilities([], codes[:, :0], method).theta).all()


@pytest.mark.parametrize("seed", range(12))
def test_wild_parameters_give_finite_estimates(seed):
    rng = np.random.default_rng(seed)
    items = [
        random_items(
            rng, 1, 10 ** rng.uniform(-3, 2.3), rng.normal() * 10 ** rng.uniform(0, 2), [m]
        )[0]
        for m in rng.choice(["2pl", "3pl", "gpcm", "grm"], 5)
    ]
    codes = np.repeat(patterns(items, rng), 4, axis=0)
    codes[rng.random(codes.shape) < 0.4] = -1
    codes = codes[codes.max(axis=1) >= 0]
    estimator = Estimator(items, rng.normal() * 5, 10 ** rng.uniform(-2, 2))
    for method in METHODS[:3]:
        found = estimator.of_matrix(codes, method)
        assert np.isfinite([found.theta, found.se]).all(), method


@pytest.mark.parametrize("method", METHODS)
def test_rounding_noise_of_a_steep_distant_item_does_not_split_panels_for_ever(method):
    item = ItemModel("gpcm", 8, 500, tuple(np.linspace(990, 997, 8)))
    found = estimate_abilities([item], np.array([[4]], np.int8), method, 993.5, 1)
    assert 993 < found.theta[0] < 994


@pytest.mark.parametrize(("method", "tables"), [("eap", Posterior), ("wle", Modes)])
def test_threads_that_score_at_once_build_the_tables_once(method, tables, monkeypatch):
    estimator, build = Estimator(MIXED, 0, 1), tables.of
    slow_build = Mock(side_effect=lambda *given: time.sleep(0.05) or build(*given))
    monkeypatch.setattr(tables, "of", slow_build)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(estimator.of_matrix, np.zeros((4, 1, len(MIXED)), np.int8), [method] * 4))
    assert slow_build.call_count == 1


def test_tables_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(grid, "MAX_TABLE_CELLS", 1000)
    with pytest.raises(Invalid, match="7 items"):
        estimate_abilities(MIXED, np.zeros((1, 7), np.int8), "eap")


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_sums_moves_no_estimate_by_more_than_rounding(method):
    """Processors sum in different orders, as reversing the items does."""
    rng = np.random.default_rng(4)
    items = random_items(rng, 24, models=["2pl", "gpcm", "grm"])
    codes = draw_scores(items, rng.normal(size=300), rng)
    found = estimate_abilities(items, codes, method)
    again = estimate_abilities(items[::-1], codes[:, ::-1], method)
    assert_allclose([again.theta, again.se], [found.theta, found.se], rtol=0, atol=1e-12)
