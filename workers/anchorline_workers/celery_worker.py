"""The worker on Celery. Its threads only watch over the runner's processes."""

from typing import Any

import structlog
from celery import bootsteps, signals

from anchorline.operations.broker import TASK, celery_app
from anchorline_workers.runner import Runner

WAKE_SECONDS = 0.02

log = structlog.get_logger()


class _KeepAwake(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery's loop sleeps for seconds while every thread is busy, and no thread can wake it."""

    _timer: Any = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(WAKE_SECONDS, lambda: None)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()


def consume(runner: Runner) -> None:
    """Run the jobs that messages name until told to stop, then drain."""
    settings = runner.context.settings
    app = celery_app(settings)
    # Messages are acknowledged on receipt: the lease, and not Redis, recovers a lost job.
    app.conf.update(
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
    )

    def run_job(job_id: str) -> None:
        if job := runner.claim(job_id):
            runner.run(job)

    app.steps["consumer"].add(_KeepAwake)
    app.task(name=TASK)(run_job)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps the product's own format.
    signals.worker_ready.connect(lambda **_: log.info("worker_ready"), weak=False)
    signals.worker_shutting_down.connect(lambda **_: runner.drain(), weak=False)
    app.Worker(
        pool_cls="threads",
        concurrency=settings.job_processes,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
