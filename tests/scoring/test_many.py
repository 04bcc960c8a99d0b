import numpy as np
import orjson
import pytest

from anchorline.errors import Invalid
from anchorline.scoring import scorer as scorer_module
from anchorline.scoring import sheet as sheet_module
from anchorline.scoring.answers import BatchAnswer
from anchorline.scoring.requests import BatchRequest, ScoreRequest, ScoringOptions
from tests.support.scoring import as_file, batch, document, item, score, scorer, two_booklets


def varied_bank(rule):
    items = [item(j, scale="st"[j % 4 == 0]) for j in range(18)]
    items[1] |= {"model": "3pl", "c": 0.2}
    items[7] |= {"model": "grm", "max_score": 2, "b": None, "thresholds": [-1, 1]}
    items[9] |= {"groups": {"fr": {"a": 2, "b": 1}}}
    items[10] |= {"use": "pretest"}
    scales = [*document()["scales"], {"id": "t", "D": 1, "method": "wle"}]
    return two_booklets(items=items, scales=scales, blanks=rule, groups=["en"])


def random_persons(rng, count):
    for _ in range(count):
        booklet, answering, right = int(rng.integers(2)), rng.random() * 1.4, rng.random()
        given = [j + 6 * booklet for j in range(12) if rng.random() < answering]
        yield {
            "booklet": str(booklet + 1),
            "group": ["fr", "en", None][rng.integers(3)],
            "responses": {f"i{j}": int(rng.random() < right) for j in given},
        }


@pytest.mark.parametrize("rule", ["block", "booklet", "wrong", "ignore", "adaptive"])
@pytest.mark.parametrize("method", [None, "map", "ml"])
def test_a_person_scores_the_same_alone_in_a_batch_and_in_a_file(rule, method, monkeypatch):
    monkeypatch.setattr(scorer_module, "_PART_CELLS", 128 * 25)
    monkeypatch.setattr(sheet_module, "_JSON_ROWS", 16)
    adaptive = rule == "adaptive"
    bank = varied_bank("block" if adaptive else rule)
    persons = list(random_persons(np.random.default_rng(len(rule)), 60))
    options = {"method": method, "adaptive": adaptive}
    alone = [bank.score(ScoreRequest(**person, **options))["scores"] for person in persons]
    rows, booklets, groups = ([p[f] for p in persons] for f in ("responses", "booklet", "group"))
    file = as_file(bank, rows, booklets, {"language": groups}, adaptive=adaptive)
    sheet = bank.score_file(file, ScoringOptions(method=method, group_column="language"))
    for together in (batch(bank, persons, **options), orjson.loads(sheet.to_json())["persons"]):
        for person, expected in zip(together, alone, strict=True):
            for scale in "st":
                assert person["scores"][scale] == pytest.approx(expected[scale], abs=1e-7)
    assert len({scores[scale]["status"] for scores in alone for scale in "st"}) >= 3


def test_counts_go_beyond_a_byte():
    bank = scorer(900)
    answers = {f"i{j}": j % 2 for j in range(300, 600)}
    sheet = bank.score_file(as_file(bank, [answers, {"i899": 1}]), ScoringOptions())
    counts = sheet.fields("s").select("answered", "omitted", "not_reached")
    assert counts.rows() == [(300, 300, 300), (1, 899, 0)]


def test_faulty_persons_fail_alone():
    good = {"id": 17, "booklet": "1", "responses": [1, 0] * 6}
    persons = [
        good | {"id": "a", "responses": {"i17": 1}},
        good,
        good | {"id": "b", "responses": "1010"},
        good | {"id": "c", "responses": {"i0": [1]}},
        good | {"id": "d", "metod": "ml"},
        good | {"id": "e", "version": 2},
        good | {"id": ["f"]},
        None,
        good | {"id": '0"0\\é\n}', "version": 3},
    ]
    sheet = two_booklets().score_batch(BatchRequest(persons=persons))
    answer = BatchAnswer.model_validate_json(sheet.to_json()).model_dump()["persons"]
    assert [(person["id"], person.get("error", {}).get("code")) for person in answer] == [
        ("a", "item_not_in_booklet"),
        (17, None),
        ("b", "invalid_request"),
        ("c", "invalid_answer"),
        ("d", "invalid_request"),
        ("e", "mixed_versions"),
        (None, "invalid_request"),
        (None, "invalid_request"),
        ('0"0\\é\n}', None),
    ]
    assert answer[0]["error"]["item"] == "i17"
    assert "metod" in answer[4]["error"]["detail"]
    assert answer[1]["scores"] == answer[-1]["scores"]


def test_a_persons_options_override_the_batchs():
    bank, responses = two_booklets(), [1, 1, 0] * 4
    own = [{"method": "map"}, {}, {"booklet": "2"}, {"method": None}]
    persons = [{"responses": responses} | options for options in own]
    found = batch(bank, persons, booklet="1", method="wle")
    expected = [("1", "map"), ("1", "wle"), ("2", "wle"), ("1", "wle")]
    assert [person["scores"]["s"]["theta"] for person in found] == pytest.approx(
        [score(bank, responses, booklet=b, method=m)["theta"] for b, m in expected]
    )


def test_nobody_to_score():
    bank = scorer()
    assert batch(bank, []) == []
    assert bank.score_file(as_file(bank, []), ScoringOptions()).to_frame().height == 0


def test_the_table_keeps_blank_and_faulty_rows(monkeypatch):
    monkeypatch.setattr(scorer_module, "_PART_CELLS", 128 * 2)
    bank = varied_bank("wrong")
    rows = [{"i1": 1}, {}, {"i17": 1}, {"i1": 1}]
    file = as_file(bank, rows, ["1.0"] * 4, {"language": [None, "en", "en", "de"]})
    frame = bank.score_file(file, ScoringOptions(group="fr", group_column="language")).to_frame()
    assert frame.columns[:5] == ["person", "s_score", "s_se", "s_level", "s_status"]
    assert frame["person", "s_status", "error"].rows() == [
        ("00000", "ok", None),
        ("00001", "no_responses", None),
        ("00002", None, "item_not_in_booklet"),
        ("00003", None, "unknown_group"),
    ]
    expected = score(bank, rows[0], booklet="1", group="fr")["score"]
    assert frame["s_score"].to_list() == [pytest.approx(expected), None, None, None]


def test_a_missing_group_column_is_refused():
    bank = scorer()
    with pytest.raises(Invalid, match="no column 'language'"):
        bank.score_file(as_file(bank, [{}]), ScoringOptions(group_column="language"))
