"""A worker: on Celery when a broker is set, and otherwise polling the database."""

import os
import signal
import sys
import threading
from contextlib import closing

from anchorline.logs import configure_logs
from anchorline.operations.context import Context
from anchorline.settings import Settings
from anchorline_workers.runner import Runner
lazy from anchorline_workers.celery_worker import consume
lazy from anchorline_workers.poller import poll


def _stop_with_service() -> None:
    """The embedded service holds this process's input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    settings = Settings()
    configure_logs(settings.log_level)
    if "--embedded" in sys.argv:
        threading.Thread(target=_stop_with_service, daemon=True).start()
    with closing(Context(settings)) as context:
        runner = Runner(context)
        runner.start()
        if settings.broker_url:
            consume(runner)
        else:
            poll(runner)


if __name__ == "__main__":
    main()
