import json
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from anchorline.errors import Invalid
from anchorline.evidence.raters import rater_agreement
from anchorline.evidence.ratings import RatingOptions, read_ratings
from tests.support.evidence import essay_bank

BANK = essay_bank(["e1", "e2"])


def agreement(text, **options):
    return rater_agreement(BANK, read_ratings(text.encode(), BANK, RatingOptions(**options))[0])


def rescored(rng, persons, leniency, most=3):
    """A rater's impression of a person colours both essays."""
    rows = []
    for person in range(persons):
        merit = rng.normal(1.5, 0.8, 2)
        for rater in rng.choice(len(leniency), rng.integers(2, most + 1), replace=False):
            seen = merit + leniency[rater] + rng.normal(0, 0.3) + rng.normal(0, 0.3, 2)
            scores = seen.round().clip(0, 3).astype(int).tolist()
            rows += [(f"p{person}", f"e{k + 1}", f"r{rater}", s) for k, s in enumerate(scores)]
    return pl.DataFrame(rows, ["person", "item", "rater", "score"], orient="row")


def assert_matches_scikit_learn(found, first, second):
    assert found.pairs == len(first)
    assert found.agreement == pytest.approx(np.mean(np.equal(first, second)))
    for weights in (None, "linear", "quadratic"):
        expected = cohen_kappa_score(first, second, labels=range(4), weights=weights)
        assert getattr(found, f"{weights}_kappa" if weights else "kappa") == pytest.approx(expected)


def test_kappas_match_scikit_learn_in_any_row_order():
    frame = rescored(np.random.default_rng(1), 200, [0, 0.2, -0.3, 0], most=4)
    found = agreement(frame.sample(fraction=1, shuffle=True, seed=1).write_csv())
    pairs = [
        (item, a, b, x, y)
        for (_, item), part in frame.group_by("person", "item")
        for (a, x), (b, y) in combinations(sorted(part.select("rater", "score").rows()), 2)
    ]
    assert_matches_scikit_learn(found.overall, *np.array([p[3:] for p in pairs]).T)
    on_item = [p[3:] for p in pairs if p[0] == "e2"]
    assert_matches_scikit_learn(found.items["e2"], *np.array(on_item).T)
    own = [(x, y) if a == "r1" else (y, x) for _, a, b, x, y in pairs if "r1" in (a, b)]
    assert_matches_scikit_learn(found.raters["r1"], *np.array(own).T)


@pytest.mark.parametrize(
    ("leniency", "flags"),
    [
        ([0, 0, -0.7], [None, None, "harsh"]),
        ([0.5, 0, 0, 0, -0.5], ["lenient", None, None, None, "harsh"]),
        ([0, 0.3], ["harsh", "lenient"]),
    ],
)
def test_raters_who_differ_are_flagged_and_their_partners_are_not(leniency, flags):
    found = agreement(rescored(np.random.default_rng(2), 600, leniency, most=2).write_csv())
    assert [rater.flag for rater in found.raters.values()] == flags


def test_equal_raters_are_hardly_ever_flagged_in_small_samples():
    rng = np.random.default_rng(3)
    studies = [agreement(rescored(rng, 40, [0] * 6).write_csv()) for _ in range(60)]
    assert sum(any(rater.flag for rater in found.raters.values()) for found in studies) <= 2


def test_long_wide_and_json_files_agree():
    frame = rescored(np.random.default_rng(4), 30, [0, 0, 0])
    wide = frame.pivot("item", index=["person", "rater"]).rename({"person": "pid"})
    expected = agreement(frame.write_csv())
    assert agreement(wide.write_csv(separator=";"), person="pid") == expected
    assert agreement(json.dumps({"ratings": frame.to_dicts()})) == expected


def test_kappa_is_undefined_when_every_score_is_the_same():
    found = agreement("person,item,rater,score\n1,e1,a,2\n1,e1,b,2\n2,e1,a,1\n2,e1,b,\n")
    assert (found.overall.agreement, found.overall.kappa, found.single_ratings) == (1, None, 1)


@pytest.mark.parametrize(
    ("rows", "code", "named"),
    [
        ("1,e1,a,1\n1,e9,b,1", "unknown_item", "Row 3.*e9"),
        ("1,e1,a,1\n1,e1,b,4", "invalid_score", "Row 3.*0 to 3"),
        ("1,e1,a,1\n1,E1,a,2", "repeated_rating", "Row 3"),
        ("1,e1,a,1\n1,e1,,2", "missing_id", "Row 3"),
        ("1,e1,a,1\n2,e1,b,2", "nothing_rescored", "two raters"),
        ("", "nothing_rescored", "two raters"),
    ],
)
def test_bad_ratings_are_refused_by_name(rows, code, named):
    with pytest.raises(Invalid, match=named) as error:
        agreement(f"person,item,rater,score\n{rows}\n")
    assert error.value.code == code


def test_a_missing_column_points_to_its_option():
    with pytest.raises(Invalid, match="option 'rater'"):
        agreement("person,item,judge,score\n1,e1,a,1\n")
