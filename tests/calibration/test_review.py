"""Anchor review, group-specific parameters and item fit, on simulated data."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from anchorline.calibration.publishing import propose
from anchorline.simulation.studies import national, towes
from tests.support.calibrating import (
    codes_of,
    draw,
    make_bank,
    make_responses,
    random_parameters,
    run,
)
from tests.support.textbook import log_likelihoods, probabilities


def moved(parameters, items, by):
    return [p | {"b": p["b"] + by} if j in items else p for j, p in enumerate(parameters)]


def released(result):
    return {r.item for scale in result.scales.values() for r in scale.releases if r.group is None}


def test_drifted_anchors_in_the_towes_design_are_found_and_stable_ones_kept():
    found = wrongly = 0
    for seed in range(20):
        study = towes(seed, drifted=7, drift=0.6 * (-1) ** seed)
        freed = released(run(study.bank, study.responses))
        found += len(freed & set(study.drifted))
        wrongly += len(freed - set(study.drifted))
    assert found >= 0.9 * 20 * 7
    assert wrongly <= 0.01 * 20 * 89


@pytest.mark.parametrize("seed", range(3))
def test_small_drifts_in_one_direction_do_not_bend_the_link(seed):
    rng = np.random.default_rng(seed)
    known = [p | {"a": p["a"] / 1.7} for p in random_parameters(40, rng)]
    scales, theta = [{"id": "s", "preset": "ials-prose"}], rng.normal(0.2, 1, 10_000)
    codes = draw(make_bank(moved(known, range(6), -0.3), scales=scales), theta, rng)
    bank = make_bank(known[:20] + [{}] * 20, scales=scales)
    reviewed, plain = (
        run(bank, make_responses(bank, codes), release=release) for release in ("auto", "none")
    )
    errors = [(r.scales["s"].population.mean - theta.mean()) * 51.67 for r in (reviewed, plain)]
    link = reviewed.scales["s"].link
    assert abs(errors[0]) < 1.5 < 3 < errors[1]
    assert (link.retained, link.estimated, link.total, link.weak) == (14, 6, 20, False)
    assert link.shift == pytest.approx(errors[0] - errors[1], abs=0.02)
    assert "drift" in codes_of(plain, blocking=False)


@pytest.mark.parametrize("seed", range(2))
def test_a_released_anchor_leaves_no_trace_of_its_old_parameters(seed):
    rng = np.random.default_rng(seed)
    known = random_parameters(20, rng)
    codes = draw(make_bank(moved(known, [0, 1], 2.5)), rng.gamma(4, 0.5, 1000) - 1.5, rng)
    banks = make_bank(known[:6] + [{}] * 14), make_bank([{}] * 2 + known[2:6] + [{}] * 14)

    reviewed, never_anchors = (run(bank, make_responses(bank, codes)) for bank in banks)

    def estimates(result):
        scale = result.scales["s"]
        return [scale.population.mean, scale.population.sd, *(i.b for i in scale.items.values())]

    assert released(reviewed) == {"i0", "i1"}
    assert estimates(reviewed) == pytest.approx(estimates(never_anchors), abs=5e-4)


def test_the_linking_error_is_the_jackknife_of_real_refits():
    rng = np.random.default_rng(3)
    known = random_parameters(20, rng)
    truth = [p | {"b": p["b"] + rng.normal(0, 0.1)} for p in known]
    bank = make_bank(known[:8] + [{}] * 12)
    responses = make_responses(bank, draw(make_bank(truth), rng.normal(size=3000), rng))
    means = [run(bank, responses, release=[f"i{j}"]).scales["s"].population.mean for j in range(8)]
    error = run(bank, responses, release="none").scales["s"].link.error
    assert error == pytest.approx(np.sqrt(7 * np.var(means)), rel=0.1)


def test_too_many_misfitting_or_too_few_anchors_make_a_weak_link():
    rng = np.random.default_rng(4)
    known = random_parameters(20, rng)
    truth = moved(moved(known, range(3), 0.8), range(3, 6), -0.8)
    bank = make_bank(known[:9] + [{}] * 11)
    responses = make_responses(bank, draw(make_bank(truth), rng.normal(size=3000), rng))
    result = run(bank, responses)
    assert (len(released(result)), codes_of(result)) == (3, {"weak_link"})
    assert codes_of(run(bank, responses, anchors=["i6", "i7"])) == {"weak_link"}
    assert not codes_of(run(bank, responses, anchors=["i6", "i7", "i8"]))


def test_a_review_cut_short_is_not_said_to_have_reached_its_limit():
    rng = np.random.default_rng(6)
    known = random_parameters(20, rng)
    codes = draw(make_bank(moved(known, [0], 1.5)), rng.normal(size=2000), rng)
    bank = make_bank(known[:9] + [{}] * 11)
    assert codes_of(run(bank, make_responses(bank, codes), max_iterations=4)) == {"not_converged"}


def test_an_item_that_misfits_in_one_group_gets_parameters_for_that_group_alone():
    rng = np.random.default_rng(5)
    known = random_parameters(24, rng)
    there = moved(moved(known, [2, 15], 0.7), [5], 0.6)
    truths = [moved(known, [5], 0.6)] * 2 + [there]
    codes = np.vstack([draw(make_bank(t), rng.normal(0.3, 1, 2000), rng) for t in truths])
    bank = make_bank(known[:12] + [{}] * 12)
    responses = make_responses(bank, codes, land=np.repeat(["x", "y", "z"], 2000))
    result = run(bank, responses, group="land")
    scale = result.scales["s"]
    assert {(r.item, r.group) for r in scale.releases} == {("i5", None), ("i2", "z"), ("i15", "z")}
    assert (scale.items["i2"].status, scale.items["i2"].b) == ("anchor", known[2]["b"])
    assert scale.items["i15"].b == pytest.approx(known[15]["b"], abs=0.12)

    published = propose(bank, result).bank
    assert published.items[2].groups["z"].b == pytest.approx(there[2]["b"], abs=0.15)
    again = run(published, responses, group="land").scales["s"]
    assert not again.releases
    assert again.log_likelihood == pytest.approx(scale.log_likelihood, abs=0.1)


def test_groups_without_anchors_are_standardised_together():
    rng = np.random.default_rng(6)
    group = np.repeat([0, 1], [1000, 3000])
    theta = rng.normal(group, 1 + 0.3 * group)
    codes = draw(make_bank(random_parameters(20, rng, 0.7)), theta, rng)
    bank = make_bank([{}] * 20)
    scale = run(bank, make_responses(bank, codes, g=group), group="g").scales["s"]
    z = (theta - theta.mean()) / theta.std()
    assert (scale.population.mean, scale.population.sd) == pytest.approx((0, 1), abs=1e-9)
    for name, found in scale.groups.items():
        inside = z[group == int(name)]
        assert (found.mean, found.sd) == pytest.approx((inside.mean(), inside.std()), abs=0.04)


def test_fit_tests_reject_at_their_stated_rate():
    p_values, drift_p_values = [], []
    for seed in range(6):
        study = national(seed, 3000, items=120, blocks=8, models=("2pl", "gpcm", "grm"))
        items = run(study.bank, study.responses, release="none").scales["ability"].items.values()
        p_values += [item.chi_square.p for item in items]
        drift_p_values += [item.drift.test.p for item in items if item.drift]
    assert 0.025 < np.mean(np.less(p_values, 0.05)) < 0.075
    assert 0.015 < np.mean(np.less(drift_p_values, 0.05)) < 0.09


def test_item_fit_statistics_match_a_brute_force_calculation():
    rng = np.random.default_rng(10)
    graded = {"model": "grm", "max_score": 2, "a": 1.3, "thresholds": [-0.5, 0.6]}
    known = [graded, *random_parameters(7, rng)]
    codes = draw(make_bank([graded | {"a": 0.6}, *known[1:]]), rng.normal(0.4, 1, 500), rng)
    bank, theta = make_bank(known), np.linspace(-6, 6, 241)
    item = run(bank, make_responses(bank, codes), population="fixed", release="none")
    item = item.scales["s"].items["i0"]

    models, scores = [i.item_model(1) for i in bank.items], np.arange(3)[:, None]
    posterior = softmax(log_likelihoods(models, codes, theta) - theta**2 / 2, axis=1)
    p, w = probabilities(models[0], theta), posterior.mean(axis=0)
    gap = (codes[:, 0] == scores) @ posterior / posterior.sum(axis=0) - p
    expected = (scores * p).sum(axis=0)
    variance, squared = ((scores - expected) ** 2 * p).sum(axis=0), (codes[:, :1] - expected) ** 2
    assert (item.rmsd, item.md, item.infit, item.outfit) == pytest.approx(
        (
            np.sqrt(w @ (gap**2).mean(axis=0)),
            w @ (scores * gap).sum(axis=0) / 2,
            (posterior * squared).sum() / (posterior * variance).sum(),
            (posterior * squared / variance).sum() / 500,
        ),
        abs=1e-4,
    )


def test_a_curve_of_the_wrong_shape_is_flagged():
    rng = np.random.default_rng(7)
    known, theta = random_parameters(25, rng), rng.normal(size=4000)
    codes = draw(make_bank(known), theta, rng)
    codes[:, 24] = rng.random(4000) < expit(1.5 * theta**2 + theta - 1)
    bank = make_bank([*known[:24], {}])
    items = run(bank, make_responses(bank, codes)).scales["s"].items
    assert [name for name, item in items.items() if "misfit" in item.flags] == ["i24"]
    curve = items["i24"].curve
    assert np.average(curve.observed, weights=curve.persons) == pytest.approx(
        codes[:, 24].mean(), abs=1e-3
    )


def test_adaptive_data_release_no_anchor_that_fits():
    rng = np.random.default_rng(8)
    known = [{"a": rng.uniform(1.2, 2.2), "b": b} for b in rng.uniform(-2.5, 2.5, 150)]
    bank, theta = make_bank(known), rng.normal(size=2500)
    scores, codes = draw(bank, theta, rng), np.full((2500, 150), -1)
    aim, everyone = np.zeros(2500), np.arange(2500)
    for step in range(1, 21):
        distance = np.abs([p["b"] for p in known] - aim[:, None]) + rng.random(codes.shape) / 3
        chosen = np.where(codes < 0, distance, np.inf).argmin(axis=1)
        codes[everyone, chosen] = scores[everyone, chosen]
        aim += (codes[everyone, chosen] - 0.5) * 3 / (step + 1)
    result = run(bank, make_responses(bank, codes))
    assert sum(item.rmsd > 0.08 for item in result.scales["s"].items.values() if item.rmsd) > 5
    assert len(released(result)) <= 1


def test_reliability_is_the_squared_correlation_with_true_ability():
    rng = np.random.default_rng(9)
    bank, theta = make_bank([{"model": "rasch", "b": 0.0}] * 15), rng.normal(size=20_000)
    codes = draw(bank, theta, rng)
    totals = codes.sum(axis=1)
    best_guess = (np.bincount(totals, theta) / np.bincount(totals))[totals]
    scale = run(bank, make_responses(bank, codes)).scales["s"]
    assert scale.reliability == pytest.approx(best_guess.var() / theta.var(), abs=0.01)
