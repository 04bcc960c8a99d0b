import gzip
import io
import tracemalloc
import zipfile
import zlib

import polars as pl
import pytest
import xlsxwriter

from anchorline.files import limits
from tests.support.response_files import WRITERS, parquet, refusal


def test_a_gzip_bomb_is_refused_without_being_held(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 50 << 20)
    bomb = gzip.compress(bytes(1 << 20)) * 10_000
    tracemalloc.start()
    error = refusal(bomb)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert error.status == 413
    assert peak < 5 << 20


def test_a_zip_bomb(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1 << 20)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", bytes(2 << 20))
    assert refusal(file.getvalue()).status == 413


def test_one_far_cell_in_a_workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "q1")
        sheet.write("XFD1048576", 1)
    assert refusal(file.getvalue()).status == 413


def test_parquet_that_repeats_one_long_text():
    frame = pl.select(
        q1=pl.repeat(1, 20_000), note=pl.repeat("x" * 100_000, 20_000).cast(pl.Categorical)
    )
    assert refusal(parquet(frame)).status == 413


@pytest.mark.parametrize("name", ["csv", "excel", "parquet", "json"])
@pytest.mark.parametrize("limit", ["MAX_PERSONS", "MAX_CELLS", "MAX_COLUMNS", "MAX_BYTES"])
def test_every_format_keeps_the_limits(monkeypatch, name, limit):
    data = WRITERS[name](pl.DataFrame({"q1": [1] * 9, "q2": "A", "q3": 2}))
    monkeypatch.setattr(limits, limit, 2)
    assert refusal(data).code == "file_too_large"


def test_free_text_in_an_item_column():
    text = "q1\n" + "".join(f"essay{n}\n" for n in range(300))
    assert refusal(text, purpose="scoring").code == "too_many_answers"


def test_a_zip_that_understates_its_size():
    file = io.BytesIO(WRITERS["excel"](pl.DataFrame({"q1": [1]})))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(1 << 20))
        member = archive.getinfo("xl/more.xml")
        member.file_size, member.CRC = 10, zlib.crc32(bytes(10))
    assert refusal(file.getvalue()).code == "unreadable_file"
