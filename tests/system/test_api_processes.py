"""Several API processes on one PostgreSQL database."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from anchorline.api.examples import BANK, SCORE
from tests.support.flow import small_study
from tests.support.servers import wait_for
from tests.support.service import Service, bearer, finished, is_gone, ok, post_study, submit


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("processes")
    with Service(folder, "--workers", 2, database_url=postgres.new_database()) as started:
        yield started


@pytest.fixture(scope="module")
def clients(service):
    """One client for each API process, which keeps its connection to it."""
    by_process = {}

    def connect():
        client = httpx.Client(
            base_url=service.url,
            headers=bearer(service.key),
            timeout=60,
            limits=httpx.Limits(keepalive_expiry=None),
        )
        address = client.get("/healthz").extensions["network_stream"].get_extra_info("client_addr")
        for process in service.popen.children():
            if any(connection.raddr == address for connection in process.net_connections()):
                by_process.setdefault(process.pid, client)
        if client not in by_process.values():
            client.close()
        return len(by_process) == 2

    wait_for(connect)
    yield list(by_process.values())
    for client in by_process.values():
        client.close()


def at_once(clients, act):
    barrier = threading.Barrier(len(clients))
    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(lambda c: (barrier.wait(), act(c))[1], clients))


def test_every_process_follows_within_a_second(clients):
    admin, other = clients
    document = ok(admin.post("/v1/banks", json=BANK | {"id": "followed"}))
    key = ok(admin.post("/v1/keys", json={"name": "platform", "role": "score"}))

    def score():
        return other.post("/v1/banks/followed/scores", json=SCORE, headers=bearer(key["key"]))

    assert ok(score())["version"] == 1
    ok(admin.post("/v1/banks/followed/versions", json=document))
    time.sleep(1)
    assert ok(score())["version"] == 2
    ok(admin.put("/v1/banks/followed/active", json={"version": 1}))
    time.sleep(1)
    assert ok(score())["version"] == 1
    ok(admin.delete(f"/v1/keys/{key['id']}"))
    time.sleep(1)
    assert score().status_code == 401


def test_under_load_each_score_is_right_for_the_version_that_it_names(service, clients):
    def version(number):
        scales = [{"id": "prose", "D": 1.7, "intercept": 1000 * number}]
        return BANK | {"id": "loaded", "scales": scales}

    def score(client):
        return ok(client.post("/v1/banks/loaded/scores", json=SCORE))

    def load(client, first):
        answers = [first]

        def reached_the_last_version():
            answers.append(score(client))
            return answers[-1]["version"] == 8

        wait_for(reached_the_last_version, pause=0)
        return answers

    ok(service.http.post("/v1/banks", json=version(1)))
    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load, client, score(client)) for client in clients]
        for number in range(2, 9):
            time.sleep(0.1)
            ok(service.http.post("/v1/banks/loaded/versions", json=version(number)))
    for answers in (future.result() for future in loads):
        versions = [answer["version"] for answer in answers]
        assert (versions[0], versions) == (1, sorted(versions))
        for answer in answers:
            prose = answer["scores"]["prose"]
            assert prose["score"] - prose["theta"] == pytest.approx(1000 * answer["version"])


def test_of_two_admins_who_publish_at_once_one_succeeds(service, clients):
    dataset = post_study(service.http, small_study(), "raced")
    jobs = {client: submit(service.http, "raced", dataset) for client in clients}
    for job in jobs.values():
        finished(service.http, job)
    answers = at_once(clients, lambda c: c.post(f"/v1/calibrations/{jobs[c]}/publish"))
    assert sorted(answer.status_code for answer in answers) == [201, 409]
    assert len(ok(service.http.get("/v1/banks/raced/versions"))["items"]) == 2


def test_a_retry_that_overlaps_the_first_request_makes_one_object(service, clients):
    def twice(route, **request):
        headers = {"Idempotency-Key": route}
        first, second = at_once(clients, lambda c: ok(c.post(route, headers=headers, **request)))
        assert first == second
        return first

    http, bank = service.http, "/v1/banks/retried"
    ok(http.post("/v1/banks", json=small_study().bank.model_dump(mode="json") | {"id": "retried"}))
    dataset = twice(f"{bank}/datasets", content=small_study().frame.write_csv())["id"]
    job = twice(f"{bank}/calibrations", json={"dataset": dataset})["id"]
    finished(http, job)
    twice(f"/v1/calibrations/{job}/publish")
    lists = [ok(http.get(f"{bank}/{name}")) for name in ("datasets", "calibrations", "versions")]
    assert [len(page["items"]) for page in lists] == [1, 1, 2]


def test_metrics_count_the_requests_of_all_processes(clients):
    labels = {"method": "GET", "route": "/v1/audit", "status": "200"}
    for client, requests in zip(clients, (3, 4), strict=True):
        for _ in range(requests):
            ok(client.get("/v1/audit"))
        client.get("/healthz")  # A request is counted just after its answer.
    for client in clients:
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        assert [s.value for s in samples if s.labels == labels and "count" in s.name] == [7]
        assert [s.value for s in samples if s.name == "anchorline_database_up"] == [1]


def test_no_process_outlives_a_killed_parent(service, clients):
    family = service.family()
    service.popen.kill()
    wait_for(lambda: all(map(is_gone, family)))
