from collections import Counter

import numpy as np
import pytest

from anchorline.bank.blanks import NOT_REACHED, OMITTED
from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.responses.scored import score_responses
from anchorline.simulation import studies

ALL = [studies.towes, studies.national, studies.dense, studies.pcm]


def scored(study):
    return score_responses(study.bank, Layout(study.bank), study.responses, "block")


def test_towes_has_the_reports_design():
    study = studies.towes(1)
    bank = study.bank
    assert study.frame.shape == (2689, 2 + 412)
    assert Counter(item.id.startswith("IALS") for item in bank.items) == {False: 305, True: 107}
    anchors = [item for item in bank.items if item.calibrated]
    assert Counter(a.scale for a in anchors) == {"prose": 33, "document": 32, "quantitative": 31}
    assert all(anchor.id.startswith("IALS") for anchor in anchors)
    assert len(bank.booklets) == 15
    assert bank.booklets[3].blocks == ["D1", "IALS7", "A2", "IALS1"]
    scale = {item.id: item.scale for item in bank.items}
    assert all(len({scale[name] for name in block.items}) == 3 for block in bank.blocks)
    assert set(Counter(study.responses.booklets).values()) <= {152, 153, 202, 203}


def test_a_tenth_of_blocks_end_early_and_some_items_are_omitted():
    study = studies.towes(2)
    codes, layout = scored(study).codes, Layout(study.bank)
    last = codes[:, [layout.column[block.items[-1]] for block in study.bank.blocks]]
    assert (last == NOT_REACHED).sum() / (last != -1).sum() == pytest.approx(0.1, abs=0.01)
    assert (codes == OMITTED).sum() / (codes == 0).sum() == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("make", ALL)
def test_a_seed_gives_one_valid_study(make):
    study = make(3, 200)
    assert study.frame.equals(make(3, 200).frame)
    assert not study.frame.equals(make(4, 200).frame)
    assert Bank.model_validate_json(study.bank.model_dump_json()) == study.bank
    assert all(item.calibrated for item in study.truth.items)
    assert not scored(study).faults


def test_responses_follow_the_true_parameters_where_anchors_drift():
    study = studies.national(5, 20_000, items=40, blocks=8, drifted=3, drift=0.7)
    theta = study.theta["ability"]
    assert len(study.drifted) == 3
    for posted, true in zip(study.bank.items, study.truth.items, strict=True):
        scores = study.frame[true.id].to_numpy()
        given = ~np.isnan(scores)
        expected = 1 / (1 + np.exp(-true.a * (theta[given] - true.b)))
        assert scores[given].mean() == pytest.approx(expected.mean(), abs=0.02)
        if posted.calibrated:
            assert true.b - posted.b == pytest.approx(0.7 * (true.id in study.drifted))
