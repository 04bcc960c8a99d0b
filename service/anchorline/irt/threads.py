"""How loops over tiles use the processor's cores and memory.

A tile's matrix products are too small for BLAS to share out: its threads only spin, and take the
cores from other jobs. Each core takes whole tiles instead.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found.)
from threadpoolctl import ThreadpoolController

_THREADS = min(os.cpu_count() or 1, 4)  # Between NumPy's calls a thread holds the interpreter.
_PERSONS_FOR_THREADS = 8000
_LARGE_BLOCK = 8 << 20
_LARGE_MATRIX = 1500
_BLAS = ThreadpoolController().select(user_api="blas").lib_controllers
_OWNER = threading.RLock()
_FOUND: list[int] = []  # BLAS's threads before each of the owner's nested limits.


@contextmanager
def _blas_threads(most: int | None) -> Iterator[None]:
    """Limit BLAS's threads, or with None lift the limits that were set here.

    A limit holds for the whole process, so one thread sets it at a time and others leave it alone.
    They would take its limit for the setting to put back.
    """
    if not _OWNER.acquire(blocking=False):
        yield
        return
    found = [library.get_num_threads() for library in _BLAS]
    _FOUND.append(min(found, default=1))
    try:
        for library in _BLAS:
            library.set_num_threads(most or _FOUND[0])
        yield
    finally:
        for library, threads in zip(_BLAS, found, strict=True):
            library.set_num_threads(threads)
        _FOUND.pop()
        _OWNER.release()


def working_on_tiles() -> AbstractContextManager[None]:
    """The context manager for a loop over tiles."""
    # glibc hands freed memory back to the system until it has seen a block this large freed, and
    # every tile's arrays would be faulted in anew, which doubles the time of a fit.
    np.empty(_LARGE_BLOCK, np.uint8)
    return _blas_threads(1)


def working_on_matrix(rows: int) -> AbstractContextManager[None]:
    """The context manager that gives BLAS its threads back, if a square matrix is worth them."""
    return _blas_threads(None) if rows >= _LARGE_MATRIX else nullcontext()


def each_tile[T, R](work: Callable[[T], R], tiles: Iterable[T], persons: int) -> Iterator[R]:
    """`map`, on all cores if the tiles hold enough `persons`.

    Results come in order, so sums of them do not depend on the cores. Few wait in memory.
    """
    if persons < _PERSONS_FOR_THREADS or _THREADS == 1:
        yield from map(work, tiles)
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(work, tiles, buffersize=_THREADS + 1)
