"""Working once on each pattern of a short test changes no result."""

import numpy as np
import pytest

from anchorline.irt.ability import estimate_abilities
from anchorline.irt.distinct import distinct_patterns
from anchorline.irt.item import ItemModel
from tests.support import brute_force
from tests.support.calibrating import draw, make_bank, make_responses, run


@pytest.mark.parametrize("seed", range(12))
def test_persons_share_a_pattern_exactly_when_their_scores_and_group_are_the_same(seed):
    rng = np.random.default_rng(seed)
    tops = np.array([[1], [1] * 13, [100, 100], [3, 1, 7, 2]][seed % 4])
    codes = rng.integers(-2, tops + 1, (2000, len(tops)), np.int8)
    codes[:500], group = codes[500:1000], rng.integers(0, 1 + seed // 4, 2000, np.uint64)
    rows = np.column_stack([np.maximum(codes, -1), group])

    examples, pattern = distinct_patterns(codes, tops, group)

    assert (rows[examples][pattern] == rows).all()
    assert len(examples) == len(set(map(tuple, rows.tolist())))


def test_each_person_of_a_short_test_gets_the_brute_force_integral():
    items = [ItemModel("3pl", 1, 1.4, (0.3,), 0.2), ItemModel("grm", 2, 1.1, (-1.0, 0.5))]
    codes = np.random.default_rng(1).integers(-1, [2, 3], (40, 2), np.int8)
    blank = (codes < 0).all(axis=1)

    theta = estimate_abilities(items, codes, "eap").theta

    assert blank.any()
    assert np.isnan(theta[blank]).all()
    expected = [brute_force.eap(items, row, 0, 1, 4001)[0] for row in codes[~blank]]
    assert theta[~blank] == pytest.approx(expected, abs=1e-7)


def numbers(value):
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers(part)]
    return [value] if isinstance(value, int | float) else []


def test_a_weighted_calibration_in_groups_equals_one_that_takes_each_person(monkeypatch):
    rng = np.random.default_rng(2)
    known = [{"a": 1 + j / 8, "b": j / 3 - 1} for j in range(6)]
    graded = {"model": "grm", "max_score": 2}
    truth = make_bank([*known, graded | {"a": 1.3, "thresholds": [-0.5, 0.8]}])
    group = rng.integers(0, 2, 4000)
    codes = draw(truth, rng.normal(group / 2), rng)
    codes[rng.random(codes.shape) < 0.05] = -1
    bank = make_bank([*known[:3], {}, {}, {}, graded])
    responses = make_responses(bank, codes, g=group, w=rng.lognormal(0, 0.7, 4000))

    def scale():
        return numbers(run(bank, responses, group="g", weight="w").scales["s"].model_dump())

    assert len(distinct_patterns(codes, np.array([1] * 6 + [2]), group).examples) < len(codes) / 2
    once = scale()
    monkeypatch.setattr("anchorline.irt.distinct._PATTERNS_TO_A_PERSON", 0)
    assert once == pytest.approx(scale(), rel=1e-4, abs=1e-6)
