import numpy as np
import pytest

from anchorline.bank.blanks import BLANK
from anchorline.bank.document import Bank
from anchorline.irt.simulate import draw_scores
from tests.support.evidence import Sample, block_bank, take_booklets


def complete(codes, **fields):
    items = [
        {"id": f"i{j}", "scale": "s", "model": "2pl", "a": 1, "b": 0} | fields
        for j in range(len(codes[0]))
    ]
    bank = Bank(id="b", scales=[{"id": "s", "D": 1}], items=items, blanks="block")
    return Sample(bank, np.array(codes, np.int8), np.zeros(len(codes), int))


def test_omitted_counts_as_wrong_and_not_reached_is_left_out():
    _ = BLANK
    sample = complete([[1, 1, 0], [0, _, 1], [1, _, _], [1, 0, 1], [1, 1, 1]])
    item = sample.evidence(weights=np.array([2.0, 1, 1, 1, 0])).items["i1"]
    assert (item.presented, item.attempted) == (4, 3)
    assert (item.proportion_correct, item.omitted, item.not_reached) == (2 / 4, 1 / 5, 1 / 5)


def test_item_rest_is_the_usual_correlation_on_complete_data():
    rng = np.random.default_rng(1)
    fields = {"model": "gpcm", "b": None, "max_score": 2, "thresholds": [-0.5, 0.5]}
    model = complete([[0]], **fields).bank.items[0].item_model(1)
    codes = draw_scores([model] * 6, rng.normal(size=400), rng)
    codes[:, 5] = 2
    items = complete(codes, **fields).evidence().items
    for j in range(5):
        expected = np.corrcoef(codes[:, j], codes.sum(axis=1) - codes[:, j])[0, 1]
        assert items[f"i{j}"].item_rest == pytest.approx(expected, abs=1e-5)
        assert items[f"i{j}"].proportion_correct == pytest.approx(codes[:, j].mean() / 2)
    assert items["i5"].item_rest is None


def test_item_rest_is_not_diluted_by_booklets_of_unequal_difficulty():
    rng = np.random.default_rng(2)
    booklets = [{"id": "easy", "blocks": ["B0", "B1"]}, {"id": "hard", "blocks": ["B0", "B2"]}]
    document = block_bank(rng, 3, 12, booklets=booklets).model_dump()
    for j, item in enumerate(document["items"]):
        item["b"] = [0, -1.5, 1.5][j // 12]
    sample = take_booklets(Bank(**document), rng.normal(size=(4000, 1)), rng)
    first, rest = sample.codes[:, 0], sample.codes[:, 1:].clip(0).sum(axis=1)
    within = [np.corrcoef(first[sample.booklet == b], rest[sample.booklet == b]) for b in (0, 1)]
    evidence = sample.evidence()
    assert evidence.items["i0"].item_rest == pytest.approx(np.mean(within, axis=0)[0, 1], abs=0.01)
    assert evidence.blocks["B0"].proportion_correct == pytest.approx(sample.codes[:, :12].mean())
    assert evidence.booklets["hard"].persons == evidence.blocks["B2"].persons == sum(sample.booklet)


def test_the_distractor_table_shows_a_wrong_key():
    rng = np.random.default_rng(3)
    right = rng.logistic(size=(600, 12)) < rng.normal(size=(600, 1))
    codes = np.where(right, 0, rng.integers(1, 3, right.shape))
    codes[:, 4] = (codes[:, 4] + 1) % 3
    sample = complete(codes, key={"A": 1, "B": 0, "C": 0, "D": 0})
    evidence, theta = sample.evidence(), sample.arguments()[5]["s"].theta
    options = evidence.items["i4"].options
    assert [option.persons for option in options] == np.bincount(codes[:, 4], None, 4).tolist()
    assert options[1].share == pytest.approx(np.mean(codes[:, 4] == 1))
    assert options[1].mean_theta == pytest.approx(theta[codes[:, 4] == 1].mean())
    assert options[3].mean_theta is None
    assert [(f.code, f.items) for f in evidence.findings] == [("doubtful_key", ["i4"])]
