"""A file's cells are the same however it is cut into batches, and however each is parsed."""

import threading

import polars as pl
import pytest

from anchorline.files.formats import delimited
from anchorline.files.options import ReadOptions
from anchorline.files.responses.cells import EMPTY
from anchorline.files.responses.columns import find_columns
from anchorline.files.responses.wide import collect_wide
from anchorline.files.source import read_ahead
from anchorline.files.tables import open_table
from tests.support.response_files import bank_of, read, refusal, rows

BANK = bank_of(
    [{"id": "q1"}, {"id": "q2", "key": {"A": 0, "B": 1}}, {"id": "q3", "key": {"3": 1, "1": 0}}]
)
NEAR_DIGITS = ["01", "1.0", " 1", "1 ", "+1", "-0", " ", "+", "10", "253", "256", "NA", "\u0661"]


@pytest.fixture(params=[16, 1 << 20])
def any_batches(request, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", request.param)


def opened(text):
    return open_table(text.encode(), ["person"], ReadOptions())


def cells_of(text):
    """Each item's cells as typed."""
    source = opened(text)
    cells = collect_wide(source, find_columns(source, BANK, ReadOptions()), BANK, scored=False)
    return [[None if c == EMPTY else item.texts[c] for c in item.codes] for item in cells.items]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("cell", [*NEAR_DIGITS, "9", "0"])
def test_a_cell_in_the_last_row_stays_as_typed(any_batches, cell, end):
    lines = ["person,q1,q2,q3", "José,1,A,3", "", "b,0", "c,,B,1,,", f"O'Neil,{cell},,7"]
    assert cells_of(end.join(lines)) == [
        ["1", "0", None, cell],
        ["A", None, "B", None],
        ["3", None, "1", "7"],
    ]


def test_quotes_do_not_hide_a_longer_number(any_batches):
    text = 'person,q1\n"a,""b""","1"\nc,01\n"d\ne",0\n'
    assert cells_of(text) == [["1", "01", "0"]]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_plain_digits_are_parsed_as_numbers(end):
    text = end.join(["person,q1,q2,note", "'=José,1,A,x", "", "b,9", "c,,B,y,,"])
    letters = pl.Enum(["A", "B"])
    (batch,) = opened(text).batches({1: pl.Enum(["0", "1"]), 2: letters})
    assert batch.dtypes[:4] == [pl.String, pl.UInt8, letters, pl.String]
    assert batch["0"][0] == "=José"


def test_a_bad_digit_after_many_good_rows(any_batches):
    text = "person,q1,q3\n" + "".join(f"p{n},{n % 2},3\n" for n in range(40)) + "last,1,2"
    (fault,) = refusal(text, BANK).faults
    assert (fault.code, fault.row, fault.column) == ("unknown_answer", 42, "q3")


def test_a_long_file_keeps_each_items_own_answers(any_batches):
    text = "person,item,response\na,q3,3\nb,q2,B\na,q1,\nb,Q3,1\na,q2,A\nb,q1,0\n"
    assert read(text, BANK).responses.answers == (("0",), ("A", "B"), ("1", "3"))
    assert rows(text, BANK) == [("a", None, "A", "3"), ("b", "0", "B", "1")]
    assert refusal(text + "a,Q1,\n", BANK).code == "repeated_response"


def test_reading_ahead_keeps_an_error_in_its_place():
    def parts():
        yield from (0, 1)
        raise KeyError

    ahead = read_ahead(parts())
    assert (next(ahead), next(ahead)) == (0, 1)
    with pytest.raises(KeyError):
        next(ahead)


def test_nothing_is_read_beside_a_part_that_forbids_it():
    parts = iter(range(4))
    ahead = read_ahead(parts, beside=lambda part: part > 0)
    assert (next(ahead), next(parts), list(ahead)) == (0, 1, [2, 3])


def test_a_refused_file_leaves_no_thread(any_batches):
    before = set(threading.enumerate())
    text = "person,item,response\n,q1,1\n" + "a,q1,1\n" * 20
    assert refusal(text).code == "missing_person"
    assert set(threading.enumerate()) <= before
