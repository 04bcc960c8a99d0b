import pytest

from anchorline.simulation import studies
from tests.support.flow import small_study
from tests.support.service import ok, post_study, refused, run_jobs, submit


def edit_first_anchor(http, bank_id):
    document = ok(http.get(f"/v1/banks/{bank_id}"))
    next(item for item in document["items"] if "b" in item)["b"] += 0.1
    ok(http.post(f"/v1/banks/{bank_id}/versions", json=document))


def test_a_result_comes_as_json_a_page_and_tables(http, calibration):
    items = ok(http.get(f"{calibration}/result"))["scales"]["ability"]["items"]
    assert {frozenset(item["se"]) for item in items.values() if "se" in item} == {frozenset("ab")}
    assert "<svg" in http.get(f"{calibration}/report").text
    assert http.get(f"{calibration}/items.csv").text.count("\n") == len(items) + 1
    refused(http.get(f"{calibration}/draws"), 404, "no_draws")


def test_mcmc_gives_its_draws(http, bank_id):
    dataset = post_study(http, studies.pcm(1, 200, items=4), bank_id)
    job = submit(http, bank_id, dataset, method="mcmc", draws=50, chains=2)
    run_jobs(http)
    assert http.get(f"/v1/calibrations/{job}/draws").text.count("\n") == 101


def test_two_datasets_calibrate_as_their_union(http, bank_id, calibration):
    frame = small_study().frame
    halves = [
        ok(http.post(f"/v1/banks/{bank_id}/datasets", content=half.write_csv()))["id"]
        for half in (frame[:700], frame[700:])
    ]
    job = submit(http, bank_id, halves)
    run_jobs(http)
    whole, joined = (
        ok(http.get(f"{route}/result"))["scales"]["ability"]["log_likelihood"]
        for route in (calibration, f"/v1/calibrations/{job}")
    )
    assert joined == pytest.approx(whole, abs=1e-3)


def test_what_cannot_run_is_refused_at_submission(http, bank_id, dataset):
    route = f"/v1/banks/{bank_id}/calibrations"
    refused(http.post(route, json={"dataset": "none"}), 404, "dataset_not_found")
    refused(http.post(route, json={"dataset": [dataset, dataset]}), 422, "repeated_dataset")
    problem = refused(http.post(route, json={"dataset": dataset, "weight": "wgt"}), 422)
    assert "'wgt'" in problem["detail"]
    other = post_study(http, small_study(), f"{bank_id}-other")
    refused(http.post(route, json={"dataset": other}), 422, "wrong_bank")
    assert ok(http.get(route))["items"] == []


def test_a_cancelled_job_never_runs_and_a_finished_one_stays(http, bank_id, dataset, calibration):
    route = f"/v1/calibrations/{submit(http, bank_id, dataset)}"
    refused(http.get(f"{route}/result"), 409, "no_result")
    for _ in range(2):
        assert ok(http.post(f"{route}/cancel"))["status"] == "cancelled"
    run_jobs(http)
    assert ok(http.get(route))["attempts"] == 0
    refused(http.post(f"{route}/publish"), 409, "no_result")
    refused(http.post(f"{calibration}/cancel"), 409, "already_finished")


def test_the_preview_is_what_publishing_does(http, bank_id, calibration):
    preview = ok(http.get(f"{calibration}/preview"))
    assert preview["publishable"]
    assert ok(http.post(f"{calibration}/publish", json={"activate": False}))["version"] == 2
    assert ok(http.get(f"/v1/banks/{bank_id}"))["version"] == 1
    old, new = (ok(http.get(f"/v1/banks/{bank_id}?version={v}"))["items"] for v in (1, 2))
    changed = {b["id"]: {"a": b["a"], "b": b["b"]} for a, b in zip(old, new, strict=True) if a != b}
    assert len(changed) == 24
    assert {change["item"]: change["after"] for change in preview["changes"]} == changed


def test_an_obstacle_stops_publishing_until_overruled_on_the_record(http, bank_id, calibration):
    edit_first_anchor(http, bank_id)
    refused(http.post(f"{calibration}/publish"), 409, "bank_changed")
    assert not ok(http.get(f"{calibration}/preview"))["publishable"]
    assert ok(http.get(f"{calibration}/preview?accept=bank_changed"))["publishable"]
    published = ok(
        http.post(f"{calibration}/publish", json={"accept": ["bank_changed", "not_converged"]})
    )
    assert published["version"] == 3
    entry = ok(http.get(f"/v1/audit?bank={bank_id}&limit=1"))["items"][0]
    assert (entry["action"], entry["key_name"]) == ("bank.published", "first admin key")
    assert [finding["code"] for finding in entry["details"]["overruled"]] == ["bank_changed"]


def test_a_retried_job_or_publish_makes_one_object(http, bank_id, dataset):
    def twice(route, key, **request):
        headers = {"Idempotency-Key": f"{bank_id} {key}"}
        first, second = (ok(http.post(route, headers=headers, **request)) for _ in range(2))
        assert first == second
        return first

    route = f"/v1/banks/{bank_id}/calibrations"
    job = twice(route, "job", json={"dataset": dataset})["id"]
    assert len(ok(http.get(route))["items"]) == 1
    run_jobs(http)
    twice(f"/v1/calibrations/{job}/publish", "publish")
    refused(http.post(f"/v1/calibrations/{job}/publish"), 409)
    assert len(ok(http.get(f"/v1/banks/{bank_id}/versions"))["items"]) == 2
