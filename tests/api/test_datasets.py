import gzip
import io

import polars as pl

from anchorline.files.output import to_xlsx
from anchorline.operations.offload import LARGE_BYTES, presumed_size
from tests.support.service import ok, refused, run_jobs, submit

FILE = "person,booklet,p1,p2,p3,school\n00017,1,1,B,2,north\n00018,1,0,A,,south\n"


def listed(http, bank):
    return [entry["id"] for entry in ok(http.get(f"{bank}/datasets"))["items"]]


def test_an_upload_can_be_listed_inspected_and_downloaded(http, bank):
    made = ok(http.post(f"{bank}/datasets?name=spring", files={"file": ("a.csv", FILE)}), 201)
    assert (made["persons"], made["name"]) == (2, "spring")
    assert listed(http, bank) == [made["id"]]
    assert ok(http.get(f"/v1/datasets/{made['id']}")) == made
    downloaded = http.get(f"/v1/datasets/{made['id']}/responses").content
    table, original = (pl.read_csv(f, infer_schema=False) for f in (downloaded, io.StringIO(FILE)))
    assert table.select(original.columns).equals(original)


def test_a_dry_run_and_a_refusal_store_nothing(http, bank):
    assert ok(http.post(f"{bank}/datasets?dry_run=true", content=FILE), 200)["persons"] == 2
    problem = refused(http.post(f"{bank}/datasets", content=FILE.replace(",0,A", ",9,A")), 422)
    assert problem["faults"][0]["column"] == "p1"
    form = {"files": {"file": ("a.csv", FILE)}, "data": {"omitted": "9"}}
    refused(http.post(f"{bank}/datasets", **form), 422, "invalid_upload")
    assert listed(http, bank) == []


def test_codes_may_be_listed_or_repeated_in_the_query(http, bank):
    file = FILE.replace(",0,A", ",9,8")
    for query in ("omitted=8,9", "omitted=8&omitted=9"):
        ok(http.post(f"{bank}/datasets?{query}", content=file), 201)


def test_a_retried_upload_makes_one_dataset(http, bank):
    def upload(file):
        return http.post(f"{bank}/datasets", content=file, headers={"Idempotency-Key": bank})

    first = ok(upload(FILE), 201)
    assert ok(upload(FILE), 201) == first
    refused(upload(FILE.replace("north", "east")), 422, "idempotency_key_reused")
    assert listed(http, bank) == [first["id"]]


def test_deleting_removes_persons_and_leaves_published_versions(
    http, bank_id, dataset, calibration
):
    ok(http.post(f"{calibration}/publish"))
    waiting = submit(http, bank_id, dataset)
    assert http.get(f"{calibration}/abilities").text.count("\n") == 1501
    ok(http.delete(f"/v1/datasets/{dataset}"), 204)
    run_jobs(http)

    refused(http.get(f"/v1/datasets/{dataset}/responses"), 404)
    refused(http.get(f"{calibration}/abilities"), 404, "no_abilities")
    state = ok(http.get(f"/v1/calibrations/{waiting}"))
    assert (state["status"], state["error"]["code"]) == ("cancelled", "dataset_deleted")
    assert "p0001" not in http.get(f"{calibration}/result").raise_for_status().text
    sitting = {"adaptive": True, "responses": {}}
    assert ok(http.post(f"/v1/banks/{bank_id}/scores", json=sitting))["version"] == 2


def test_a_file_without_any_answer_is_not_stored(http, bank):
    refused(http.post(f"{bank}/datasets", content="person,p1,p2\nann,,\n"), 422, "no_answers")
    assert ok(http.get(f"{bank}/datasets"))["items"] == []


def test_a_small_file_that_may_unpack_to_any_size_counts_as_large():
    frame, parquet = pl.DataFrame({"p1": [1]}), io.BytesIO()
    frame.write_parquet(parquet)
    text = frame.write_csv().encode()
    for file in (gzip.compress(text), parquet.getvalue(), to_xlsx({"answers": frame})):
        assert len(file) < presumed_size(file) == LARGE_BYTES
    assert presumed_size(text) == len(text)
