import numpy as np
import pytest

from anchorline.bank.document import Bank
from anchorline.calibration.publishing import changed_since, propose
from tests.support.calibrating import draw, make_bank, make_responses, random_parameters, run

TRUTH = random_parameters(14, np.random.default_rng(30))


def scores(persons, miskeyed=()):
    rng = np.random.default_rng(31)
    codes = draw(make_bank(TRUTH), rng.normal(0.4, 1.2, persons), rng)
    codes[:, list(miskeyed)] ^= 1
    return codes


def calibrated(items, codes, **options):
    bank = make_bank(items)
    return bank, run(bank, make_responses(bank, codes), **options)


def codes(findings):
    return [finding.code for finding in findings]


def test_new_items_get_parameters_and_nothing_else_changes():
    bank, result = calibrated(TRUTH[:6] + [{}] * 7 + [{"use": "pretest"}], scores(800))
    proposal = propose(bank, result)
    assert (proposal.obstacles, proposal.withheld) == ([], [])
    assert (proposal.bank.items[:6], proposal.bank.scales) == (bank.items[:6], bank.scales)
    last = Bank.model_validate_json(proposal.bank.model_dump_json()).items[13]
    assert (last.use, last.b) == ("pretest", result.scales["s"].items["i13"].b)


def test_a_new_scale_takes_the_fitted_population_as_its_prior():
    bank, result = calibrated([{"model": "rasch"}] * 14, scores(800))
    prior = propose(bank, result).bank.scales[0].prior
    assert prior.sd == result.scales["s"].population.sd > 1.3


def test_a_new_item_with_a_negative_slope_is_withheld_unless_accepted():
    bank, result = calibrated(TRUTH[:6] + [{}] * 8, scores(800, miskeyed=[9]))
    proposal = propose(bank, result)
    assert (proposal.obstacles, codes(proposal.withheld)) == ([], ["negative_slope"])
    assert [item.id for item in proposal.bank.items if not item.calibrated] == ["i9"]
    assert propose(bank, result, ["negative_slope"]).bank.items[9].a < 0


def test_an_item_in_use_with_a_negative_slope_blocks_publishing():
    bank, result = calibrated(TRUTH, scores(800, miskeyed=[9]))
    assert [(f.code, f.items) for f in propose(bank, result).obstacles] == [
        ("negative_slope", ["i9"])
    ]
    assert not propose(bank, result, ["negative_slope"]).obstacles


def test_a_class_of_thirty_is_too_small_for_2pl_but_not_for_rasch():
    (obstacle,) = (
        f for f in propose(*calibrated([{}] * 14, scores(30))).obstacles if len(f.items) > 10
    )
    assert obstacle.code == "poorly_measured"
    assert "Rasch" in obstacle.message
    proposal = propose(*calibrated([{"model": "rasch"}] * 14, scores(30)))
    assert not proposal.obstacles
    assert sum(item.calibrated for item in proposal.bank.items) >= 12


def test_an_unanchored_fit_replaces_a_scale_only_when_accepted_and_then_wholly():
    bank, result = calibrated(TRUTH, scores(800), anchors="none", exclude=["i3"])
    assert codes(propose(bank, result).obstacles) == ["unanchored"]
    accepted = propose(bank, result, ["unanchored"])
    assert not accepted.obstacles
    assert not accepted.bank.items[3].calibrated


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"b": 2.0}, ["i0"]),
        ({"key": {"A": 1, "B": 0}}, ["i0"]),
        ({"label": "Renamed", "use": "pretest"}, None),
    ],
)
def test_a_change_of_parameters_or_keys_since_the_start_is_an_obstacle(edit, changed):
    bank, result = calibrated(TRUTH[:6] + [{}] * 8, scores(300))
    finding = changed_since(bank, make_bank([TRUTH[0] | edit, *TRUTH[1:6]] + [{}] * 9), result)
    assert (finding and finding.items) == changed
