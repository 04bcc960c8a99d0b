"""One attempt at a job, in a process of its own."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import closing
from multiprocessing.connection import Connection

import structlog

from anchorline.errors import AnchorlineError, Unavailable
from anchorline.operations import jobs
from anchorline.operations.context import Context
from anchorline.operations.handlers import Handler, find_handlers
from anchorline.operations.jobs import Job, RunAgain
from anchorline.operations.offload import enter_background
from anchorline.settings import Settings

log = structlog.get_logger()


def main(settings: Settings, job: Job, reports: Connection) -> None:
    """Run the job, sending its progress through `reports`. The worker decides when to stop it."""
    enter_background(settings)
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    reported = 0.0

    def progress(share: float) -> None:
        nonlocal reported
        if share >= reported + 0.01:
            reported = float(share)
            reports.send(reported)

    with closing(Context(settings)) as context:
        try:
            execute(context, job, find_handlers()[job.kind], progress)
        except Unavailable as error:
            log.warning("job_interrupted", job=job.id, code=error.code)
            raise SystemExit(os.EX_TEMPFAIL) from None
        except Exception as error:  # Python would print its message, which may quote responses.
            log.error("job_error", job=job.id, exc_info=error)
            raise SystemExit(os.EX_SOFTWARE) from None


def execute(
    context: Context, job: Job, handler: Handler, progress: Callable[[float], None]
) -> None:
    """Run a handler and record how it ended."""
    try:
        jobs.succeed(context, job, handler(context, job, progress))
    except RunAgain as request:
        jobs.postpone(context, job, request.seconds, request.reason)
    except Unavailable:
        raise
    except AnchorlineError as error:
        jobs.fail(context, job, error)
    except MemoryError:
        jobs.fail(context, job, AnchorlineError("out_of_memory", "The job ran out of memory."))
    except Exception as error:
        log.error("job_error", job=job.id, exc_info=error)
        detail = f"The job met an unexpected {type(error).__name__}. The worker's log has details."
        jobs.fail(context, job, AnchorlineError("internal_error", detail))


def _exit_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker
    worker.join()
    os._exit(1)
