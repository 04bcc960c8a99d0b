import numpy as np
import pytest
from scipy.special import expit

from anchorline.evidence.residuals import residual_pairs
from tests.support.calibrating import make_bank, make_responses, run
from tests.support.evidence import block_bank, take_adaptively, take_booklets
from tests.support.textbook import probabilities

DESIGNS = {
    "short": ((1, 6, 1), take_booklets),
    "complete": ((1, 30, 1), take_booklets),
    "booklets": ((10, 8, 3), take_booklets),
    "adaptive": ((1, 300, 1), take_adaptively),
}


def study(design, persons, seed, correlation=1.0):
    """Odd and even items measure abilities with that correlation."""
    rng = np.random.default_rng(seed)
    shape, take = DESIGNS[design]
    bank = block_bank(rng, *shape)
    theta = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], persons)
    return take(bank, theta[:, np.arange(len(bank.items)) % 2], rng)


def findings(evidence):
    return {finding.code: finding for finding in evidence.findings}


@pytest.mark.parametrize("design", ["booklets", "adaptive"])
def test_q3_is_the_correlation_of_residuals_among_common_takers(design):
    fitted = study(design, 1500, 1).arguments()[5]["s"]
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 1500)
    pairs = residual_pairs(fitted, weights)
    residuals = fitted.codes.T - [probabilities(m, fitted.theta)[1] for m in fitted.models]
    tested = np.argwhere(pairs.persons > 0)
    assert len(tested) > 1000
    for j, k in tested[::97]:
        both = (fitted.codes[:, [j, k]] >= 0).all(axis=1)
        c = np.cov(residuals[[j, k]][:, both], aweights=weights[both])
        assert pairs.q3[j, k] == pytest.approx(c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]), abs=0.003)


@pytest.mark.parametrize("design", ["complete", "booklets", "adaptive"])
def test_the_adjustment_removes_the_bias_of_q3(design):
    pairs = residual_pairs(study(design, 4000, 2).arguments()[5]["s"], np.ones(4000))
    tested = pairs.persons > 100
    assert pairs.q3[tested].mean() < -0.02
    assert abs(pairs.adjusted[tested].mean()) < 0.005


@pytest.mark.parametrize(
    ("design", "persons", "studies"),
    [
        ("complete", 30, 40),
        ("booklets", 300, 20),
        ("short", 100_000, 1),
        ("booklets", 30_000, 1),
        ("adaptive", 3000, 2),
    ],
)
def test_data_that_fit_raise_nothing(design, persons, studies):
    for seed in range(studies):
        found = findings(study(design, persons, seed).evidence())
        assert not found.keys() & {"local_dependence", "second_dimension"}


@pytest.mark.parametrize(("pairs", "blocks"), [(1, False), (12, True)])
def test_dependent_pairs_are_named_and_block_only_when_widespread(pairs, blocks):
    sample = study("booklets", 2000, 3)
    copies = np.random.default_rng(3).random(2000) < 0.7
    sample.codes[copies, 1 : 2 * pairs : 2] = sample.codes[copies, 0 : 2 * pairs : 2]
    evidence = sample.evidence()
    flagged = {pair.items for pair in evidence.scales["s"].dependence.flagged}
    assert flagged == {(f"i{2 * k}", f"i{2 * k + 1}") for k in range(pairs)}
    assert findings(evidence)["local_dependence"].blocks_publishing == blocks
    assert not any(f.blocks_publishing for f in evidence.findings if f.code != "local_dependence")


@pytest.mark.parametrize("design", ["complete", "booklets"])
@pytest.mark.parametrize(("correlation", "blocks"), [(0.4, True), (0.75, False)])
def test_a_second_dimension_is_found_with_its_items_and_correlation(design, correlation, blocks):
    evidence = study(design, 4000, 4, correlation).evidence()
    found = evidence.scales["s"].dimensionality
    assert found.correlation == pytest.approx(correlation, abs=0.08)
    assert len({int(name[1:]) % 2 for name in found.items}) == 1
    assert findings(evidence)["second_dimension"].blocks_publishing == blocks


def test_a_second_dimension_is_found_in_adaptive_data():
    assert "second_dimension" in findings(study("adaptive", 4000, 5, 0.3).evidence())


def test_too_few_persons_leave_the_checks_undone():
    found = study("complete", 5, 6).evidence().scales["s"]
    assert (found.dependence, found.dimensionality) == (None, None)


@pytest.mark.parametrize(("design", "runs_away"), [("short", True), ("complete", False)])
def test_a_duplicate_is_named_and_blocks_if_its_slopes_run_away(design, runs_away):
    sample = study(design, 1500, 7)
    sample.codes[:, 1] = sample.codes[:, 0]
    bank = make_bank([{}] * len(sample.bank.items))
    result = run(bank, make_responses(bank, sample.codes))
    evidence = result.evidence
    assert (result.scales["s"].items["i0"].a > 10) == runs_away
    finding = findings(evidence)["local_dependence"]
    assert (finding.items, finding.blocks_publishing) == (["i0", "i1"], runs_away)
    assert not any({"i0", "i1"} & {*p.items} for p in evidence.scales["s"].dependence.flagged[1:])


def fitted_freely(theta, rng, groups=None):
    """The result for 40 items, given an ability for each person and item."""
    a, b = rng.uniform(0.9, 2, 40), rng.normal(0, 0.8, 40)
    bank, codes = make_bank([{}] * 40), rng.random(theta.shape) < expit(a * (theta - b))
    if groups is None:
        return run(bank, make_responses(bank, codes))
    return run(bank, make_responses(bank, codes, g=groups), group="g")


def test_items_with_parameters_for_a_group_are_not_taken_for_a_dimension():
    rng, groups = np.random.default_rng(8), np.arange(4000) % 2
    theta = rng.normal(size=(4000, 1)) - 1.5 * np.outer(groups, np.arange(40) % 4 == 0)
    result = fitted_freely(theta, rng, groups)
    assert sum(bool(item.groups) for item in result.scales["s"].items.values()) >= 10
    assert not findings(result).keys() & {"local_dependence", "second_dimension"}


@pytest.mark.parametrize("correlation", [1, 0.7])
def test_a_passage_neither_passes_for_a_second_dimension_nor_hides_one(correlation):
    rng = np.random.default_rng(9)
    theta = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 4000)
    theta = theta[:, np.arange(40) % 2] + rng.normal(0, 2.5, (4000, 1)) * (np.arange(40) < 6)
    found = findings(fitted_freely(theta, rng))
    assert found["local_dependence"].items == [f"i{j}" for j in range(6)]
    if correlation == 1:
        assert "second_dimension" not in found
    else:
        assert len(found["second_dimension"].items) >= 15


def test_a_test_of_nothing_but_copies_is_blocked():
    bank = make_bank([{}] * 6)
    codes = (np.random.default_rng(10).random((500, 1)) < 0.6).repeat(6, axis=1)
    assert findings(run(bank, make_responses(bank, codes)))["local_dependence"].blocks_publishing
