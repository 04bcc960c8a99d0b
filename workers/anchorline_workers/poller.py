"""The worker without a broker: it polls the jobs table."""

import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import structlog

from anchorline.errors import Unavailable
from anchorline.operations import jobs
from anchorline_workers.runner import Runner

POLL_SECONDS = 0.04

log = structlog.get_logger()


def poll(runner: Runner) -> None:
    """Run jobs until told to stop, then drain."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=runner.drain).start())
    slots = runner.context.settings.job_processes
    running: set[Future[None]] = set()
    log.info("worker_ready")
    with ThreadPoolExecutor(slots) as pool:
        while not runner.stopping.is_set():
            for ended in [future for future in running if future.done()]:
                running.remove(ended)
                if error := ended.exception():
                    log.error("worker_error", exc_info=error)
            if len(running) < slots and (job := _claim_next(runner)):
                running.add(pool.submit(runner.run, job))
            else:
                runner.stopping.wait(POLL_SECONDS)


def _claim_next(runner: Runner) -> jobs.Job | None:
    with suppress(Unavailable):
        if job_id := jobs.next_due(runner.context):
            return runner.claim(job_id)
    return None
