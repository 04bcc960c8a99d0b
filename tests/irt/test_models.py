import numpy as np
import pytest
from numpy.testing import assert_allclose

from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.simulate import draw_scores
from tests.support.textbook import MIXED, probabilities

THETA = np.linspace(-4, 4, 9)
ITEMS = [*MIXED, ItemModel("3pl", 1, 1.1, (0.5,), 0.0), ItemModel("grm", 2, -0.8, (1.0, -0.5))]
each_item = pytest.mark.parametrize("item", ITEMS, ids=lambda item: item.model)


def test_a_mixed_set_has_the_textbook_probabilities():
    expected = np.vstack([probabilities(item, THETA) for item in ITEMS])
    assert_allclose(np.exp(ItemSet.of(ITEMS).log_probabilities(THETA)), expected, atol=1e-13)


@each_item
def test_parameters_survive_packing(item):
    (back,) = ItemSet.of([item]).item_models()
    assert (back.model, back.max_score) == (item.model, item.max_score)
    assert (back.slope, *back.thresholds, back.guess) == pytest.approx(
        (item.slope, *item.thresholds, item.guess)
    )


@each_item
def test_parameter_gradients_match_differences(item):
    items = ItemSet.of([item])
    family, at = items.batches[0].family, items.parameters[None]
    gradients = family.gradients(at, THETA, family.log_probabilities(at, THETA))[0]
    for gradient, step in zip(gradients, 1e-6 * np.eye(at.size), strict=True):
        up, down = (family.log_probabilities(at + h, THETA)[0] for h in (step, -step))
        assert_allclose(gradient, (up - down) / 2e-6, atol=1e-6)


@each_item
def test_ability_derivatives_match_differences(item):
    first, second = ItemSet.of([item]).theta_derivatives(THETA)
    down, at, up = (np.log(probabilities(item, THETA + h)) for h in (-1e-3, 0, 1e-3))
    assert_allclose(first, (up - down) / 2e-3, atol=1e-5)
    assert_allclose(second, (up - 2 * at + down) / 1e-6, atol=1e-5)


def test_nothing_overflows_at_extreme_abilities():
    items, theta = ItemSet.of(ITEMS), np.array([-1000.0, -40, 40, 1000])
    log_p = items.log_probabilities(theta)
    assert np.isfinite([log_p, *items.theta_derivatives(theta)]).all()
    assert_allclose(items.by_item(np.exp(log_p)), 1)


def test_simulated_scores_have_the_models_frequencies():
    codes = draw_scores(MIXED, np.full(40_000, 0.3), np.random.default_rng(1))
    for item, column in zip(MIXED, codes.T, strict=True):
        assert_allclose(np.bincount(column) / 40_000, probabilities(item, 0.3)[:, 0], atol=0.01)
