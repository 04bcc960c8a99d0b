import numpy as np
import pytest

from anchorline.simulation import studies
from tests.support.service import bearer, local_service, ok, post_study, refused, run_jobs, submit

ITEMS = [(0.8, -1.0), (1.2, -0.2), (1.0, 0.4), (1.5, 1.1), (0.7, 0.0)]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("evidence")) as client:
        yield client


def post_bank(http, name, A=1.0, B=0.0):
    items = [
        {"id": f"i{j}", "scale": "s", "model": "2pl", "a": a / A, "b": A * b + B}
        for j, (a, b) in enumerate(ITEMS)
    ]
    scales = [{"id": "s", "D": 1.7, "slope": 50, "intercept": 250}]
    ok(
        http.post(
            "/v1/banks", json={"id": name, "scales": scales, "items": items, "blanks": "wrong"}
        )
    )
    return f"/v1/banks/{name}"


def test_a_transformation_is_a_new_version_that_moves_every_score(http):
    bank, _ = post_bank(http, "field"), post_bank(http, "base", 1.2, -0.5)
    request = {"reference": {"bank": "base"}}

    def theta():
        answer = ok(http.post(f"{bank}/scores", json={"responses": [1, 1, 0, 0, 1]}))
        return answer["scores"]["s"]["theta"]

    before = theta()
    trial = ok(http.post(f"{bank}/transformations", json=request | {"dry_run": True}), 200)
    assert (trial["A"], trial["B"], trial["version"]) == pytest.approx((1.2, -0.5, None))
    assert theta() == before
    for _ in range(2):
        done = http.post(f"{bank}/transformations", json=request, headers={"Idempotency-Key": "a"})
        assert ok(done, 201)["version"] == 2
    assert theta() == pytest.approx(1.2 * before - 0.5, abs=1e-5)
    back = ok(http.post(f"{bank}/transformations", json={"reference": {"version": 1}}))
    assert (back["A"], theta()) == pytest.approx((1 / 1.2, before), abs=1e-5)


def test_a_transformation_needs_a_reference_that_the_key_may_read(http):
    bank, _ = post_bank(http, "mine"), post_bank(http, "theirs")
    path = f"{bank}/transformations"
    refused(http.post(path, json={"reference": {}}), 422, "same_reference")
    refused(http.post(path, json={"reference": {"bank": "none"}}), 404, "bank_not_found")
    refused(http.post(path, json={"reference": {"bank": "theirs", "scale": "t"}}), 422)
    key = ok(http.post("/v1/keys", json={"name": "k", "role": "admin", "banks": ["mine"]}))["key"]
    refused(http.post(path, json={"reference": {"bank": "theirs"}}, headers=bearer(key)), 403)
    assert ok(http.get(bank))["version"] == 1


def test_item_map_and_information(http):
    bank = post_bank(http, "mapped")
    first = ok(http.get(f"{bank}/item-map?response_probability=0.8"))["scales"]["s"]["places"][0]
    assert first["score"] == pytest.approx(250 + 50 * (-1 + np.log(4) / (1.7 * 0.8)))
    refused(http.get(f"{bank}/item-map?response_probability=1"), 422)
    found = ok(http.get(f"{bank}/information"))["scales"]["s"]
    a, b = np.array(ITEMS).T
    information = np.sum((0.85 * a / np.cosh(0.85 * a * b)) ** 2)
    assert found["bank"]["se"][found["score"].index(250)] == pytest.approx(50 / information**0.5)


def test_rater_agreement_appears_in_the_report_once_attached(http):
    study = studies.pcm(1, 200)
    job = submit(http, "essays", post_study(http, study, "essays"))
    run_jobs(http)
    path, item = "/v1/banks/essays/rater-agreement", study.bank.items[0].id
    ratings = [
        {"person": person, "item": item, "rater": rater, "score": score}
        for person, scores in enumerate([(0, 0), (1, 1), (1, 0), (1, 1)])
        for rater, score in zip(["<b>first</b>", "second"], scores, strict=True)
    ]
    overall = ok(http.post(path, json=ratings), 200)["overall"]
    assert (overall["agreement"], overall["kappa"]) == (0.75, 0.5)
    refused(http.get(f"/v1/calibrations/{job}/rater-agreement"), 404, "no_rater_agreement")
    for attached in (ratings[:4], ratings):
        ok(http.post(path, params={"calibration": job}, json=attached))
    refused(http.post(path, params={"calibration": job}, content="person,rater\n1,a\n"), 422)
    assert ok(http.get(f"/v1/calibrations/{job}/rater-agreement"))["overall"] == overall
    report = http.get(f"/v1/calibrations/{job}/report").text
    assert "75.0% agreement" in report
    assert "on version 1 of bank essays, from ds_" in report
    assert "&lt;b&gt;first" in report
    other = f"{post_bank(http, 'other')}/rater-agreement"
    refused(http.post(other, params={"calibration": job}, json=ratings), 422, "wrong_bank")
    refused(http.post(path, params={"calibraton": job}, json=ratings), 422, "unknown_option")
