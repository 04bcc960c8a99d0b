import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from anchorline.irt.em.factored import factored_exp


def two_parameter_test(rng, items, nodes, centre, unit):
    """Forms × nodes, each person's form, their statistic, and the nodes."""
    theta = centre + unit * np.linspace(-6.5, 6, nodes)
    slopes, places = rng.uniform(0.5, 2.5, items) / unit, rng.normal(centre, unit, items)
    given, form = rng.random((7, items)) < rng.random((7, 1)) ** 0.3, rng.integers(0, 7, 600)
    right = (rng.random((600, items)) < np.linspace(0, 1, 600)[:, None]) & given[form]
    by_form = given @ -np.logaddexp(0, slopes[:, None] * (theta - places[:, None]))
    return by_form - (theta - centre) ** 2 / unit**2 / 2, form, right @ slopes, theta


@pytest.mark.parametrize("nodes", [3, 4, 37, 64, 401])
@pytest.mark.parametrize(("items", "centre", "unit"), [(1, 0, 1), (30, 500, 100), (70, -3, 0.5)])
def test_factors_give_the_posteriors_and_likelihoods_of_plain_sums(nodes, items, centre, unit):
    given = two_parameter_test(np.random.default_rng(nodes), items, nodes, centre, unit)
    by_form, form, statistic, theta = given
    logs = by_form[form] + np.outer(statistic, theta)

    joint, shift = factored_exp(*given)

    total = joint.sum(axis=1)
    assert_allclose(np.log(total) + shift, logsumexp(logs, axis=1), rtol=0, atol=1e-10)
    assert_allclose(joint / total[:, None], softmax(logs, axis=1), rtol=1e-10, atol=1e-60)


def test_a_test_too_long_for_factors_is_left_to_plain_sums():
    assert factored_exp(*two_parameter_test(np.random.default_rng(1), 400, 101, 0, 1)) is None
