"""The API while PostgreSQL is down or full."""

import gzip
import json
import time

import psycopg
import pytest

from anchorline.api.examples import BANK, SCORE
from tests.support.servers import wait_for
from tests.support.service import Service, local_service, ok, refused

BANK_ROUTE = "/v1/banks/workplace"


def test_scoring_goes_on_from_memory_for_the_stated_times_and_all_recovers(tmp_path, postgres):
    limits = {"stale_active_seconds": 5, "stale_keys_seconds": 8}
    with Service(tmp_path, database_url=postgres.new_database(), **limits) as service:
        http = service.http

        def score(**pin):
            return http.post(f"{BANK_ROUTE}/scores", json=SCORE | pin)

        ok(http.post("/v1/banks", json=BANK))
        ok(http.post(f"{BANK_ROUTE}/versions?activate=false", json=BANK))
        expected = ok(score())
        postgres.stop()
        try:
            service.wait_event("database_lost")
            assert ok(score()) == expected
            assert ok(http.get("/readyz")) == {"status": "degraded"}
            for answer in (
                http.get(BANK_ROUTE),
                http.post("/v1/banks", json=BANK),
                score(version=2),
            ):
                refused(answer, 503, "database_unavailable")
                assert answer.headers["retry-after"]

            wait_for(lambda: score().status_code == 503)
            assert ok(score(version=1)) == expected
            refused(http.get("/readyz"), 503)
            wait_for(lambda: score(version=1).status_code == 503)
            ok(http.get("/healthz"))
        finally:
            postgres.start()
        wait_for(lambda: http.get("/readyz").is_success)
        assert ok(score()) == expected
        ok(http.put(f"{BANK_ROUTE}/active", json={"version": 2}))
        assert ok(score())["version"] == 2


def test_scores_and_large_batches_go_on_while_the_database_hangs(tmp_path, postgres):
    route = f"{BANK_ROUTE}/scores/batch"
    persons = json.dumps({"version": 1, "persons": [SCORE]}) + " " * 2**20
    file = gzip.compress(b"person,p1,p2,p3\nann,1,B,2\n")
    with Service(tmp_path, database_url=postgres.new_database()) as service:
        http = service.http
        ok(http.post("/v1/banks", json=BANK))
        expected = ok(http.post(f"{BANK_ROUTE}/scores", json=SCORE))["scores"]["prose"]
        with postgres.frozen():
            time.sleep(1)
            assert ok(http.post(f"{BANK_ROUTE}/scores", json=SCORE))["scores"]["prose"] == expected
            assert ok(http.get("/readyz")) == {"status": "degraded"}
            for path, body in ((route, persons), (f"{route}?version=1", file)):
                (person,) = ok(http.post(path, content=body))["persons"]
                assert person["scores"]["prose"] == pytest.approx(expected)
        wait_for(lambda: ok(http.get("/readyz")) == {"status": "ok"})


def test_an_upload_that_postgresql_has_no_room_for_leaves_nothing_behind(tmp_path, postgres):
    url = postgres.new_database()
    with local_service(tmp_path, database_url=url) as http:
        ok(http.post("/v1/banks", json=BANK))
        with psycopg.connect(url) as connection:
            connection.execute(
                "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql"
                " AS 'BEGIN RAISE disk_full; END';"
                "CREATE TRIGGER no_room AFTER INSERT ON blobs EXECUTE FUNCTION no_room()"
            )
        upload = http.post(f"{BANK_ROUTE}/datasets", content="person,p1,p2,p3\nann,1,B,2\n")
        refused(upload, 503, "storage_full")
        assert ok(http.get(f"{BANK_ROUTE}/datasets"))["items"] == []
