"""The rules of the jobs table, on both databases."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import pytest
from sqlalchemy import select

from anchorline.errors import Invalid, Unavailable
from anchorline.operations import jobs
from anchorline.operations.context import Context
from anchorline.settings import Settings
from anchorline.store.blobs import get_blob, put_blob
from anchorline.store.migrate import migrate
from anchorline.store.tables import core
from anchorline_workers.attempt import execute, main


@pytest.fixture
def context(database_url):
    """Its leases run out at once."""
    with closing(Context(Settings(database_url=database_url, lease_seconds=1e-6))) as made:
        migrate(made.database)
        yield made


@pytest.fixture
def job_id(context):
    with context.write() as transaction:
        return jobs.enqueue(transaction, "trial", None, {})


def row(context):
    with context.read() as connection:
        return connection.execute(select(core.jobs)).one()


def saved(context, job_id):
    with context.read() as connection:
        return get_blob(connection, job_id, "result")


def saving(_context, job, _progress):
    return lambda transaction: put_blob(
        transaction.connection, job.id, "result", b"%d" % job.attempt
    )


def raising(error):
    def handler(*_):
        raise error

    return handler


def test_of_many_claims_one_wins(context, job_id):
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: jobs.claim(context, job_id), range(8)))
    assert sum(claim is not None for claim in claims) == 1


def test_an_attempt_that_lost_its_lease_can_write_nothing(context, job_id):
    stale = jobs.claim(context, job_id)
    jobs.sweep(context)
    current = jobs.claim(context, job_id)
    for handler in (saving, raising(Invalid("late", "Late.")), raising(jobs.RunAgain(0, None))):
        execute(context, stale, handler, print)
    jobs.heartbeat(context, stale, 0.5)
    assert (row(context).status, row(context).progress) == ("running", 0)
    execute(context, current, saving, print)
    assert (row(context).status, saved(context, job_id)) == ("succeeded", b"2")


def test_an_attempt_that_cannot_begin_logs_the_error_without_its_message(tmp_path, capfd):
    job = jobs.Job("job_1", "PRIVATE", None, {}, attempt=1, crashes=0)
    process = get_context("spawn").Process(
        target=main, args=(Settings(data_dir=tmp_path), job, None)
    )
    process.start()
    process.join()
    logged = capfd.readouterr().err
    assert (process.exitcode, json.loads(logged)["exception"]) == (os.EX_SOFTWARE, "KeyError")
    assert "PRIVATE" not in logged


def test_a_cancelled_job_saves_nothing(context, job_id):
    job = jobs.claim(context, job_id)
    with context.write() as transaction:
        jobs.cancel(transaction, job_id)
    execute(context, job, saving, print)
    assert (row(context).status, saved(context, job_id)) == ("cancelled", None)


def test_asking_to_run_again_is_no_crash(context, job_id):
    reason = Unavailable("busy", "The other side is busy.")
    for seconds in (0, 0, 0, 0, 60):
        execute(
            context, jobs.claim(context, job_id), raising(jobs.RunAgain(seconds, reason)), print
        )
    state = row(context)
    assert (state.status, state.crashes, state.error["code"]) == ("queued", 0, "busy")
    assert jobs.next_due(context) is None
    assert jobs.claim(context, job_id) is None


def test_silent_workers_use_up_the_attempts(context, job_id):
    while jobs.claim(context, job_id):
        jobs.sweep(context)
    assert (row(context).attempt, row(context).error["code"]) == (3, "job_crashed")


@pytest.mark.parametrize(
    ("error", "code"), [(MemoryError(), "out_of_memory"), (KeyError("p017"), "internal_error")]
)
def test_a_failure_while_saving_keeps_nothing_and_gives_a_reason(context, job_id, error, code):
    def save(transaction):
        put_blob(transaction.connection, job_id, "result", b"half")
        raise error

    execute(context, jobs.claim(context, job_id), lambda *_: save, print)
    assert (row(context).error["code"], saved(context, job_id)) == (code, None)
    assert "p017" not in row(context).error["detail"]
