"""Ordinary but awkward studies under the default options, on simulated data."""

import numpy as np
import pytest

from anchorline.calibration.publishing import propose
from anchorline.errors import Invalid
from tests.support.calibrating import (
    codes_of,
    draw,
    make_bank,
    make_responses,
    random_parameters,
    run,
)


def study(seed, persons=1000, items=20, mean=0.0, sd=1.0):
    rng = np.random.default_rng(seed)
    truth, theta = random_parameters(items, rng), rng.normal(mean, sd, persons)
    return truth, theta, draw(make_bank(truth), theta, rng)


def booklet(name, items, **fields):
    return {"id": name, "items": [f"i{j}" for j in items], **fields}


def finding(result, code):
    (found,) = (finding for finding in result.findings if finding.code == code)
    return found


def slopes(result):
    return np.array([item.a for item in result.scales["s"].items.values()])


@pytest.mark.parametrize("anchors", [0, 6])
@pytest.mark.parametrize("prior", [{"mean": 50, "sd": 10}, {"sd": 100}, {"sd": 0.05}])
def test_the_scoring_prior_does_not_bend_the_parameters(anchors, prior):
    truth, _, codes = study(1)
    items = truth[:anchors] + [{}] * (20 - anchors)
    banks = make_bank(items), make_bank(items, scales=[{"id": "s", "D": 1, "prior": prior}])
    usual, odd = (slopes(run(bank, make_responses(bank, codes))) for bank in banks)
    assert odd == pytest.approx(usual, rel=0.02)


def test_a_ceiling_does_not_stretch_the_population():
    gaps = []
    for seed in range(12):
        truth, theta, codes = study(seed, items=15, mean=2.8)
        bank = make_bank(truth[:6] + [{}] * 9)
        gaps.append(run(bank, make_responses(bank, codes)).scales["s"].population.sd - theta.std())
    assert np.sqrt(np.mean(np.square(gaps))) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_many_small_groups_that_fit_keep_the_common_parameters(seed):
    truth, _, codes = study(seed, persons=243, mean=1.5)
    bank, group = make_bank(truth[:8] + [{}] * 12), np.arange(243) // 8
    responses = make_responses(bank, codes, room=group)
    for population in ("histogram", "normal"):
        scale = run(bank, responses, group="room", population=population).scales["s"]
        assert scale.converged
        assert not scale.releases
    assert min(room.sd for room in scale.groups.values()) > 0.15


@pytest.mark.parametrize("seed", range(4))
def test_groups_of_one_or_two_persons_leave_the_linking_error_measurable(seed):
    truth, _, codes = study(seed)
    bank, group = make_bank(truth[:8] + [{}] * 12), np.repeat(range(5), [900, 95, 2, 2, 1])
    result = run(bank, make_responses(bank, codes, room=group), group="room")
    assert 0 < result.scales["s"].link.error < 0.06


def test_an_unsmoothed_histogram_stops_on_a_ridge():
    truth, _, codes = study(4, persons=10_000)
    bank = make_bank(truth[:8] + [{}] * 12)
    result = run(bank, make_responses(bank, codes), priors="none")
    assert result.scales["s"].converged


@pytest.mark.parametrize(
    ("overlap", "bridging", "group", "weak"),
    [
        (0, 1, None, True),
        (0, 100, None, False),
        (1, 0, "booklet", True),
        (1, 0, None, False),
        (3, 0, "booklet", False),
    ],
)
def test_items_on_a_thin_chain_make_a_weak_link(overlap, bridging, group, weak):
    truth, _, codes = study(2, persons=1000 + bridging)
    booklets = [booklet("a", range(10 + overlap)), booklet("b", range(10, 20))]
    bank = make_bank(truth[:5] + [{}] * 15, booklets=[*booklets, booklet("c", range(20))])
    codes[:500, 10 + overlap :] = codes[500:1000, :10] = -1
    taken = np.repeat(["a", "b", "c"], [500, 500, bridging])
    result = run(bank, make_responses(bank, codes, taken), group=group)
    assert result.scales["s"].link.weak == weak
    if weak:
        assert finding(result, "weak_link").items == [f"i{j}" for j in range(10 + overlap, 20)]


def test_anchors_that_only_a_few_persons_took_make_a_weak_link():
    truth, _, codes = study(3)
    bank = make_bank(truth[:6] + [{}] * 14)
    codes[4:, :6] = -1
    assert "weak_link" in codes_of(run(bank, make_responses(bank, codes)))


