"""Large files, and those in a binary format, are read in a process of their own.

There they cannot hold up a score, their memory goes back to the system when they are done, and a
parser that crashes takes nothing with it.
"""

import multiprocessing
import os
import pickle
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from multiprocessing import forkserver
from typing import Any, Concatenate

import structlog

from anchorline.errors import AnchorlineError, TooLarge
from anchorline.files.formats import spss, workbook
from anchorline.logs import configure_logs
from anchorline.operations.context import Context
from anchorline.settings import Settings

LARGE_BYTES = 2**20
AT_ONCE = 2
_NICENESS = 10  # On a shared machine, scores come first.
_BINARY = (b"\x1f\x8b", b"PAR1", *workbook.SIGNATURES, *spss.SIGNATURES)


log = structlog.get_logger()


def start_offloading(context: Context, preload: list[str]) -> None:
    """Start the server that such processes fork from. Without it, all work stays in its thread."""
    forkserver.set_forkserver_preload(preload)
    forkserver.ensure_running()
    context.offload_slots = threading.Semaphore(AT_ONCE)


def presumed_size(file: bytes) -> int:
    """A binary file counts as large, since a small one may unpack to any size."""
    return LARGE_BYTES if file.startswith(_BINARY) else len(file)


def offload[**P, T](
    function: Callable[Concatenate[Context, P], T],
    size: int,
    context: Context,
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Call a module's function on `size` bytes of input. Its arguments and result must pickle."""
    if context.offload_slots is None or size < LARGE_BYTES:
        return function(context, *args, **kwargs)
    ours, theirs = socket.socketpair()
    processes = multiprocessing.get_context("forkserver")
    process = processes.Process(target=_answer, args=(context.settings, theirs))
    with context.offload_slots, ours:
        with theirs:
            process.start()
        ours.settimeout(limit := context.settings.job_seconds)
        try:
            _send(ours, (function, args, kwargs))
            result, error = _receive(ours)
        except TimeoutError:
            process.kill()
            detail = f"Reading took over {limit:g} s, the limit set by ANCHORLINE_JOB_SECONDS."
            raise TooLarge("out_of_time", detail) from None
        except EOFError, OSError, pickle.UnpicklingError:
            detail = "The data is damaged, or needs more memory than the server has."
            raise TooLarge("reading_failed", detail) from None
    if error:
        raise error
    return result


def enter_background(settings: Settings) -> None:
    """Set up a process that was forked for long work."""
    for number in (signal.SIGINT, signal.SIGTERM):  # Its parent drains before it stops.
        signal.signal(number, signal.SIG_IGN)
    os.nice(_NICENESS)
    configure_logs(settings.log_level)


def _answer(settings: Settings, channel: socket.socket) -> None:
    enter_background(settings)
    function, args, kwargs = _receive(channel)
    with closing(Context(settings)) as context:
        try:
            _send(channel, (function(context, *args, **kwargs), None))
        except AnchorlineError as error:
            _send(channel, (None, error))
        except Exception as error:
            log.error("offload_error", exc_info=error)
            _send(channel, (None, RuntimeError(type(error).__name__)))


def _send(channel: socket.socket, value: Any) -> None:
    with channel.makefile("wb") as stream:
        pickle.dump(value, stream, protocol=5)  # Streams large values without a copy.


def _receive(channel: socket.socket) -> Any:
    with channel.makefile("rb") as stream:
        return pickle.load(stream)
