import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.special import logsumexp

from anchorline.irt.arrays import bring_into_range, put_columns, take_columns

BLOCKS = st.lists(
    st.tuples(st.integers(0, 5), st.integers(1, 30)), max_size=5, unique_by=lambda b: b[0]
)


@settings(derandomize=True)
@given(BLOCKS)
def test_columns_copied_by_runs_are_those_that_indexing_gives(blocks):
    columns = np.array([30 * block + k for block, size in blocks for k in range(size)], np.intp)
    table = np.arange(3 * 180).reshape(3, 180)

    taken = take_columns(table, columns)
    assert taken.tolist() == table[:, columns].tolist()
    assert not np.shares_memory(taken, table)

    expected = table.copy()
    expected[:, columns] = -taken
    put_columns(table, columns, -taken)
    assert table.tolist() == expected.tolist()


@settings(derandomize=True)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-2000, 2000)))
def test_rows_in_range_have_the_sum_of_exponentials_that_scipy_finds(logs):
    expected = logsumexp(logs, axis=1)
    shift = bring_into_range(logs)
    np.testing.assert_allclose(np.log(np.exp(logs).sum(axis=1)) + shift, expected, atol=1e-9)
