"""How loops over tiles use the processor's cores and memory.

A tile's matrix products are too small for BLAS to share out: its threads only spin. Where tiles are
independent, each core takes whole tiles instead.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found.)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_MOST_THREADS = 4  # Between NumPy's calls a thread holds the interpreter's lock.
_LARGE_BLOCK = 8 << 20
_CONTROLLER = ThreadpoolController()


def working_on_tiles() -> Any:
    """The context manager for a loop over tiles."""
    # glibc hands freed memory back to the system until it has seen a block this large freed, and
    # every tile's arrays would be faulted in anew, which doubles the time of a fit.
    np.empty(_LARGE_BLOCK, np.uint8)
    return _CONTROLLER.limit(limits=1, user_api="blas")


def on_all_cores(work: Callable[[T], None], tasks: Iterator[T]) -> None:
    """Do each task in whichever thread is free. Tasks are made only as they are needed."""
    lock = threading.Lock()

    def take() -> T | None:
        with lock:
            return next(tasks, None)

    def drain(_: int) -> None:
        while (task := take()) is not None:
            work(task)

    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(drain, range(threads)))
