import pytest

from anchorline.api.examples import BANK, SCORE
from tests.support.service import ok, refused


def harder(document):
    return document | {"items": [document["items"][0] | {"b": 1.5}, *document["items"][1:]]}


def test_a_fetched_document_can_be_posted_back_unchanged(http, bank):
    first = ok(http.get(bank))
    assert first["scales"][0]["slope"] == 51.67
    assert ok(http.post(f"{bank}/versions", json=first), 201) == first | {"version": 2}
    assert ok(http.get(bank)) == first | {"version": 2}


def test_a_range_removed_from_a_preset_stays_removed(http, bank_id):
    scales = [{"id": "prose", "preset": "ials-prose", "range": None, "intercept": 900}]
    ok(http.post("/v1/banks", json=BANK | {"id": bank_id, "scales": scales}))
    answer = ok(http.post(f"/v1/banks/{bank_id}/scores", json=SCORE))
    assert answer["scores"]["prose"]["score"] > 900


def test_versions_are_immutable_and_can_be_rolled_back_and_pinned(http, bank):
    def score(**pin):
        return ok(http.post(f"{bank}/scores", json=SCORE | pin))

    first = score()
    ok(http.post(f"{bank}/versions", json=harder(ok(http.get(bank)))))
    second = score()
    assert second["version"] == 2
    assert second["scores"]["prose"]["score"] > first["scores"]["prose"]["score"]
    assert score(version=1) == first
    ok(http.put(f"{bank}/active", json={"version": 1}))
    assert (score(), score(version=2)) == (first, second)
    versions = ok(http.get(f"{bank}/versions"))["items"]
    assert [(v["version"], v["active"]) for v in versions] == [(2, False), (1, True)]


def test_a_version_can_be_held_back_or_tied_to_its_base(http, bank):
    document = ok(http.get(bank))
    assert ok(http.post(f"{bank}/versions?activate=false", json=document))["version"] == 2
    assert ok(http.get(bank))["version"] == 1
    ok(http.post(f"{bank}/versions?base=1", json=document))
    refused(http.post(f"{bank}/versions?base=1", json=document), 409, "bank_changed")


def test_what_does_not_exist_or_belong_is_refused(http, bank, bank_id):
    refused(http.post("/v1/banks", json=BANK | {"id": bank_id}), 409, "bank_exists")
    refused(http.post(f"{bank}/versions", json=BANK), 422, "wrong_bank")
    refused(http.get("/v1/banks/nothing"), 404, "bank_not_found")
    refused(http.post("/v1/banks/nothing/scores", json=SCORE), 404, "bank_not_found")
    refused(http.get(f"{bank}?version=2"), 404, "version_not_found")
    refused(http.put(f"{bank}/active", json={"version": 2}), 404, "version_not_found")
    refused(http.post(f"{bank}/scores", json=SCORE | {"version": 2}), 404, "version_not_found")


@pytest.mark.parametrize("change", [{"a": "steep"}, {"slope": 1}, {"b": None}])
def test_a_faulty_item_is_named_and_nothing_is_stored(http, bank_id, change):
    items = [BANK["items"][0] | change, *BANK["items"][1:]]
    problem = refused(http.post("/v1/banks", json=BANK | {"id": bank_id, "items": items}), 422)
    assert problem["faults"][0]["item"] == "p1"
    assert "'p1'" in problem["detail"]
    refused(http.get(f"/v1/banks/{bank_id}"), 404)


def test_pages_hold_every_row_once_while_rows_are_added(http, bank):
    document = ok(http.get(bank))
    for _ in range(4):
        ok(http.post(f"{bank}/versions", json=document))
    seen, query = [], {"limit": 2}
    while query.get("after", "") is not None:
        page = ok(http.get(f"{bank}/versions", params=query))
        seen += [entry["version"] for entry in page["items"]]
        query["after"] = page["next"]
        ok(http.post(f"{bank}/versions", json=document))
    assert seen == [5, 4, 3, 2, 1]
    refused(http.get(f"{bank}/versions?after=x"), 422, "invalid_cursor")
