"""`anchorline serve` with nothing configured: SQLite and a local worker."""

import json
import resource
import signal
import time

import psutil
import pytest

from anchorline.api.examples import BANK
from tests.support.flow import link_and_score, sitting, slow_study, small_study
from tests.support.servers import wait_for
from tests.support.service import (
    Service,
    finished,
    is_gone,
    ok,
    post_study,
    refused,
    running_job,
    submit,
)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with Service(folder, admin_key="", lease_seconds=3, sweep_seconds=0.2) as started:
        yield started


@pytest.fixture(scope="module")
def slow(service):
    return post_study(service.http, slow_study(), "slow")


def test_the_main_job(service):
    link_and_score(service.http, "main")


def test_the_first_key_is_shown_and_kept_from_other_users(service):
    assert service.log.read_text().count(service.key) == 1
    for name in ("admin.key", "anchorline.db"):
        assert (service.data_dir / name).stat().st_mode & 0o077 == 0
    address = json.loads((service.data_dir / "server.json").read_text())
    assert address == {"url": service.url, "pid": service.popen.pid}


def test_logs_hold_no_keys_answers_or_persons(service):
    http = service.http
    key = ok(http.post("/v1/keys", json={"name": "platform", "role": "score"}))["key"]
    post_study(http, small_study(), "logged")
    item = next(iter(sitting(small_study())["responses"]))
    file = f"person,booklet,{item}\nPRIVATE,1,PRIVATE\n"
    refused(http.post("/v1/banks/logged/datasets?omitted=PRIVATE2", content=file), 422)
    refused(http.post("/v1/banks/logged/scores", json={"responses": {item: "PRIVATE"}}), 422)
    refused(http.get("/v1/PRIVATE", headers={"Authorization": "Bearer PRIVATE"}), 401)
    request_id = http.get("/v1/banks").headers["x-request-id"]
    assert service.wait_event("request", request_id=request_id)["route"] == "/v1/banks"
    assert "PRIVATE" not in service.log.read_text()
    assert key not in service.log.read_text()


def test_large_files_are_read_in_another_process_to_the_same_effect(service, slow):
    study, route = slow_study(), "/v1/banks/slow/scores"
    alone = ok(service.http.post(route, json=sitting(study)))["scores"]["ability"]
    for body in (study.frame.write_csv(), json.dumps({"persons": [sitting(study)] * 2000})):
        assert len(body) > 2**20
        first = ok(service.http.post(f"{route}/batch", content=body))["persons"][0]
        assert first["scores"]["ability"] == pytest.approx(alone)
    faulty = study.frame.write_csv().replace(",1,", ",7,", 5)
    assert refused(service.http.post("/v1/banks/slow/datasets", content=faulty), 422)["faults"]


def test_a_job_whose_process_is_killed_runs_again(service, slow):
    job = submit(service.http, "slow", slow)
    with running_job(service, job) as process:
        process.kill()
    state = finished(service.http, job)
    assert (state["status"], state["attempts"]) == ("succeeded", 2)


def test_a_job_that_always_crashes_fails_and_the_next_one_runs(service, slow):
    job = submit(service.http, "slow", slow)
    for attempt in (1, 2, 3):
        with running_job(service, job, attempt) as process:
            process.send_signal(signal.SIGUSR1)
    error = finished(service.http, job)["error"]
    assert error["code"] == "job_crashed"
    assert f"signal {signal.SIGUSR1:d}" in error["detail"]
    link_and_score(service.http, "after-crashes")


def test_cancelling_stops_a_job_that_does_not_cooperate(service, slow):
    job = submit(service.http, "slow", slow)
    with running_job(service, job) as process:
        assert ok(service.http.post(f"/v1/calibrations/{job}/cancel"))["status"] == "cancelled"
        wait_for(lambda: is_gone(process), seconds=2)
    refused(service.http.get(f"/v1/calibrations/{job}/result"), 409)


def test_a_killed_worker_is_replaced_and_its_job_runs_again(service, slow):
    job = submit(service.http, "slow", slow)
    with running_job(service, job) as process:
        process.parent().parent().kill()
        wait_for(lambda: ok(service.http.get(f"/v1/calibrations/{job}"))["attempts"] == 2)
    assert finished(service.http, job)["status"] == "succeeded"
    wait_for(lambda: is_gone(process))
    assert len(service.events("job_ended", job=job)) == 1


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_an_upload_that_fills_the_disk_leaves_nothing_behind(tmp_path):
    with Service(tmp_path) as service:
        http, file = service.http, slow_study().frame.write_csv()
        ok(http.post("/v1/banks", json=slow_study().bank.model_dump(mode="json") | {"id": "b"}))
        room = max(path.stat().st_size for path in service.data_dir.iterdir()) + 50_000
        service.popen.rlimit(psutil.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        for upload in ({"content": file}, {"files": {"file": ("a.csv", file)}}):
            refused(http.post("/v1/banks/b/datasets", **upload), 503, "storage_full")
        ok(http.post("/v1/banks/b/scores", json=sitting(slow_study())))
        service.popen.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert ok(http.get("/v1/banks/b/datasets"))["items"] == []
        assert ok(http.get("/v1/audit"))["items"][0]["action"] == "bank.created"
        ok(http.post("/v1/banks/b/datasets", content=file), 201)


def test_sigterm_lets_an_upload_in_progress_finish(tmp_path):
    with Service(tmp_path, drain_seconds=60) as service:
        ok(service.http.post("/v1/banks", json=BANK))

        def slowly():
            yield b"person,p1,p2,p3\n"
            time.sleep(1)
            service.popen.terminate()
            time.sleep(1)
            yield b"ann,1,B,2\n"

        upload = service.http.post("/v1/banks/workplace/datasets", content=slowly())
        assert ok(upload, 201)["persons"] == 1
        assert service.popen.wait(60) == 0


def test_a_job_outlives_a_killed_service_and_a_stopped_one(tmp_path):
    settings = {"admin_key": "", "lease_seconds": 3, "sweep_seconds": 0.2, "drain_seconds": 0}
    with Service(tmp_path, **settings) as first:
        job = submit(first.http, "slow", post_study(first.http, slow_study(), "slow"))
        with running_job(first, job):
            first.kill_all()

    with Service(tmp_path, **settings) as second, running_job(second, job, attempt=2):
        family = second.family()
        second.popen.terminate()
        assert second.popen.wait(30) == 0
        wait_for(lambda: all(map(is_gone, family)))
        assert not (second.data_dir / "server.json").exists()

    with Service(tmp_path, **settings, job_attempts=1) as third:
        assert third.key == first.key
        state = finished(third.http, job)
        assert (state["status"], state["attempts"]) == ("succeeded", 3)
        family = third.family()
        third.popen.kill()
        wait_for(lambda: all(map(is_gone, family)))
