import gzip
import io
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from anchorline.errors import TooLarge
from anchorline.files import limits
from anchorline.files.formats.parquet import open_parquet
from tests.support.exports import zipped
from tests.support.response_files import WRITERS, parquet, refusal, rows

NOTE = "x" * 5000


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


def test_a_zipped_table_counts_at_its_full_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    assert "after decompression" in refusal(zipped({"a.csv": "q1\n" + "1\n" * 500})).detail


def test_one_far_cell_in_a_workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "q1")
        sheet.write("XFD1048576", 1)
    assert refusal(file.getvalue()).status == 413


def refused_in_little_memory(data):
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(refusal, data)
        while not wait([reading], 0.005).done:
            peak = max(peak, process.memory_info().rss)
    assert peak - before < 300 << 20
    return reading.result()


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum([NOTE])], ids=range(3))
def test_parquet_that_repeats_one_long_text(kind):
    frame = pl.DataFrame({"q1": [1], "note": pl.Series([NOTE], dtype=kind)})[[0] * 400_000]
    assert "after decompression" in refused_in_little_memory(parquet(frame)).detail


def test_parquet_that_stores_texts_as_changes(monkeypatch):
    def written(times):
        file, part = io.BytesIO(), pa.table({"q1": [1] * 1000, "note": [NOTE] * 1000})
        style = {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}
        pq.write_table(pa.concat_tables([part] * times), file, **style)
        return file.getvalue()

    monkeypatch.setattr(limits, "MAX_BYTES", 50 << 20)
    assert "after decompression" in refused_in_little_memory(written(200)).detail
    assert rows(written(1))[-1] == ("1000", "1", NOTE)


def test_parquet_with_too_many_rows_is_refused_by_its_footer(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(TooLarge, match="more than 2 rows"):
        open_parquet(parquet(pl.DataFrame({"q1": [1, 0, 1]})))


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
