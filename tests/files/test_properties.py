from contextlib import suppress
from unittest.mock import patch

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorline.errors import AnchorlineError
from anchorline.files.formats import delimited
from anchorline.files.responses import to_frame
from anchorline.responses.storage import dump, load
from tests.support.response_files import WRITERS, read

ids = st.text('aZ09é,;"\n -', max_size=6).map(lambda text: f"p{text}x")
answers = st.tuples(*(st.sampled_from([None, *texts]) for texts in ("019", "ABC9", "01239")))
sittings = st.dictionaries(ids, answers, min_size=1, max_size=12)


def frame_of(sitting):
    schema = dict.fromkeys(["person", "q1", "q2", "q3"], pl.String)
    return pl.DataFrame([(name, *cells) for name, cells in sitting.items()], schema, orient="row")


@settings(max_examples=120)
@given(sittings, st.sampled_from(list(WRITERS)), st.booleans(), st.integers(8, 200), st.randoms())
def test_any_sitting_survives_any_format_shape_and_batch_size(sitting, name, long, size, random):
    frame = frame_of(sitting)
    if long:
        frame = frame.unpivot(index="person", variable_name="item", value_name="response")
        frame = frame.sample(fraction=1, shuffle=True, seed=random.randrange(100))
    data = WRITERS[name](frame.select(random.sample(frame.columns, frame.width)))
    with patch.object(delimited, "_CHUNK_BYTES", size):
        upload = read(data, purpose="scoring", omitted="9", all_given=True)
    found = to_frame(load(dump(upload.responses))).select("person", "q1", "q2", "q3").rows()
    assert {person: cells for person, *cells in found} == {
        person: ["omitted" if cell == "9" else cell for cell in cells]
        for person, cells in sitting.items()
    }


@settings(max_examples=150)
@given(sittings, st.sampled_from(list(WRITERS)), st.integers(0, 10**6), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(sitting, name, place, noise):
    data = WRITERS[name](frame_of(sitting))
    place %= len(data)
    with suppress(AnchorlineError):
        read(data[:place] + noise + data[place + 2 :], omitted="9")


@settings(max_examples=150)
@given(st.sampled_from(["", "q1,q2\n", "id,item,resp\n"]), st.text('q12A,;" \t\r\n', max_size=30))
def test_any_text_is_read_or_refused(header, text):
    with suppress(AnchorlineError):
        read(header + text)
