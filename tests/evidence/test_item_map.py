import numpy as np
import pytest

from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.evidence.information import scale_information
from anchorline.evidence.item_map import item_map, locate
from anchorline.irt.item import ItemModel
from tests.support.textbook import MIXED, probabilities

ITEM = {"scale": "prose", "model": "2pl", "a": 1.2}
BANK = Bank(
    id="b",
    scales=[{"id": "prose", "preset": "ials-prose"}],
    items=[
        ITEM | {"id": "hard", "b": 1},
        ITEM | {"id": "easy", "b": -1},
        ITEM | {"id": "trial", "b": 0, "use": "pretest"},
        ITEM | {"id": "old", "b": 0, "use": "retired"},
        ITEM | {"id": "new", "a": None},
    ],
    booklets=[{"id": "1", "items": ["easy", "trial", "new"]}],
)


@pytest.mark.parametrize("probability", [0.25, 0.5, 0.8, 0.999])
def test_every_model_is_placed_where_it_has_the_response_probability(probability):
    for model, places in zip(MIXED, locate(MIXED, probability), strict=True):
        reached = [probabilities(model, t)[k:].sum() for k, t in enumerate(places, 1)]
        assert reached == pytest.approx([probability] * model.max_score, abs=1e-9)


def test_an_item_that_never_rises_through_the_probability_has_no_place():
    models = [ItemModel("3pl", 1, 1.0, (0.0,), 0.5), ItemModel("2pl", 1, -1.0, (0.0,))]
    assert np.isnan(locate(models, 0.5)).all()


def test_the_ials_presets_map_items_at_eighty_percent():
    places = item_map(BANK, BANK.scales[0]).places
    assert [(p.item, p.level) for p in places] == [("easy", "2"), ("trial", "3"), ("hard", "4")]
    assert places[0].score == pytest.approx(269.16 + 51.67 * (-1 + np.log(4) / (1.7 * 1.2)))


def test_information_counts_operational_items_along_the_reported_scale():
    found = scale_information(BANK, Layout(BANK), BANK.scales[0])
    assert (found.score[0], found.score[-1]) == pytest.approx((0, 500))
    p = 1 / (1 + np.exp(-2.04 * (np.array(found.theta) + 1)))
    assert found.booklets["1"].se == pytest.approx(51.67 / np.sqrt(2.04**2 * p * (1 - p)))
    assert found.bank.items == 2
