import pytest
from pydantic import ValidationError

from anchorline.errors import Invalid
from anchorline.scoring.answers import ScoreAnswer
from anchorline.scoring.reporting import shown
from anchorline.scoring.requests import ScoreRequest
from tests.support import brute_force
from tests.support.scoring import item, score, scorer, two_booklets

METHODS = ("eap", "map", "wle", "ml")
RULES = ("block", "booklet", "wrong", "ignore")
MIXED = [1, 0, 1, 1, 0, 1, 1, 1, 0, 0, 1, 0]
GAPS = [1, None, 1, 0, None, None, None, 1, 0, 1, 1, None]


def counts(result):
    return tuple(result[name] for name in ("answered", "omitted", "not_reached", "unscored"))


def expected_theta(bank_scorer, pattern, **prior):
    models = [each.item_model(1.7) for each in bank_scorer.bank.items[: len(pattern)]]
    return pytest.approx(brute_force.eap(models, pattern, **prior)[0], abs=1e-8)


def test_the_answer_is_on_the_reported_scale():
    bank = scorer(scale={"prior": {"mean": 0.3, "sd": 1.4}})
    answer = ScoreAnswer.model_validate(bank.score(ScoreRequest(responses=MIXED)))
    found = answer.scores["s"]
    assert (answer.bank, answer.version, found.status, found.level) == ("b", 3, "ok", "middle")
    assert found.theta == expected_theta(bank, MIXED, mean=0.3, sd=1.4)
    assert (found.score, found.se) == (100 * found.theta + 500, 100 * found.theta_se)


@pytest.mark.parametrize(
    ("rule", "pattern", "tally"),
    [
        ("block", [1, 0, 1, 0, -1, -1, 0, 1, 0, 1, 1, -1], (7, 2, 3, 0)),
        ("booklet", [1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, -1], (7, 4, 1, 0)),
        ("wrong", [1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0], (7, 5, 0, 0)),
        ("ignore", [1, -1, 1, 0, -1, -1, -1, 1, 0, 1, 1, -1], (7, 0, 0, 0)),
    ],
)
def test_blank_rules(rule, pattern, tally):
    bank = two_booklets(blanks=rule)
    found = score(bank, GAPS, booklet="1")
    assert (found["theta"], counts(found)) == (expected_theta(bank, pattern), tally)
    absent = {f"i{j}": x for j, x in reversed(list(enumerate(GAPS))) if x is not None}
    assert score(bank, absent, booklet=1.0) == found
    assert score(bank, [" " if x is None else float(x) for x in GAPS], booklet=1) == found


def test_the_blank_rule_runs_across_scales_and_unscored_items():
    items = [item(0), item(1), item(2, scale="t"), item(3), item(4, use="pretest"), item(5)]
    bank = scorer(items, scales=[{"id": "s", "D": 1}, {"id": "t", "D": 1}])
    assert counts(score(bank, {"i0": 1, "i2": 1})) == (1, 1, 2, 0)
    assert counts(score(bank, {"i0": 1, "i4": 1})) == (1, 2, 1, 1)


def test_missing_overrules_the_rule():
    bank = scorer(blanks="wrong")
    missing = {"i1": "not_reached", "i4": "not_administered", "i11": "omitted"}
    found = score(bank, GAPS, missing=missing)
    assert counts(found) == (7, 3, 1, 0)
    assert found["theta"] == expected_theta(bank, [1, -1, 1, 0, -1, 0, 0, 1, 0, 1, 1, 0])


def test_order_decides_what_was_not_reached():
    order = [f"i{j}" for j in reversed(range(12))]
    assert counts(score(two_booklets(), GAPS, booklet="1", order=order)) == (7, 4, 1, 0)
    by_booklet = two_booklets(blanks="booklet")
    assert counts(score(by_booklet, GAPS, booklet="1", order=order)) == (7, 5, 0, 0)


def test_an_unordered_booklet_needs_the_order_or_explicit_codes():
    ids = [f"i{j}" for j in range(3)]
    bank = scorer(3, booklets=[{"id": "x", "items": ids, "ordered": False}])
    with pytest.raises(Invalid, match="'x' has no order"):
        score(bank, [1, None, 1])
    assert counts(score(bank, [1, None, 1], order=["i2", "i0", "i1"])) == (2, 0, 1, 0)
    assert counts(score(bank, [1, None, 1], missing={"i1": "omitted"})) == (2, 1, 0, 0)
    assert counts(score(bank, [1, 0, 1])) == (3, 0, 0, 0)


