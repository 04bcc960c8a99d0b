"""Deliveries by Celery workers, on Redis and PostgreSQL. Starting them takes most of the time."""

import json
import threading

import httpx
from standardwebhooks import Webhook
from werkzeug import Response

from anchorline.operations.platforms import signing_key
from tests.support.databases import postgres  # noqa: F401
from tests.support.https import LOOPBACK, https_server
from tests.support.passback import expected_gradebook, registered, state, submit, upload
from tests.support.platforms import Moodle
from tests.support.servers import Redis, wait_for
from tests.support.service import Process, local_service, ok

WORKER = {
    "private_networks": json.dumps(LOOPBACK),
    "delivery_retry_seconds": 0.1,
    "lease_seconds": 3,
    "job_attempts": 50,  # On a busy machine so short a lease runs out by itself.
    "sweep_seconds": 0.1,
    "log_level": "debug",
}


def test_a_passback_outlives_a_killed_worker_and_a_platform_that_is_down(tmp_path, postgres):  # noqa: F811
    taken, killed, messages = threading.Event(), threading.Event(), []

    def keep_the_third_answer_back():
        if len(moodle.accepted) == 3:
            taken.set()
            killed.wait(60)

    def receive(request):
        messages.append(Webhook(secret).verify(request.get_data(), dict(request.headers)))
        return Response()

    def error():
        return (state(http, delivery)["error"] or {}).get("code")

    with Redis() as redis, https_server(receive) as receiver:
        servers = {"database_url": postgres.new_database(), "broker_url": redis.url}
        with local_service(tmp_path, private_networks=LOOPBACK, **servers) as http:
            secret = ok(http.post("/v1/webhooks", json={"url": f"{receiver}/?k=hidden"}))["secret"]
            with (
                registered(http, Moodle) as moodle,
                Process(tmp_path, "worker", **servers, **WORKER) as first,
            ):
                moodle.after_score = keep_the_third_answer_back
                delivery = submit(http, moodle, upload(http))
                assert taken.wait(90)
                first.kill_all()
                killed.set()

            with Process(tmp_path, "worker", **servers, **WORKER) as second:
                wait_for(lambda: error() == "unreachable", seconds=90, pause=0.25)
                assert state(http, delivery)["outcomes"] == {"delivered": 2, "pending": 4}
                with https_server(moodle, port=httpx.URL(moodle.url).port):
                    wait_for(lambda: messages)

            assert state(http, delivery)["outcomes"] == {"delivered": 6}
            assert moodle.gradebook() == expected_gradebook(http)
            with http.app.state.context.read() as connection:
                pem = signing_key(connection).pem

    assert (len(moodle.columns), len(moodle.accepted)) == (1, 6)
    assert (messages[0]["type"], messages[0]["data"]["id"]) == ("passback.succeeded", delivery)
    log = first.log.read_text() + second.log.read_text()
    assert delivery in log
    private = [*pem.splitlines(), *moodle.tokens, secret, "k=hidden", "@example"]
    assert not [word for word in private if word in log]
