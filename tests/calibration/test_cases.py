"""Situations that trip users of other programs."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from anchorline.errors import AnchorlineError, Invalid
from anchorline.simulation.studies import towes
from tests.support.calibrating import (
    codes_of,
    draw,
    make_bank,
    make_responses,
    random_parameters,
    run,
)


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def truth(rng):
    return random_parameters(16, rng)


@pytest.fixture
def bank(truth):
    return make_bank(truth[:6] + [{}] * 10)


@pytest.fixture
def codes(truth, rng):
    return draw(make_bank(truth), rng.normal(0.3, 1.1, 1200), rng)


def numbers(result):
    items = sorted(result.scales["s"].items.items())
    return [(i.a, i.b, i.rmsd, i.se.b if i.se else i.drift.test.statistic) for _, i in items]


def test_the_towes_study_is_recovered_and_its_intervals_cover():
    gaps = []
    for seed in range(3):
        study = towes(seed)
        result = run(study.bank, study.responses)
        assert not codes_of(result)
        for posted, true in zip(study.bank.items, study.truth.items, strict=True):
            item = result.scales[true.scale].items[true.id]
            if item.status == "anchor":
                assert (item.a, item.b) == (posted.a, posted.b)
            else:
                gaps.append([(item.a - true.a) / item.se.a, (item.b - true.b) / item.se.b])
        for name, scale in result.scales.items():
            assert scale.population.mean == pytest.approx(study.theta[name].mean(), abs=0.06)
    coverage = (np.abs(gaps) < 1.96).mean(axis=0)
    assert ((coverage >= 0.93) & (coverage <= 0.97)).all(), coverage


def test_a_job_fails_when_nobody_answered_an_anchor(bank, codes):
    codes[:, :6] = -1
    with pytest.raises(Invalid, match=r"nobody answered its anchors \('i0'"):
        run(bank, make_responses(bank, codes))


def test_items_that_share_no_persons_with_the_anchors_are_named_and_left_out(bank, codes):
    codes[:600, 12:] = codes[600:, :12] = -1
    result = run(bank, make_responses(bank, codes))
    scale = result.scales["s"]
    assert [(s.items[0], s.persons, s.calibrated) for s in scale.design] == [
        ("i0", 600, True),
        ("i12", 600, False),
    ]
    assert (scale.items["i12"].status, scale.items["i12"].a) == ("excluded", None)
    assert any("'i12', 'i13', 'i14', 'i15'" in warning for warning in scale.warnings)


def test_a_chain_of_rising_groups_needs_its_groups_declared(rng):
    truth = [p for block in range(6) for p in random_parameters(10, rng, 0.6 * block - 0.3)]
    booklets = [
        {"id": str(g), "items": [f"i{j}" for j in range(10 * g, 10 * g + 20)]} for g in range(5)
    ]
    bank = make_bank(truth[:10] + [{}] * 50, booklets=booklets)
    grade = np.repeat(np.arange(5), 2500)
    codes = draw(make_bank(truth), rng.normal(0.6 * grade, 1), rng)
    codes[~np.isin(np.arange(60) // 10 - grade[:, None], (0, 1))] = -1
    responses = make_responses(bank, codes, grade, grade=grade)

    declared = run(bank, responses, group="grade")
    scale = declared.scales["s"]
    assert not codes_of(declared)
    assert_allclose([g.mean for g in scale.groups.values()], 0.6 * np.arange(5), atol=0.12)
    assert_allclose([i.b for i in scale.items.values()], [p["b"] for p in truth], atol=0.3)
    assert "booklets_not_equivalent" in codes_of(run(bank, responses))


def test_the_scales_d_only_rescales_the_slopes(truth, bank, codes):
    normal = make_bank([{"a": p["a"] / 1.7, "b": p["b"]} for p in truth[:6]] + [{}] * 10, D=1.7)
    logistic, other = (numbers(run(b, make_responses(b, codes))) for b in (bank, normal))
    assert_allclose(np.multiply(other, [1.7, 1, 1, 1]), logistic, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("score", [0, 1])
def test_an_item_that_everyone_gets_right_or_wrong_is_excluded(bank, codes, score):
    codes[:, 9] = score
    scale = run(bank, make_responses(bank, codes)).scales["s"]
    assert [name for name, item in scale.items.items() if item.status == "excluded"] == ["i9"]
    assert scale.converged
    assert any("'i9'" in warning for warning in scale.warnings)


@pytest.mark.parametrize("seed", range(8))
def test_a_miskeyed_item_is_flagged_and_does_not_flip_the_scale(seed):
    rng = np.random.default_rng(seed)
    truth = [{"a": 2.5, "b": 0.0}, *random_parameters(11, rng)]
    codes = draw(make_bank(truth), rng.normal(size=50), rng)
    codes[:, 0] = 1 - codes[:, 0]
    bank = make_bank([{}] * 12)
    items = list(run(bank, make_responses(bank, codes)).scales["s"].items.values())
    assert "negative_slope" in items[0].flags
    assert sum(item.a > 0 for item in items[1:]) >= 10


def test_blank_rows_and_the_order_of_rows_and_items_change_nothing(bank, codes, rng):
    plain = run(bank, make_responses(bank, codes))
    order = rng.permutation(16)
    shuffled = bank.model_copy(update={"items": [bank.items[j] for j in order]})
    padded = rng.permutation(np.vstack([codes, np.full((30, 16), -1)]))[:, order]
    other = run(shuffled, make_responses(shuffled, padded))
    assert other.persons == 1200
    assert_allclose(numbers(other), numbers(plain), rtol=1e-4, atol=1e-7)


def test_the_iteration_limit_names_what_still_moves(bank, codes):
    result = run(bank, make_responses(bank, codes), max_iterations=2, population="fixed")
    (finding,) = (f for f in result.findings if f.code == "not_converged")
    assert (result.scales["s"].converged, result.scales["s"].iterations) == (False, 2)
    assert finding.blocks_publishing
    assert repr(finding.items[0]) in finding.message


def test_the_unattempted_end_of_a_timed_test_does_not_inflate_slopes(truth, rng):
    bank = make_bank(truth[:6] + [{}] * 10, blanks="wrong")
    theta = rng.normal(size=8000)
    codes = draw(make_bank(truth), theta, rng)
    codes[rng.random(8000) < 0.4, 12:] = -1
    responses, true = make_responses(bank, codes), [p["a"] for p in truth[12:]]

    def slopes(**options):
        items = run(bank, responses, release="none", **options).scales["s"].items
        return [items[f"i{j}"].a for j in range(12, 16)]

    assert slopes() == slopes(blanks="ignore")
    assert not np.allclose(slopes(blanks="wrong"), true, rtol=0.2)


def test_the_size_of_weights_changes_nothing(bank, codes, rng):
    weights = rng.lognormal(0, 0.5, 1200)
    weights *= 87e6 / weights.sum()
    large, small, none = (
        run(bank, make_responses(bank, codes, w=w), weight="w")
        for w in (weights, weights / 1000, np.ones(1200))
    )
    assert_allclose(numbers(large), numbers(small), rtol=1e-5)
    assert large.scales["s"].items["i9"].se.b > 1.03 * none.scales["s"].items["i9"].se.b


def test_weak_priors_barely_move_a_well_measured_item(bank, codes):
    weak, none = (
        run(bank, make_responses(bank, codes), priors=priors, population="normal").scales["s"].items
        for priors in ("weak", "none")
    )
    for name in (f"i{j}" for j in range(6, 16)):
        assert abs(weak[name].a - none[name].a) < 0.1 * none[name].se.a
        assert abs(weak[name].b - none[name].b) < 0.1 * none[name].se.b


def test_tight_priors_pull_parameters_to_their_means(bank, codes):
    priors = {"a": {"mean": 0.7, "sd": 0.001}, "b": {"mean": -0.3, "sd": 0.001}}
    scale = run(bank, make_responses(bank, codes), priors=priors, release="none").scales["s"]
    assert scale.converged
    assert (scale.items["i9"].a, scale.items["i9"].b) == pytest.approx((0.7, -0.3), abs=0.003)


def test_a_fixed_population_is_the_scales_prior(truth, codes):
    bank = make_bank([{}] * 16, scales=[{"id": "s", "D": 1, "prior": {"mean": 0.3, "sd": 1.1}}])
    scale = run(bank, make_responses(bank, codes), population="fixed").scales["s"]
    assert (scale.population.mean, scale.population.sd) == pytest.approx((0.3, 1.1), abs=1e-6)
    assert_allclose([i.b for i in scale.items.values()], [p["b"] for p in truth], atol=0.3)


@pytest.mark.parametrize("priors", ["weak", "none"])
@pytest.mark.parametrize("unused", [0, 1, 3])
@pytest.mark.parametrize("model", ["pcm", "gpcm", "grm"])
def test_an_unused_category_is_flagged_and_moves_no_other_threshold(model, unused, priors, rng):
    slope = {} if model == "pcm" else {"a": 1.2}
    anchors = random_parameters(8, rng)
    three = {"model": model, "max_score": 2}
    truth = make_bank([*anchors, three | slope | {"thresholds": [-0.6, 0.7]}])
    codes = draw(truth, rng.normal(size=1500), rng)
    narrow, wide = make_bank([*anchors, three]), make_bank([*anchors, three | {"max_score": 3}])
    spread = codes.copy()
    spread[:, 8] += spread[:, 8] >= unused

    scale = run(wide, make_responses(wide, spread), priors=priors, population="normal").scales["s"]
    item = scale.items["i8"]
    assert scale.converged
    assert (item.unused_categories, len(item.thresholds)) == ([unused], 3)
    assert f"Nobody scored in category {unused} of item 'i8'." in scale.warnings
    if unused != 1 or model == "grm":  # Otherwise the scores 0, 2, 3 are another model.
        same = run(narrow, make_responses(narrow, codes), priors=priors, population="normal")
        others = np.delete(item.thresholds, min(unused, 2))
        assert_allclose(others, same.scales["s"].items["i8"].thresholds, atol=0.02)


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        ({"anchors": ["i0", "nope"]}, "unknown_item", "'nope'"),
        ({"anchors": ["i9"]}, "anchor_without_parameters", "'i9'"),
        ({"release": ["i9"]}, "not_an_anchor", "'i9'"),
        ({"scales": ["t"]}, "unknown_scale", "'t'"),
        ({"group": "school"}, "unknown_column", "'school'"),
        ({"weight": "sex"}, "invalid_weight", "'p0' has 'f'"),
        ({"group": "hole"}, "invalid_group", "'p7' has a blank"),
        ({"group": "number"}, "too_many_groups", "1,200 values"),
        ({"group": "sex", "population": "fixed"}, "conflicting_options", "'fixed'"),
        ({"anchors": "none", "exclude": [f"i{j}" for j in range(14)]}, "too_few_items", "2 conn"),
    ],
)
def test_options_that_do_not_fit_are_refused_by_name(bank, codes, options, code, named):
    hole = ["x"] * 7 + [None] * 1193
    responses = make_responses(bank, codes, sex=["f", "m"] * 600, hole=hole, number=range(1200))
    with pytest.raises(AnchorlineError, match=named) as refusal:
        run(bank, responses, **options)
    assert refusal.value.code == code


def test_datasets_calibrate_together_as_if_they_were_one(bank, codes):
    whole = make_responses(bank, codes, half=np.repeat([1, 2], 600))
    first, second = make_responses(bank, codes[:600]), make_responses(bank, codes[600:])
    second = replace(second, items=second.items[::-1], codes=second.codes[:, ::-1])
    together = run(bank, first, second, group="dataset")
    assert_allclose(numbers(together), numbers(run(bank, whole, group="half")), rtol=1e-5)


def test_max_position_leaves_out_later_blocks(truth, codes):
    blocks = [{"id": b, "items": [f"i{j}" for j in range(k, 16, 2)]} for k, b in enumerate("AB")]
    booklets = [{"id": order, "blocks": list(order)} for order in ("AB", "BA")]
    bank = make_bank(truth[:6] + [{}] * 10, blocks=blocks, booklets=booklets)
    responses = make_responses(bank, codes, ["AB"] * 500 + ["BA"] * 700)
    items = run(bank, responses, max_position=1).scales["s"].items
    assert (items["i8"].n, items["i9"].n) == (500, 700)
