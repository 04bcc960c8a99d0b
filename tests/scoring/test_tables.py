from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from anchorline.errors import Invalid
from anchorline.scoring.attainable import attainable_ranges
from anchorline.scoring.impact import Rescoring
from anchorline.scoring.requests import ScoringOptions
from anchorline.scoring.score_table import score_table
from tests.support import brute_force
from tests.support.scoring import as_file, item, score, scorer, two_booklets

STEPS = {"b": None, "max_score": 2, "thresholds": [-0.6, 0.9]}
RASCH = [item(j, model="rasch", a=None) for j in range(4)] + [item(4, model="pcm", a=None, **STEPS)]
MIXED = [
    item(0),
    item(1, a=-0.5),
    item(2, model="3pl", c=0.2),
    item(3),
    item(4, model="grm", **STEPS),
]
PATTERNS = [list(pattern) for pattern in product(*[range(2)] * 4, range(3))]


@pytest.mark.parametrize("method", ["eap", "map", "wle", "ml"])
def test_a_rasch_table_gives_every_pattern_its_own_score(method):
    bank = scorer([*RASCH, item(5, use="pretest")])
    table = score_table(bank, method=method).scales["s"]
    assert (table.exact, table.method, table.items, len(table.rows)) == (True, method, 5, 7)
    for pattern in PATTERNS:
        row = table.rows[sum(pattern)].model_dump(exclude={"raw_score"})
        found = score(bank, [*pattern, 1], method=method)
        assert row == pytest.approx({name: found[name] for name in row}, abs=1e-7)


def test_other_models_get_the_summed_score_eap():
    bank = scorer(MIXED, {"prior": {"mean": 0.5, "sd": 1.5}, "method": "wle"})
    frame = score_table(bank).to_frame()
    models = [each.item_model(1.7) for each in bank.bank.items]
    expected = brute_force.summed_score_eap(models, PATTERNS, 0.5, 1.5)
    assert_allclose(frame["theta", "theta_se"].to_numpy().T, expected, atol=1e-8)
    assert frame["method", "exact"].unique().rows() == [("summed_score_eap", False)]
    with pytest.raises(Invalid, match="no one WLE"):
        score_table(bank, method="wle")


def test_a_long_table_rises_throughout():
    theta = score_table(scorer(300)).to_frame()["theta"].to_numpy()
    assert len(theta) == 301
    assert (np.diff(theta) > 0).all()


@pytest.mark.parametrize("method", ["eap", "map", "wle", "ml"])
def test_the_attainable_range_is_that_of_all_patterns(method):
    items = [item(0), item(1, a=-0.5), item(2), item(3), item(4, model="gpcm", **STEPS)]
    bank = scorer(items, {"method": method})
    scores = {score(bank, pattern)["score"] for pattern in PATTERNS} - {None}
    (found,) = attainable_ranges(bank.bank)
    assert (found.lowest, found.highest) == pytest.approx((min(scores), max(scores)))


def test_an_easy_booklet_cannot_reach_the_top_level():
    bank = two_booklets(items=[item(j, b=-3.5 if j < 12 else 1) for j in range(18)])
    found = {each.booklet: each.unreachable_levels for each in attainable_ranges(bank.bank)}
    assert found == {"1": ["high"], "2": []}


def test_impact_of_a_corrected_key():
    def keyed(right):
        key = {answer: int(answer == right) for answer in "AB"}
        return scorer([item(0, key=key, a=2, b=0), *map(item, range(1, 8))])

    rng = np.random.default_rng(0)
    rows = [
        {"i0": "AB"[i % 2], **{f"i{j}": int(rng.random() < 0.5) for j in range(1, 8)}}
        for i in range(50)
    ]
    banks = keyed("A"), keyed("B")
    before, after = ([score(bank, row) for row in rows] for bank in banks)
    file = as_file(banks[0], [*rows, {}, {"i0": "C"}])
    rescoring = Rescoring.of(banks[0].bank, banks[1].bank, file, ScoringOptions())
    impact = rescoring.impact()
    found = impact.scales["s"]
    assert (impact.persons, impact.faulty_after, found.compared, found.lost_score) == (52, 1, 50, 0)

    shifts = np.array([new["score"] - old["score"] for old, new in zip(before, after, strict=True)])
    assert (found.shift.mean, found.shift.sd, found.shift.mean_absolute) == pytest.approx(
        (shifts.mean(), shifts.std(), np.abs(shifts).mean())
    )
    moves = [(old["level"], new["level"]) for old, new in zip(before, after, strict=True)]
    rank = ["low", "middle", "high"].index
    assert [((t.before, t.after), t.persons) for t in found.transitions] == [
        (move, moves.count(move)) for move in sorted(set(moves), key=lambda m: [*map(rank, m)])
    ]
    movers = [f"{i:05}" for i, (old, new) in enumerate(moves) if old != new]
    assert 0 < found.changed_level == len(movers) < 50
    assert [change.person for change in found.changes] == movers
    assert rescoring.to_frame().filter("changed_level")["person"].to_list() == movers


def test_impact_counts_persons_who_gain_a_score():
    new, calibrated = scorer([item(0, a=None, b=None)]), scorer(1)
    rescoring = Rescoring.of(new.bank, calibrated.bank, as_file(new, [{"i0": 1}]), ScoringOptions())
    found = rescoring.impact().scales["s"]
    assert (found.compared, found.gained_score, found.shift) == (0, 1, None)
    assert found.changed_level == 0
