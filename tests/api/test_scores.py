import csv
import io
import json
from urllib.parse import unquote

import pytest

from anchorline.api.examples import SCORE
from anchorline.headers import decode_warnings, encode_warnings
from tests.support.service import ok, refused

FILE = "person,booklet,p1,p2,p3\n00017,1,1,B,2\n=1+1,1,0,A,\n"


def test_a_person_scores_the_same_alone_in_a_batch_and_in_a_file(http, bank):
    alone = ok(http.post(f"{bank}/scores", json=SCORE))["scores"]["prose"]
    route, record = f"{bank}/scores/batch", json.dumps({"person": "00017", **SCORE})
    for answer in (
        http.post(route, json={"persons": [{"id": "00017", **SCORE}]}),
        http.post(route, content=FILE),
        http.post(route, content=record, headers={"Content-Type": "application/jsonl"}),
        http.post(route, files={"file": ("answers.csv", FILE)}),
    ):
        person = ok(answer)["persons"][0]
        assert person["id"] == "00017"
        assert person["scores"]["prose"] == pytest.approx(alone)


def test_a_file_takes_its_options_from_the_query_and_can_be_answered_as_csv(http, bank):
    alone = ok(http.post(f"{bank}/scores", json=SCORE | {"method": "wle"}))["scores"]["prose"]
    answer = http.post(
        f"{bank}/scores/batch?method=wle&person=name",
        content=FILE.replace("person", "name"),
        headers={"Accept": "text/csv"},
    )
    first, second = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert float(first["prose_score"]) == pytest.approx(alone["score"])
    assert not second["person"].startswith("=")


def test_a_faulty_person_fails_alone(http, bank):
    persons = [{"id": 1, "booklet": "1", "responses": {"p2": "Z"}}, {"id": 2, **SCORE}]
    faulty, scored = ok(http.post(f"{bank}/scores/batch", json={"persons": persons}))["persons"]
    assert faulty["error"]["item"] == "p2"
    assert "scores" in scored


def test_a_bad_answer_names_its_item(http, bank):
    answer = http.post(f"{bank}/scores", json={"booklet": "1", "responses": {"p1": 7}})
    assert refused(answer, 422)["faults"][0]["item"] == "p1"


def test_no_option_is_passed_over(http, bank):
    refused(http.post(f"{bank}/scores?method=wle", json=SCORE), 422, "unknown_option")
    refused(http.post(f"{bank}/scores", json=SCORE | {"metod": "wle"}), 422, "unknown_field")
    batch = f"{bank}/scores/batch"
    refused(http.post(f"{batch}?method=wle", json={"persons": []}), 422, "unknown_option")
    refused(http.post(f"{batch}?method=wle&method=ml", content=FILE), 422, "repeated_option")
    assert "'method'" in refused(http.post(f"{batch}?metod=wle", content=FILE), 422)["detail"]


def test_a_scored_file_keeps_its_warnings(http, bank):
    route, file = f"{bank}/scores/batch", FILE + "Total,1,1\n"
    expected = ok(http.post(f"{bank}/datasets?dry_run=true", content=file))["warnings"]
    assert any("'Total'" in warning for warning in expected)
    assert ok(http.post(route, content=file))["warnings"] == expected
    table = http.post(route, content=file, headers={"Accept": "text/csv"})
    assert unquote(table.headers["File-Warnings"]).split("\n") == expected
    clean = http.post(route, content=FILE)
    assert (ok(clean)["warnings"], clean.headers.get("File-Warnings")) == ([], None)


def test_warnings_in_a_header_stay_text_and_stay_short():
    value = encode_warnings(["Zoë 5%41\r\nSet-Cookie: a\0", "Я" * 5000, "The last."])
    assert value.isascii() and value.isprintable() and 2990 < len(value) <= 3000
    first, cut, last = decode_warnings(value)
    assert (first, cut.strip("Я"), last) == ("Zoë 5%41 Set-Cookie: a\0", "…", "The last.")
