from hypothesis import given
from hypothesis import strategies as st

from anchorline.report.svg import Plot, span, ticks


@given(st.lists(st.floats(-1e12, 1e12), max_size=5))
def test_any_values_get_an_axis_that_holds_them(values):
    low, high = span(values)
    assert all(low < value < high for value in values)
    assert 1 <= len(ticks((low, high), 6)) <= 7


def test_a_line_breaks_where_it_has_no_value_or_leaves_the_plot():
    plot = Plot("t", (0, 4), (0, 1), size=(136, 126))
    plot.line(range(5), [0, 1, None, 2, 0.5])
    assert 'd="M24 108L49 8M124 58"' in plot.__html__()


def test_labels_that_would_cover_each_other_are_moved_and_then_left_out():
    plot = Plot("t", (0, 1), (0, 1))
    for _ in range(10):
        plot.label(0.5, 0.5, "same")
    places = [mark for mark in plot.__html__().split("<text") if ">same<" in mark]
    assert len(places) == len({place.split(">")[0] for place in places}) == 6
