"""Celery workers on Redis and PostgreSQL."""

import signal
import time
from contextlib import contextmanager

import pytest

from anchorline.operations.broker import Broker
from anchorline.settings import Settings
from tests.support.flow import link_and_score, sitting, slow_study, small_study
from tests.support.servers import Redis, wait_for
from tests.support.service import (
    Process,
    Service,
    finished,
    is_gone,
    ok,
    post_study,
    running_job,
    submit,
)


class Cluster:
    def __init__(self, folder, redis, settings, http):
        self.folder, self.redis, self.settings, self.http = folder, redis, settings, http
        self.datasets = {
            "small": post_study(http, small_study(), "small"),
            "slow": post_study(http, slow_study(), "slow"),
        }

    @contextmanager
    def worker(self, **settings):
        quick = {"lease_seconds": 3, "sweep_seconds": 0.2, "job_processes": 1}
        with Process(self.folder, "worker", **self.settings, **quick | settings) as process:
            process.wait_event("worker_ready")
            yield process

    def submit(self, name):
        return submit(self.http, name, self.datasets[name])

    def outcome(self, job):
        state = finished(self.http, job)
        return state["error"]["code"] if state["error"] else state["status"], state["attempts"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("cluster")
    with Redis() as redis:
        settings = {"database_url": postgres.new_database(), "broker_url": redis.url}
        with Service(folder, **settings) as api:
            yield Cluster(folder, redis, settings, api.http)


class TestWithOneWorker:
    @pytest.fixture(scope="class")
    @staticmethod
    def worker(cluster):
        with cluster.worker(job_processes=2, drain_seconds=25) as process:
            yield process

    def test_the_main_job(self, cluster, worker):
        assert worker.events("job_ended", job=link_and_score(cluster.http, "main"))

    def test_a_killed_job_process(self, cluster, worker):
        job = cluster.submit("slow")
        with running_job(worker, job) as process:
            process.kill()
        assert cluster.outcome(job) == ("succeeded", 2)

    def test_a_message_delivered_twice_while_a_job_outlasts_its_first_lease(self, cluster, worker):
        job, broker = cluster.submit("slow"), Broker(Settings(**cluster.settings))
        with running_job(worker, job):
            broker.send([job])
            time.sleep(3.5)
        assert cluster.outcome(job) == ("succeeded", 1)
        broker.send([job])
        assert cluster.outcome(cluster.submit("small")) == ("succeeded", 1)
        assert len(worker.events("job_started", job=job)) == 1

    def test_redis_down_at_submission_and_back_without_its_data(self, cluster, worker):
        cluster.redis.stop()
        job = submit(cluster.http, "small", cluster.datasets["small"])
        ok(cluster.http.post("/v1/banks/small/scores", json=sitting(small_study())))
        cluster.redis.start()
        assert cluster.outcome(job) == ("succeeded", 1)
        assert cluster.outcome(cluster.submit("small")) == ("succeeded", 1)

    def test_a_silent_redis_does_not_delay_a_submission(self, cluster, worker):
        cluster.redis.process.send_signal(signal.SIGSTOP)
        try:
            request = {"dataset": cluster.datasets["small"]}
            answer = cluster.http.post("/v1/banks/small/calibrations", json=request, timeout=2)
        finally:
            cluster.redis.process.send_signal(signal.SIGCONT)
        assert cluster.outcome(ok(answer, 202)["id"]) == ("succeeded", 1)

    def test_a_job_runs_on_through_a_restart_of_postgresql(self, cluster, worker, postgres):
        job = cluster.submit("slow")
        with running_job(worker, job):
            postgres.stop()
        time.sleep(1)
        postgres.start()
        assert cluster.outcome(job)[0] == "succeeded"

    def test_sigterm_lets_a_running_job_finish(self, cluster, worker):
        job = cluster.submit("slow")
        with running_job(worker, job):
            family = worker.family()
            worker.popen.terminate()
            time.sleep(0.5)
        assert worker.popen.wait(30) == 0
        assert cluster.outcome(job) == ("succeeded", 1)
        wait_for(lambda: all(map(is_gone, family)))


def test_a_long_job_a_frozen_worker_and_a_killed_one(cluster):
    with cluster.worker() as first:
        long = cluster.submit("slow")
        with running_job(first, long) as stale:
            lost = cluster.submit("small")
            wait_for(lambda: cluster.redis.client.llen("anchorline"))
            cluster.redis.client.flushall()
            time.sleep(1.5)  # Past the time to offer it again, which a busy worker must not do.
            assert not cluster.redis.client.llen("anchorline")
            with cluster.worker() as second:
                for short in (lost, cluster.submit("small"), cluster.submit("small")):
                    assert cluster.outcome(short) == ("succeeded", 1)

                first.popen.suspend()
                assert cluster.outcome(long) == ("succeeded", 2)
                state = finished(cluster.http, long)
                stale.resume()
                wait_for(lambda: is_gone(stale))  # It ran to its end, and tried to save.

                killed = cluster.submit("slow")
                with running_job(second, killed):
                    second.kill_all()
        first.popen.resume()
        assert cluster.outcome(killed) == ("succeeded", 2)
        assert finished(cluster.http, long) == state
        assert not first.events("job_ended", job=long)


def test_a_job_past_the_time_limit_fails_and_the_next_one_runs(cluster):
    with cluster.worker(job_seconds=8) as worker:
        job = cluster.submit("slow")
        with running_job(worker, job):
            assert cluster.outcome(job) == ("out_of_time", 1)
        assert cluster.outcome(cluster.submit("small")) == ("succeeded", 1)


def test_a_job_past_the_memory_limit_fails_and_the_worker_goes_on(cluster):
    with cluster.worker(job_megabytes=1):
        for _ in range(2):
            assert cluster.outcome(cluster.submit("slow")) == ("out_of_memory", 1)