def test_an_item_left_out_of_one_booklet_is_not_wrong_for_all_who_took_that():
    truth, _, codes = study(4)
    booklets = [booklet("a", range(20)), booklet("b", range(20))]
    bank = make_bank(truth[:6] + [{}] * 14, booklets=booklets, blanks="block")
    codes[500:, 10] = -1
    result = run(bank, make_responses(bank, codes, np.repeat(["a", "b"], 500)))
    item = result.scales["s"].items["i10"]
    assert (item.n, item.b) == (500, pytest.approx(truth[10]["b"], abs=0.25))
    assert "booklet 'b'" in finding(result, "blank_in_booklet").message


def test_an_unordered_booklet_does_not_turn_the_unreached_items_of_others_wrong():
    truth, _, codes = study(5)
    booklets = [booklet("a", range(20)), booklet("b", range(20), ordered=False)]
    bank = make_bank(truth[:6] + [{}] * 14, booklets=booklets, blanks="wrong")
    codes[:200, 19] = codes[-10:, 19] = -1
    result = run(bank, make_responses(bank, codes, np.repeat(["a", "b"], 500)))
    assert result.scales["s"].items["i19"].n == 800


def test_slopes_that_run_away_or_measure_nothing_are_flagged():
    codes = study(6, persons=3000, items=8)[2]
    codes[100:] = codes[100:][np.argsort(codes[100:, 0], kind="stable")]
    codes[:, 1] = codes[:, 0]
    codes[100:, 7] = np.arange(2900) // 2 % 2
    bank = make_bank([{}] * 8)
    result = run(bank, make_responses(bank, codes))
    items = result.scales["s"].items
    assert "poorly_measured" in items["i0"].flags
    assert "no_discrimination" in items["i7"].flags
    assert "Rasch" not in finding(result, "poorly_measured").message
    assert propose(bank, result).bank.items[7].calibrated


def test_the_booklet_that_stands_out_is_named():
    truth, theta, codes = study(7)
    bank = make_bank(truth, booklets=[booklet(name, range(20)) for name in "abc"])
    taken = np.where(theta < -1.3, "b", np.tile(["a", "c"], 500))
    result = run(bank, make_responses(bank, codes, taken))
    assert "booklet 'b'" in finding(result, "booklets_not_equivalent").message


def test_max_position_is_named_when_it_leaves_out_items():
    truth, _, codes = study(8)
    blocks = [booklet("early", range(10)), booklet("late", range(10, 20))]
    bank = make_bank(truth[:5] + [{}] * 15, blocks=blocks)
    result = run(bank, make_responses(bank, codes), max_position=1)
    assert result.scales["s"].items["i19"].flags == ["late_position"]
    bank = make_bank([{}] * 15 + truth[15:], blocks=blocks)
    with pytest.raises(Invalid, match="max_position"):
        run(bank, make_responses(bank, codes), max_position=1)


def test_a_fixed_population_has_no_linking_error():
    truth, _, codes = study(9)
    bank = make_bank(truth)
    assert run(bank, make_responses(bank, codes), population="fixed").scales["s"].link.error is None


@pytest.mark.parametrize("method", ["em", "cml"])
@pytest.mark.parametrize("persons", [50, 500])
def test_a_reversed_item_of_the_rasch_family_is_withheld(method, persons):
    rng, item = np.random.default_rng(10), {"model": "pcm", "max_score": 2}
    truth = make_bank([item | {"thresholds": [b - 0.5, b + 0.5]} for b in rng.normal(0, 0.5, 10)])
    codes, bank = draw(truth, rng.normal(size=persons), rng), make_bank([item] * 10)
    codes[:, 0] = 2 - codes[:, 0]
    result = run(bank, make_responses(bank, codes), method=method)
    assert finding(result, "negative_slope").items == ["i0"]
    assert not propose(bank, result).bank.items[0].calibrated


def test_a_misspelt_code_cannot_be_accepted():
    truth, _, codes = study(12)
    bank = make_bank(truth)
    with pytest.raises(Invalid, match="poorly_mesured"):
        propose(bank, run(bank, make_responses(bank, codes)), ["weak_link", "poorly_mesured"])


def test_two_copies_of_a_dataset_are_refused():
    truth, _, codes = study(11)
    bank = make_bank(truth)
    with pytest.raises(Invalid, match="same persons"):
        run(bank, make_responses(bank, codes), make_responses(bank, codes))
