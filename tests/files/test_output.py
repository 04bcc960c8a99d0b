import csv
import io
import zipfile

import polars as pl
import pytest

from anchorline.errors import Conflict
from anchorline.files.output import to_csv, to_xlsx
from anchorline.files.responses import to_frame
from anchorline.files.tables import read_table
from anchorline.responses.storage import dump, load
from tests.support.response_files import BOOKLETS, bank_of, read

IDS = ["=1+1", "+1", "-1", "@a", "'=b", "{=c}", "00017", "https://example.org"]
FRAME = pl.DataFrame({"=id": IDS, "^score$": -1.5, "level": pl.Series(IDS, dtype=pl.Enum(IDS))})


def test_csv_text_is_no_formula_and_numbers_stay_numbers():
    header, *lines = csv.reader(io.StringIO(to_csv(FRAME).decode()))
    assert header == ["'=id", "^score$", "level"]
    guarded = ["'=1+1", "'+1", "'-1", "'@a", "''=b", *IDS[5:]]
    assert lines == [[name, "-1.5", name] for name in guarded]


def test_a_workbook_has_no_formulas_or_links():
    sheet = zipfile.ZipFile(io.BytesIO(to_xlsx({"s": FRAME}))).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"hyperlink" not in sheet


@pytest.mark.parametrize("data", [to_csv(FRAME), to_xlsx({"s": FRAME})], ids=["csv", "xlsx"])
def test_output_reads_back_as_it_was(data):
    table = read_table(data)
    assert table.header == tuple(FRAME.columns)
    assert table.cells["0"].to_list() == IDS


def test_a_stored_dataset_downloads_as_a_file_that_uploads_again():
    bank = bank_of(booklets=BOOKLETS)
    text = "person,booklet,q1,q2,q3,w\n=a,1,1,9,,2.5\n007,2,,B,8,\nc,2,,,3,1\n"
    stored = load(dump(read(text, bank, omitted="9", not_reached="8").responses))
    assert to_frame(stored).rows() == [
        ("=a", "1", "1", "omitted", None, "2.5"),
        ("007", "2", None, "B", "not_reached", None),
        ("c", "2", None, None, "3", "1"),
    ]
    again = read(to_csv(to_frame(stored)), bank).responses
    assert to_frame(again).equals(to_frame(stored))


def test_a_later_storage_format_is_refused():
    data = dump(read("q1\n1\n").responses)
    with pytest.raises(Conflict):
        load(data[:7] + b"\x02" + data[8:])


def test_kept_numbers_stay_numbers_and_ids_stay_text():
    frame = pl.DataFrame({"person": ["-1", "2"], "z": ["-1.5", None], "note": ["-1", "-1+1"]})
    assert to_csv(frame) == b"person,z,note\n'-1,-1.5,'-1\n2,,'-1+1\n"
