"""Tells Celery workers about jobs. A message holds only an id, and may be lost or repeated."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import structlog
lazy from celery import Celery

from anchorline.settings import Settings

TASK = "anchorline.run_job"

log = structlog.get_logger()


def celery_app(settings: Settings) -> Any:
    assert settings.broker_url
    app = Celery("anchorline", broker=settings.broker_url.get_secret_value(), set_as_current=False)
    app.conf.update(task_default_queue="anchorline", task_ignore_result=True)
    return app


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sender = ThreadPoolExecutor(1, "broker")

    @cached_property
    def _app(self) -> Any:
        app = celery_app(self._settings)
        app.conf.update(
            task_publish_retry=False,
            broker_transport_options={
                "socket_timeout": 1,
                "socket_connect_timeout": 1,
                "max_retries": 0,
            },
        )
        return app

    def warm_up(self) -> None:
        self._sender.submit(lambda: self._app.amqp.producer_pool)

    def send(self, job_ids: Sequence[str]) -> None:
        """Give up at the first failure: the sweep offers every waiting job again."""
        try:
            for job_id in job_ids:
                self._app.send_task(TASK, args=[job_id])
        except Exception as error:
            log.warning("broker_unavailable", exception=type(error).__name__)

    def send_soon(self, job_ids: Sequence[str]) -> None:
        self._sender.submit(self.send, job_ids)

    def close(self) -> None:
        self._sender.shutdown()
