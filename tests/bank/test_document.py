import pytest
from pydantic import ValidationError

from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.errors import Invalid

ITEM = {"id": "q", "scale": "s", "model": "2pl"}
BANK = {"id": "b", "scales": [{"id": "s", "D": 1}], "items": [ITEM], "blanks": "wrong"}


def test_a_preset_brings_the_ials_constants_levels_and_blank_rule():
    bank = Bank(id="b", scales=[{"id": "s", "preset": "ials-document"}], items=[ITEM])
    scale = bank.scales[0]
    assert (scale.D, scale.slope, scale.intercept, scale.range) == (1.7, 52.46, 237.5, (0, 500))
    assert [level.start for level in scale.levels] == [None, 226, 276, 326, 376]
    assert bank.blanks == "block"
    assert Bank.model_validate_json(bank.model_dump_json()) == bank


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blanks": None}, "rewards quitting"),
        ({"scales": [{"id": "s"}]}, "scale 's' needs D"),
        ({"items": [ITEM, ITEM]}, "repeats the item 'q'"),
        ({"items": [ITEM | {"scale": "t"}]}, "item 'q' is on the unknown scale 't'"),
        ({"items": [ITEM | {"a": 1}]}, "item 'q': the 2pl model takes 'a', 'b', but it has 'a'"),
        ({"items": [ITEM | {"a": 1, "b": float("nan")}]}, "finite"),
        ({"items": [ITEM | {"max_score": 2}]}, "item 'q': a 2pl item has max_score 1"),
        ({"items": [ITEM | {"key": {"A": 2}}]}, "item 'q': its key gives more"),
        ({"items": [ITEM | {"model": "pcm", "thresholds": [0, 1]}]}, "declare max_score"),
        (
            {"items": [ITEM | {"model": "grm", "max_score": 2, "a": 1, "thresholds": [1, 0]}]},
            "must be in order",
        ),
        ({"blocks": [{"id": "A", "items": ["r"]}]}, "block 'A' holds the unknown item 'r'"),
        ({"booklets": [{"id": "1", "blocks": ["A"]}]}, "booklet '1' holds the unknown block 'A'"),
        ({"booklets": [{"id": "1", "items": ["q", "q"]}]}, "booklet '1' repeats the item 'q'"),
    ],
)
def test_a_faulty_bank_is_refused_by_name(change, message):
    with pytest.raises(ValidationError, match=message):
        Bank(**BANK | change)


@pytest.mark.parametrize(
    ("answer", "score"), [("3", 1), ("3.0", 1), (" 9", 0), ("b ", 1), ("CO", 1), ("Co", 0)]
)
def test_a_key_applies_to_answers_as_typed(answer, score):
    key = {"1": 0, "3": 1, "9": 0, "B": 1, "CO": 1, "Co": 0}
    assert Bank(**BANK | {"items": [ITEM | {"key": key}]}).items[0].score_of(answer) == score


@pytest.mark.parametrize("answer", ["2", "co", ""])
def test_an_answer_that_the_key_does_not_settle_is_refused(answer):
    item = Bank(**BANK | {"items": [ITEM | {"key": {"1": 0, "CO": 1, "Co": 0}}]}).items[0]
    with pytest.raises(Invalid, match="Item 'q' cannot take"):
        item.score_of(answer)


def test_a_booklet_is_found_as_a_spreadsheet_spells_it():
    booklets = [{"id": name, "items": ["q"]} for name in ("01", "1", "A")]
    layout = Layout(Bank(**BANK, booklets=booklets))
    assert [layout.find(name) for name in ("01", "1.0", "a ")] == [0, 1, 2]
