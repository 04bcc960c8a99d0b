import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from anchorline.irt.threads import each_tile, working_on_matrix, working_on_tiles


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_callers_that_overlap_leave_blas_as_they_found_it(request):
    request.addfinalizer(threadpool_limits(2).restore_original_limits)
    with ThreadPoolExecutor(1) as other:
        with working_on_tiles():
            second = other.submit(working_on_tiles).result()
            other.submit(second.__enter__).result()
            assert blas_threads() == {1}
        other.submit(second.__exit__, None, None, None).result()
    assert blas_threads() == {2}


@pytest.mark.parametrize("allowed", [1, 2])
def test_a_large_matrix_gets_the_threads_that_the_caller_allows(allowed):
    with threadpool_limits(allowed), working_on_tiles():
        with working_on_matrix(10_000):
            assert blas_threads() == {allowed}
        assert blas_threads() == {1}


def test_a_failing_tile_stops_the_loop_before_the_rest_are_begun(monkeypatch):
    monkeypatch.setattr("anchorline.irt.threads._THREADS", 2)
    begun, last_begun = [], threading.Event()

    def work(tile):
        begun.append(tile)
        if tile == 6:
            last_begun.set()
        if tile == 3:  # An earlier failure would cancel whichever tiles happen to be waiting.
            last_begun.wait(30)
        return 1 / (tile - 3)

    with pytest.raises(ZeroDivisionError):
        list(each_tile(work, range(100), persons=10**6))
    assert sorted(begun) == list(range(7))
