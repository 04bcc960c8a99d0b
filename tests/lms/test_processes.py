"""Passback by real processes. Starting the service and two workers takes most of the time."""

import json
import sqlite3
import threading
from contextlib import closing

import httpx
import psutil

from tests.support.https import LOOPBACK, https_server
from tests.support.passback import expected_gradebook, registered, state, submit, upload
from tests.support.platforms import Moodle
from tests.support.servers import wait_for
from tests.support.service import Service

SETTINGS = {
    "private_networks": json.dumps(LOOPBACK),
    "delivery_retry_seconds": 0.1,
    "lease_seconds": 3,
    "job_attempts": 50,  # On a busy machine so short a lease runs out by itself.
    "sweep_seconds": 0.1,
    "log_level": "debug",
}


def kill_worker(service):
    """Kill the worker and the process of its job. The service starts another worker."""
    job = psutil.Process(service.events("job_started")[-1]["pid"])
    (worker,) = set(job.parents()) & set(service.popen.children())
    for process in (worker, job):
        process.kill()


def test_a_passback_outlives_a_killed_worker_and_a_platform_that_is_down(tmp_path):
    taken, killed = threading.Event(), threading.Event()

    def keep_the_third_answer_back():
        if len(moodle.accepted) == 3:
            taken.set()
            killed.wait(60)

    def error():
        return (state(http, delivery)["error"] or {}).get("code")

    with Service(tmp_path, **SETTINGS) as service:
        http = service.http
        with registered(http, Moodle) as moodle:
            moodle.after_score = keep_the_third_answer_back
            delivery = submit(http, moodle, upload(http))
            assert taken.wait(60)
            kill_worker(service)
            killed.set()
        wait_for(lambda: error() == "unreachable", pause=0.1)
        assert state(http, delivery)["outcomes"] == {"delivered": 2, "pending": 4}

        with https_server(moodle, port=httpx.URL(moodle.url).port):
            wait_for(lambda: state(http, delivery)["finished_at"], pause=0.1)
        assert state(http, delivery)["outcomes"] == {"delivered": 6}
        assert moodle.gradebook() == expected_gradebook(http)
        assert (len(moodle.columns), len(moodle.accepted)) == (1, 6)

    with closing(sqlite3.connect(service.data_dir / "anchorline.db")) as database:
        (pem,) = database.execute("SELECT private FROM signing_keys").fetchone()
    log = service.log.read_text()
    assert delivery in log
    assert not [word for word in [*pem.splitlines(), *moodle.tokens, "@example"] if word in log]
