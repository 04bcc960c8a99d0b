"""Runs jobs, each in a process of its own, so that no job can take the worker down with it."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import psutil
import structlog

from anchorline.errors import AnchorlineError, Unavailable
from anchorline.operations import jobs
from anchorline.operations.context import Context
from anchorline.operations.jobs import Job
from anchorline_workers import attempt

TICK_SECONDS = 0.25
# The last is imported only where it is used, which would be again in each job.
_PRELOAD = ["anchorline.operations.preload", attempt.__name__, "arviz_stats.base"]

log = structlog.get_logger()


class Runner:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.stopping = threading.Event()
        self._drain_until = float("inf")
        self._running: list[Job] = []
        self._megabytes = context.settings.job_megabytes or psutil.virtual_memory().total * 3 >> 22
        self._processes = multiprocessing.get_context("forkserver")

    def start(self) -> None:
        """Warm up the server that job processes fork from, and begin to sweep."""
        threads = max(1, (os.cpu_count() or 1) // self.context.settings.job_processes)
        os.environ.setdefault("OMP_NUM_THREADS", str(threads))
        self._processes.set_forkserver_preload(_PRELOAD)
        # Wait for its imports now, and not while holding a lease.
        trial = self._processes.Process()
        trial.start()
        trial.join()
        threading.Thread(target=self._sweep, daemon=True).start()

    def drain(self) -> None:
        """Take no more jobs, and hand back those that do not finish in the time allowed."""
        deadline = time.monotonic() + self.context.settings.drain_seconds
        self._drain_until = min(self._drain_until, deadline)
        self.stopping.set()

    def claim(self, job_id: str) -> Job | None:
        with suppress(Unavailable):
            return None if self.stopping.is_set() else jobs.claim(self.context, job_id)
        return None

    def run(self, job: Job) -> None:
        """Returns when the job's process is gone. In an outage, the sweep recovers the job."""
        reports, sender = self._processes.Pipe(duplex=False)
        arguments = (self.context.settings, job, sender)
        process = self._processes.Process(target=attempt.main, args=arguments)
        with reports, suppress(Unavailable):
            with sender:
                process.start()
            self._running.append(job)
            log.info("job_started", job=job.id, attempt=job.attempt, pid=process.pid)
            try:
                self._supervise(job, process, reports)
            finally:
                self._running.remove(job)
                process.kill()
                process.join()
                process.close()

    def _supervise(self, job: Job, process: BaseProcess, reports: Connection) -> None:
        context = self.context
        started = renewed = time.monotonic()
        progress = 0.0
        while True:
            process.join(TICK_SECONDS)
            if process.exitcode is not None:
                if process.exitcode:
                    jobs.crashed(context, job, _cause_of_exit(process.exitcode))
                return None
            moment = time.monotonic()
            if excess := self._excess(process, moment - started):
                process.kill()
                return jobs.fail(context, job, excess)
            if moment > self._drain_until:
                process.kill()
                return jobs.postpone(context, job)
            latest = _latest(reports, progress)
            with suppress(Unavailable):  # The job goes on through a short outage.
                if not jobs.holds(context, job):
                    return None
                if latest > progress or moment - renewed > context.settings.lease_seconds / 4:
                    jobs.heartbeat(context, job, latest)
                    renewed = moment
            progress = latest

    def _excess(self, process: BaseProcess, seconds: float) -> AnchorlineError | None:
        if seconds > (limit := self.context.settings.job_seconds):
            detail = f"The job ran for over {limit:g} s, the limit set by ANCHORLINE_JOB_SECONDS."
            return AnchorlineError("out_of_time", detail)
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(process.pid).memory_info().rss > self._megabytes << 20:
                return AnchorlineError(
                    "out_of_memory",
                    f"The job needed more than {self._megabytes:,} MB of memory, "
                    "the limit set by ANCHORLINE_JOB_MEGABYTES.",
                )
        return None

    def _sweep(self) -> None:
        settings = self.context.settings
        while not self.stopping.wait(settings.sweep_seconds):
            try:
                jobs.sweep(self.context)
                # While all are busy, repeated messages would pile up ahead of later jobs.
                if len(self._running) < settings.job_processes:
                    jobs.offer_again(self.context)
                if settings.health_file:
                    settings.health_file.touch()
            except Unavailable:
                pass
            except Exception as error:
                log.error("sweep_error", exc_info=error)


def _latest(reports: Connection, progress: float) -> float:
    with suppress(EOFError):
        while reports.poll():
            progress = reports.recv()
    return progress


def _cause_of_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, as happens when the machine runs out of memory"
    if code < 0:
        return f"its process ended with signal {-code} ({signal.strsignal(-code)})"
    if code == os.EX_TEMPFAIL:
        return "the database was unavailable or full"
    return f"its process ended with exit code {code}; the worker's log has details"