def test_adaptive_gives_only_the_items_named():
    bank = two_booklets()
    found = score(bank, {"i17": 1, "i0": 0, "i8": None}, adaptive=True)
    assert (found["status"], counts(found)) == ("few_responses", (2, 1, 0, 0))
    assert found["theta"] == expected_theta(bank, [0] + [-1] * 7 + [0] + [-1] * 8 + [1])


def test_keys_apply_to_codes_as_they_are():
    keyed = scorer([item(j, key={"1": 0, "3": 1, "5": 0, "9": 0, "True": 1}) for j in range(4)])
    plain = score(scorer(4), [0, 1, 0, 1])
    assert score(keyed, [1, "3", 9.0, True]) == plain
    assert score(keyed, [0, 1, 0, 1], scored=True) == plain
    with pytest.raises(Invalid, match="'i0' cannot take '0'"):
        score(keyed, [0, 1, 0, 1])


def test_only_operational_items_with_parameters_count():
    extra = [item(12, use="pretest"), item(13, use="retired"), item(14, a=None, b=None)]
    found = score(scorer([item(j) for j in range(12)] + extra), [*MIXED, 1, 1, 1])
    assert found == score(scorer(), MIXED) | {"unscored": 3}
    nothing = score(scorer(extra), [1, 0, None])
    assert (nothing["status"], counts(nothing)) == ("no_responses", (0, 0, 0, 2))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("method", METHODS)
def test_a_person_without_any_answer_has_no_score(rule, method):
    found = score(scorer(blanks=rule), {}, method=method)
    assert found["status"] == "no_responses"
    assert [found[name] for name in ("score", "se", "level", "theta", "theta_se")] == [None] * 5


@pytest.mark.parametrize(
    ("answered", "length", "share", "status"),
    [
        (5, 5, 1 / 3, "ok"),
        (4, 4, 1 / 3, "few_responses"),
        (8, 12, 1 / 3, "ok"),
        (7, 12, 1 / 3, "incomplete"),
        (3, 12, 1 / 3, "incomplete"),
        (3, 12, 1, "few_responses"),
        (11, 12, 0, "incomplete"),
    ],
)
def test_statuses(answered, length, share, status):
    found = score(scorer(length, incomplete_share=share), {f"i{j}": j % 2 for j in range(answered)})
    assert found["status"] == status
    assert found["score"] is not None
    assert (found["level"] is None) == (status == "incomplete")


def test_quitting_after_five_right_answers():
    responses = [1] * 5 + [None] * 35
    survey, stakes = (score(scorer(40, blanks=rule), responses) for rule in ("block", "wrong"))
    assert (survey["status"], survey["level"], survey["not_reached"]) == ("incomplete", None, 35)
    assert stakes["theta"] == expected_theta(scorer(40), [1] * 5 + [0] * 35)
    assert (stakes["status"], stakes["level"]) == ("ok", "low")


@pytest.mark.parametrize("answer", [0, 1])
def test_only_ml_has_no_estimate_for_all_right_or_all_wrong(answer):
    found = [score(scorer(), [answer] * 12, method=method) for method in METHODS]
    assert [each["status"] for each in found] == ["ok", "ok", "ok", "no_finite_estimate"]
    assert [each["level"] for each in found] == [["low", "high"][answer]] * 3 + [None]
    assert score(scorer(scale={"method": "ml"}), [answer] * 12) == found[-1]


@pytest.mark.parametrize("method", METHODS)
def test_d_only_multiplies_the_slope(method):
    logistic = scorer([item(j, a=1.7 * item(j)["a"]) for j in range(12)], {"D": 1})
    expected = score(scorer(), MIXED, method=method)
    assert score(logistic, MIXED, method=method) == pytest.approx(expected, abs=1e-9)


def test_the_range_holds_the_score_but_not_theta():
    bank = scorer(scale={"range": [400, 540]})
    top, bottom = score(bank, [1] * 12), score(bank, [0] * 12)
    assert (top["score"], top["level"], bottom["score"]) == (540, "middle", 400)
    assert top["theta"] == expected_theta(bank, [1] * 12)


