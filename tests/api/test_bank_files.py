import pytest

from tests.support.exports import CANVAS, MOODLE
from tests.support.service import bearer, local_service, ok, refused

ITEMS = "item,a,b,key,block\np1,0.9,-0.4,A,X\np2,1.2,0.3,B,Y\n"
TOLD = {"form": "ab", "D": 1.7, "choices": "A,B", "blanks": "wrong", "scale": "prose"}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("service")) as client:
        yield client


def create(http, name):
    files = {"items": ITEMS.encode(), "booklets": b"booklet,blocks\n1,Y X\n"}
    return ok(http.post("/v1/banks/import", params=TOLD | {"id": name}, files=files), 201)


def test_tables_become_a_bank_that_scores(http):
    created = create(http, "tables")
    assert (created["id"], created["version"]) == ("tables", 1)
    answer = ok(http.post("/v1/banks/tables/scores", json={"responses": ["B", "A"]}))
    assert answer["scores"]["prose"]["answered"] == 2
    assert answer["scores"]["prose"]["theta"] > 0.5


def test_an_export_imports_as_the_same_bank(http):
    bank = create(http, "original")["bank"]
    workbook = http.get("/v1/banks/original/export").content
    tables = ("items", "scales", "blocks", "booklets", "bank")
    csv = {name: http.get(f"/v1/banks/original/export?table={name}").content for name in tables}
    document = http.get("/v1/banks/original").content
    for n, body in enumerate([{"content": workbook}, {"files": csv}, {"content": document}]):
        copy = ok(http.post(f"/v1/banks/import?id=copy{n}", **body), 201)
        assert copy["bank"] == bank | {"id": f"copy{n}"}
    refused(http.get("/v1/banks/original/export?table=groups"), 404)


def test_a_corrected_key_becomes_the_next_version(http):
    create(http, "keys")
    sent = {"url": "/v1/banks/keys/versions/import", "files": {"file": b"item,key\np1,B\n"}}
    assert ok(http.post(params={"choices": "A,B", "dry_run": True}, **sent), 200)["version"] is None
    assert ok(http.post(params={"choices": "A,B"}, **sent), 201)["version"] == 2
    item = ok(http.get("/v1/banks/keys"))["items"][0]
    assert (item["key"], item["a"]) == ({"A": 0, "B": 1}, 0.9)


def test_a_refused_import_or_a_dry_run_stores_nothing(http):
    told = TOLD | {"id": "nothing"}
    faulty = http.post("/v1/banks/import", params=told, content=ITEMS.replace("0.3", "?"))
    assert refused(faulty, 422, "invalid_bank")["faults"][0]["row"] == 3
    refused(http.post("/v1/banks/import", params=told | {"from": "ab"}, content=ITEMS), 422)
    ok(http.post("/v1/banks/import", params=told | {"dry_run": True}, content=ITEMS), 200)
    refused(http.get("/v1/banks/nothing"), 404)


def test_a_key_for_another_bank_can_neither_import_nor_export(http):
    create(http, "private")
    made = ok(http.post("/v1/keys", json={"name": "k", "role": "admin", "banks": ["other"]}))
    other = bearer(made["key"])
    refused(http.get("/v1/banks/private/export", headers=other), 403)
    refused(http.post("/v1/banks/private/versions/import", content=ITEMS, headers=other), 403)
    told = TOLD | {"id": "third"}
    refused(http.post("/v1/banks/import", params=told, content=ITEMS, headers=other), 403)


@pytest.mark.parametrize(
    ("lms", "export", "parameters", "ids"),
    [
        (
            "moodle",
            MOODLE,
            "id,b1,b2,b3\nQ1,0.1,,\nQ2,-1,0.2,1",
            ["b@", "A@", "d@"],
        ),
        ("canvas", CANVAS, "id,b1,b2,b3\n11,0.1,,\n13,-1,0.2,1", ["A One,7"]),
    ],
    ids=["moodle", "canvas"],
)
def test_an_export_goes_to_a_gradebook_file(http, lms, export, parameters, ids):
    ok(http.post(f"/v1/banks/draft?id={lms}&format={lms}", content=export), 201)
    told = {"format": lms, "attempt": "best"}
    dataset = ok(http.post(f"/v1/banks/{lms}/datasets", params=told, content=export), 201)["id"]
    url = f"/v1/datasets/{dataset}/gradebook?format={lms}"
    refused(http.get(url), 422, "no_scores")
    ok(http.post(f"/v1/banks/{lms}/versions/import?form=ab&D=1", content=parameters), 201)

    rows = http.get(url).text.splitlines()[1 + (lms == "canvas") :]
    batch = ok(http.post(f"/v1/banks/{lms}/scores/batch", params=told, content=export))
    scores = [person["scores"]["quiz"]["score"] for person in batch["persons"]]
    scores = [score for score in scores if score is not None]
    for row, start, score in zip(rows, ids, scores, strict=True):
        assert row.startswith(start)
        assert 0 <= score - float(row.split(",")[-1]) < 0.01


def test_row_numbers_never_go_to_a_gradebook_as_ids(http):
    scale = {"id": "s", "D": 1, "slope": 10, "intercept": 50, "range": [0, 100]}
    item = {"id": "q", "scale": "s", "model": "rasch", "b": 0}
    bank = {"id": "unnamed", "scales": [scale], "items": [item], "blanks": "wrong"}
    ok(http.post("/v1/banks", json=bank), 201)
    dataset = ok(http.post("/v1/banks/unnamed/datasets", content="Login,q\ns7,1\ns8,0\n"))["id"]
    url = f"/v1/datasets/{dataset}/gradebook?format=canvas"
    refused(http.get(url), 422, "person_column_required")
    assert http.get(f"{url}&match=Login").text.splitlines()[2].startswith("s7,,s7,")
    assert http.get(f"{url}&match=person").text.splitlines()[2].startswith("1,,1,")
