import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorline.irt.arrays import put_columns, take_columns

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