def test_a_level_includes_its_start_and_is_decided_unrounded():
    exact = score(scorer(), MIXED)["score"]
    for start, level in ((exact, "pass"), (exact + 1e-9, None)):
        bank = scorer(scale={"levels": [{"name": "pass", "from": start}]})
        assert score(bank, MIXED)["level"] == level


@pytest.mark.parametrize("method", METHODS)
def test_a_symmetric_pattern_lies_exactly_on_the_cut(method):
    items = [item(j, a=1, b=b) for j, b in enumerate([-1.3, -0.4, -0.1, 0.1, 0.4, 1.3])]
    bank = scorer(items, {"levels": [{"name": "fail"}, {"name": "pass", "from": 500}]})
    found = score(bank, [1, 0, 1, 0, 1, 0], method=method)
    assert (found["score"], found["level"]) == (500, "pass")


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [(275.99, 1, "275.9"), (275.99, 0, "275"), (0.3, 1, "0.3"), (-0.01, 1, "-0.1")],
)
def test_digits_are_cut(value, digits, text):
    assert shown(value, digits) == text


def test_a_group_gets_its_own_parameters():
    items = [item(j) for j in range(11)]
    bank = scorer([*items, item(11, groups={"fr": {"a": 2, "b": -1}})], groups=["en"])
    own = score(scorer([*items, item(11, a=2, b=-1)]), MIXED)
    common = score(scorer(), MIXED)
    assert own["score"] < common["score"] - 10
    for group, expected in (("fr", own), ("FR ", own), ("en", common), (None, common)):
        assert score(bank, MIXED, group=group) == pytest.approx(expected, abs=1e-7)
    with pytest.raises(Invalid, match="'french' is not one of the bank's: 'fr', 'en'"):
        score(bank, MIXED, group="french")
    assert score(scorer(), MIXED, group="any") == common


@pytest.mark.parametrize(
    ("responses", "options", "code", "named"),
    [
        ({"i0": 1}, {"booklet": None}, "booklet_required", "'2'"),
        ({"i0": 1}, {"booklet": "7"}, "unknown_booklet", "'7'"),
        ({"x": None}, {}, "unknown_item", "'x'"),
        ({"x": 1}, {"adaptive": True}, "unknown_item", "'x'"),
        ({}, {"missing": {"x": "omitted"}}, "unknown_item", "'x'"),
        ({"i17": 1}, {}, "item_not_in_booklet", "'i17'"),
        ({"i17": 1}, {"adaptive": True}, "item_not_in_booklet", "'i17'"),
        ({}, {"missing": {"i17": "omitted"}}, "item_not_in_booklet", "'i17'"),
        ([1] * 11, {}, "wrong_length", "12 items"),
        ([1] * 12, {"adaptive": True}, "item_ids_required", "item id"),
        ({"i0": 1}, {"missing": {"i0": "omitted"}}, "answered_and_missing", "'i0'"),
        ({"i0": 1}, {"order": ["i0"]}, "invalid_order", "'i1'"),
        ({}, {"order": [f"i{j % 12}" for j in range(13)]}, "invalid_order", "repeats"),
        *(({"i3": bad}, {}, "invalid_answer", "'i3'") for bad in ([1], {"a": 1})),
        *(
            ({"i3": bad}, {}, "invalid_score", "'i3'")
            for bad in (2, -1, -2, 0.5, True, "not_reached", float("nan"), 10**30)
        ),
    ],
)
def test_faults_name_their_cause(responses, options, code, named):
    bank = two_booklets()
    score(bank, [1] * 12, booklet="1")
    with pytest.raises(Invalid, match=named) as caught:
        score(bank, responses, **{"booklet": "1"} | options)
    assert caught.value.code == code


def test_blanks_outside_the_booklet_are_harmless():
    bank = two_booklets()
    found = score(bank, {"i0": 1, "i17": None}, booklet="1", missing={"i16": "not_administered"})
    assert found == score(bank, {"i0": 1}, booklet="1")


@pytest.mark.parametrize("options", [{"methd": "wle"}, {"method": "EAP"}, {"adaptive": "yes"}])
def test_a_misspelt_option_is_refused(options):
    with pytest.raises(ValidationError):
        ScoreRequest(responses={}, **options)
