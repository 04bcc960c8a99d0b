"""What the numerics do with a matrix that is not as they ask."""

import numpy as np
import pytest

from anchorline.irt.ability import estimate_abilities
from anchorline.irt.cml.fit import fit_cml
from anchorline.irt.em import calibrate_items
from anchorline.irt.item import ItemModel
from anchorline.irt.mcmc.fit import Sampling, fit_mcmc

ITEMS = [ItemModel("pcm", 2, thresholds=(0.0, 1.0)), ItemModel("rasch", thresholds=(0.5,))]
FREE = np.zeros(2, bool)


@pytest.mark.parametrize(
    "use",
    [
        lambda codes: estimate_abilities(ITEMS, codes, "eap"),
        lambda codes: calibrate_items(ITEMS, codes),
        lambda codes: fit_cml(codes, ITEMS, FREE),
        lambda codes: fit_mcmc(codes, ITEMS, FREE, Sampling()),
    ],
)
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([1, 2], "column 1"),
        ([257, 0], "column 0"),
        ([1, np.nan], "whole numbers"),
        ([0.5, 1], "whole numbers"),
        ([1, None], "whole numbers"),
        (["1", "0"], "whole numbers"),
        ([1, 0, 1], "2 items"),
    ],
)
def test_a_matrix_that_would_be_misread_is_refused(use, row, cause):
    with pytest.raises(ValueError, match=cause):
        use(np.array([row] * 3))


def test_masked_cells_and_scores_that_a_byte_cannot_hold_are_refused():
    with pytest.raises(ValueError, match="negative one for an item not given"):
        estimate_abilities(ITEMS, np.ma.masked_equal([[1, 0]], 0), "eap")
    with pytest.raises(ValueError, match="at most 100"):
        calibrate_items([ItemModel("pcm", 200)], np.array([[200]]))


@pytest.mark.parametrize("kind", [np.int64, np.float32])
def test_any_negative_number_is_an_item_not_given(kind):
    found = estimate_abilities(ITEMS, np.array([[2, -255], [-999, 0]], kind), "eap").theta
    plain = estimate_abilities(ITEMS, np.int8([[2, -1], [-1, 0]]), "eap").theta
    assert found.tolist() == plain.tolist()
