"""The worker on Celery. Its threads only watch over the runner's processes."""

import structlog
from celery import signals

from anchorline.operations.broker import TASK, celery_app
from anchorline_workers.runner import Runner

log = structlog.get_logger()


def consume(runner: Runner) -> None:
    """Run the jobs that messages name until told to stop, then drain."""
    settings = runner.context.settings
    app = celery_app(settings)
    # Messages are acknowledged on receipt: the lease, and not Redis, recovers a lost job.
    app.conf.update(
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
    )

    def run_job(job_id: str) -> None:
        if job := runner.claim(job_id):
            runner.run(job)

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
