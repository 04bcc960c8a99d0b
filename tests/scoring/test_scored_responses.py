from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorline.bank.blanks import BLANK, NOT_ADMINISTERED, NOT_REACHED, OMITTED, resolve_blanks
from anchorline.bank.layout import BookletLayout
from anchorline.responses.scored import NO_BOOKLET, count_responses, score_responses
from tests.support.scoring import as_file, item, two_booklets

CELLS = st.sampled_from([0, 1, BLANK, BLANK, OMITTED, NOT_REACHED, NOT_ADMINISTERED])


@pytest.mark.parametrize("rule", ["block", "booklet"])
@given(blocks=st.lists(st.lists(CELLS, min_size=1, max_size=5), min_size=1, max_size=4))
def test_a_blank_is_omitted_only_if_the_person_got_further(rule, blocks):
    cells = [cell for block in blocks for cell in block]
    expected = [
        (OMITTED if {0, 1, OMITTED} & set(run[k:]) else NOT_REACHED) if cell == BLANK else cell
        for run in (blocks if rule == "block" else [cells])
        for k, cell in enumerate(run)
    ]
    ends = np.cumsum([len(block) for block in blocks])
    codes = np.array([cells], np.int8)
    resolve_blanks(
        codes, BookletLayout("1", np.arange(len(cells)), (None,) * len(ends), ends), rule
    )
    assert codes[0].tolist() == expected


def test_keys_booklets_and_faults_whatever_the_order_of_columns():
    scorer = two_booklets(items=[item(j, key={"A": 0, "B": 1}) for j in range(18)])
    rows = [{"i6": "b", "i8": "A"}, {"i0": "B"}, {"i6": "C"}, {"i6": "B"}]
    file = as_file(scorer, rows, ["2", "2", "2", "9"])
    file = replace(
        file, items=file.items[::-1], answers=file.answers[::-1], codes=file.codes[:, ::-1]
    )
    scored = score_responses(scorer.bank, scorer.layout, file, "block")
    assert scored.codes[0].tolist() == [NOT_ADMINISTERED] * 6 + [1, OMITTED, 0] + [NOT_REACHED] * 9
    assert (scored.codes[1:] == NOT_ADMINISTERED).all()
    assert scored.booklet.tolist() == [1] + [NO_BOOKLET] * 3
    assert [(fault.person, fault.code) for fault in scored.faults.values()] == [
        ("00001", "item_not_in_booklet"),
        ("00002", "unknown_answer"),
        ("00003", "unknown_booklet"),
    ]
    counts = count_responses(scorer.bank, scorer.layout, file, "block")
    assert (counts.answered, counts.omitted, counts.not_reached) == (2, 1, 9)
    assert counts.faults == scored.faults
