"""How loops over tiles use the processor's cores and memory.

A tile's matrix products are too small for BLAS to share out: its threads only spin, and take the
cores from other jobs. Each core takes whole tiles instead.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found.)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_THREADS = min(os.cpu_count() or 1, 4)  # Between NumPy's calls a thread holds the interpreter.
_PERSONS_FOR_THREADS = 8000
_LARGE_BLOCK = 8 << 20
_LARGE_MATRIX = 1500
_BLAS = ThreadpoolController().select(user_api="blas")
_BLAS_THREADS = min((library["num_threads"] for library in _BLAS.info()), default=1)


def working_on_tiles() -> Any:
    """The context manager for a loop over tiles."""
    # glibc hands freed memory back to the system until it has seen a block this large freed, and
    # every tile's arrays would be faulted in anew, which doubles the time of a fit.
    np.empty(_LARGE_BLOCK, np.uint8)
    return _BLAS.limit(limits=1)


def working_on_matrix(rows: int) -> Any:
    """The context manager that gives BLAS its threads back, if a square matrix is worth them."""
    return _BLAS.limit(limits=_BLAS_THREADS) if rows >= _LARGE_MATRIX else nullcontext()


def each_tile(work: Callable[[T], R], tiles: Iterable[T], persons: int) -> Iterator[R]:
    """`map`, on all cores if the tiles hold enough `persons`.

    Results come in order, so sums of them do not depend on the cores. Few wait in memory.
    """
    if persons < _PERSONS_FOR_THREADS or _THREADS == 1:
        yield from map(work, tiles)
        return
    waiting: deque[Future[R]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for tile in tiles:
            waiting.append(pool.submit(work, tile))
            if len(waiting) > _THREADS + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
