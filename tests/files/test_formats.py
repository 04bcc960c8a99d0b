import gzip
import io
import json
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from anchorline.files.formats import delimited
from anchorline.files.output import to_xlsx
from anchorline.files.tables import read_sheets, read_table
from tests.support.exports import zipped
from tests.support.response_files import WRITERS, bank_of, parquet, read, refusal, rows, spss

FRAME = pl.DataFrame(
    {
        "person": ["00017", "José", "c"],
        "q1": [1.0, 0.0, None],
        "q2": ["B", None, "A"],
        "q3": [3, 0, None],
        "weight": [1.5, 1234.567890123456, 2.0],
    }
)
ROWS = [
    ("00017", "1", "B", "3", "1.5"),
    ("José", "0", None, "0", "1234.567890123456"),
    ("c", None, "A", None, "2"),
]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_responses(name):
    assert rows(WRITERS[name](FRAME)) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "person,q1,q2\na,1,B\nb,0,\n",
        " Person , Q1 ,q2\n a , 1.0 , b \n,,\n\n b ,0,NA",
        'person;q1;q2\r\na;1,0;"B"\r\nb;0,00;.\r\n;;\r\n',
        "sep=|\nperson|q1|q2|\na|1|B|\nb|0||\n",
        'person, "q1", "q2"\n"a" , 1, "B" \nb, 0, ""\n',
        "person,q1,q2\na,1,B,,\nb,0\n",
        '"person" "q1" "q2"\n"1" "a" 1 "B"\n"2" "b" 0 NA\n',
        ",q1,q2\na,1,B\nb,0,\n",
        "person,q1,q2\na,TRUE,B\nb,FALSE,\n",
        "id,item,resp,rt\na,q1,1,3.2\nb,Q1,0,4\na,q2,B,9\n,,,\n",
        "Answers by person to q1 and q2 and q3\nid,item,resp\na,q1,1\nb,q1,0\na,q2,B\n",
        json.dumps({"person": ["a", "b"], "q1": [1, 0], "q2": ["B", None]}),
        '{"persons": [{"id": "a", "responses": {"q1": 1, "q2": "B"}}, {"id": "b", "q1": 0}]}',
        '{"person":{"0":"a","1":"b"},"q1":{"0":1.0,"1":0.0},"q2":{"1":null,"0":"B"}}',
        '{"q1":{"a":1,"b":0},"q2":{"a":"B","b":null}}',
        '{"a":{"q1":1,"q2":"B"},"b":{"q1":0,"q2":null}}',
        '{"columns":["q1","q2"],"index":["a","b"],"data":[[1,"B"],[0,null]]}',
        '{"columns":["person","q1","q2"],"index":[0,1],"data":[["a",1,"B"],["b",0,null]]}',
        '{"columns":["person","q1","q2"],"data":[["a",1,"B"],["b",0,null]]}',
    ],
)
def test_ways_of_typing_one_table(text):
    assert rows(text) == [("a", "1", "B"), ("b", "0", None)]


def test_a_file_without_a_header_needs_its_columns_named():
    assert "'columns'" in refusal("a,1,B\nb,0,A\n").detail
    assert rows("a,1,B\nb,0,A\n", columns="person,q1,q2") == [("a", "1", "B"), ("b", "0", "A")]
    assert refusal("a,1,B\n", columns="person,q1").code == "wrong_column_count"


@pytest.mark.parametrize("name", ["csv", "excel"])
def test_a_zip_archive_of_one_file(name):
    files = {"data/": "", "data/spring": WRITERS[name](FRAME), "__MACOSX/data/._spring": "\0"}
    assert rows(zipped(files)) == ROWS
    assert "archive of one file" in refusal(zipped(files | {"autumn.csv": "q1\n1"})).detail
    assert refusal(zipped(files)[:-30]).code == "unreadable_file"


def test_a_json_frame_is_never_read_sideways():
    bank = bank_of([{"id": "1"}, {"id": "2"}])
    frame = {"1": {"1": 1, "2": 1}, "2": {"1": 0, "2": 0}}
    assert refusal(json.dumps(frame), bank).code == "ambiguous_json"
    named = {"person": {"1": "a", "2": "b"}} | frame
    assert rows(json.dumps(named), bank) == [("a", "1", "0"), ("b", "1", "0")]
    assert rows('{"responses": {"1": 1, "2": 0}}', bank) == [("1", "1", "0")]


def test_fixed_width():
    text = "007 1B3\r\nJosé A\r\n\r\n"
    expected = [("007", "1", "B", "3"), ("José", None, "A", None)]
    assert rows(text, layout="person:1-4,items:5-7") == expected
    assert rows(text, layout="person:1-4,q1:5,items:6-7", items="q2,q3") == expected
    for layout in ("person:1-5,items:5-7", "items:4-7", "person", "q1:3-2"):
        assert refusal(text, layout=layout).code == "invalid_layout"


def test_spss_missing_codes_must_be_given_a_meaning(tmp_path):
    frame = pl.DataFrame({"person": [1.0, 2.0], "q3": [2.0, 3.0], "weight": [1.5, 999.0]})
    data = spss(
        frame,
        tmp_path,
        missing_ranges={"q3": [3], "weight": [{"lo": 900, "hi": 1000}]},
        variable_value_labels={"q3": {3: "Skipped"}},
    )
    error = refusal(data, purpose="scoring", adaptive=True)
    assert (error.code, error.faults[0].row) == ("undeclared_missing_code", 2)
    assert "Skipped" in error.detail
    assert rows(gzip.compress(data), omitted="3") == [("1", "2", "1.5"), ("2", "omitted", None)]


def test_one_accent_in_windows_1252():
    upload = read("person,q1\nRenée,1\n".encode("cp1252"))
    assert upload.responses.persons.to_list() == ["Renée"]
    assert any("Windows-1252" in warning for warning in upload.summary.warnings)


@pytest.mark.parametrize("saved", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_overrules_the_named_encoding(saved):
    data = "\ufeffperson,q1\nJosé,1\n".encode(saved)
    assert rows(data, encoding="cp1252") == [("José", "1")]


@pytest.mark.parametrize("saved", ["utf-8", "cp1252"])
@pytest.mark.parametrize("ending", ["", "\r\n\x1a"])
def test_a_file_may_end_in_an_accent_or_as_dos_ends_it(saved, ending):
    assert rows(f"q1,person\r\n1,José{ending}".encode(saved)) == [("José", "1")]


def test_utf_8_that_is_cut_within_a_character_is_refused():
    assert refusal("q1,person\n1,Zoë\n0,José".encode()[:-1]).code == "unknown_encoding"


@pytest.mark.parametrize(("name", "encoding"), [("Иванов", "cp1251"), ("Wałęsa", "cp1250")])
def test_other_encodings_must_be_named(name, encoding):
    data = f"person,q1\n{name},1\n".encode(encoding)
    assert refusal(data).code == "unknown_encoding"
    assert rows(data, encoding=encoding) == [(name, "1")]
    assert refusal(data, encoding="zlib").code == "unreadable_file"


@pytest.mark.parametrize(
    ("separator", "cells", "options", "expected"),
    [
        (";", ["1,5", "2", "NA"], {}, ["1.5", "2", None]),
        (";", ["1,234", "987"], {}, ["1.234", "987"]),
        (";", ["\uff11,\uff15", "2,0"], {}, ["1.5", "2"]),
        (";", ["1.234,5", "1 000,25"], {}, ["1234.5", "1000.25"]),
        (",", ['"1,5"', '"0,123"'], {}, ["1.5", "0.123"]),
        (",", ['"1,234.5"', "0017"], {}, ["1234.5", "0017"]),
        (",", ['"1,234"', "987"], {}, ["1,234", "987"]),
        (",", ['"1,234"', "987"], {"decimal": "point"}, ["1234", "987"]),
        (",", ["NA", '"Smith, J."'], {}, ["NA", "Smith, J."]),
    ],
)
def test_decimal_marks_in_kept_columns(separator, cells, options, expected):
    text = "".join(f"1{separator}{cell}\n" for cell in cells)
    upload = read(f"q1{separator}w\n{text}", **options)
    assert upload.responses.columns["w"].to_list() == expected
    assert any("decimal=" in w for w in upload.summary.warnings) == ("1,234" in expected)


def test_a_stray_quote_does_not_swallow_rows():
    assert [r[0] for r in rows('person,q1\n5" a,1\nb,0\n6" c,1\n')] == ['5" a', "b", '6" c']
    error = refusal('person,q1\na,1\n"b,0\nc,1\n')
    assert (error.code, error.faults[0].row) == ("unclosed_quote", 3)


def test_unquoted_decimal_commas_are_refused():
    error = refusal("person,weight,q1\n1,1,1,0\n2,3,0,1\n")
    assert (error.code, [fault.row for fault in error.faults]) == ("too_many_cells", [2, 3])


def test_row_numbers_are_those_of_a_spreadsheet(monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK_BYTES", 16)
    text = 'Title\n\nperson,q1\n"two\nlines, and long",1\n\nb,7\nc,1\nd,8\n'
    assert [fault.row for fault in refusal(text).faults] == [6, 8]


def test_a_sheet_that_does_not_start_in_the_corner():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(3, 2, ["person", "q1"])
        sheet.write_row(5, 2, [123456789012345, 9])
        sheet.write_blank(1_000_000, 16_000, None, book.add_format({"bold": True}))
    assert refusal(file.getvalue()).faults[0].row == 6
    assert rows(file.getvalue(), blank="9") == [("123456789012345",)]


def test_two_sheets_of_responses_are_a_choice():
    data = to_xlsx({"Spring": FRAME, "Autumn": FRAME[:1]})
    assert refusal(data).code == "sheet_required"
    assert refusal(data, sheet="Winter").code == "unknown_sheet"
    assert rows(data, sheet="autumn") == ROWS[:1]
    assert {name: len(t.rows) for name, t in read_sheets(data).items()} == {
        "Spring": 3,
        "Autumn": 1,
    }


def test_a_table_without_a_header_may_be_ragged():
    table = read_table(b"a\t1\n\nb\t2\t3\n", has_header=False)
    assert (table.cells.rows(), table.rows) == ([("a", "1", None), ("b", "2", "3")], [1, 3])


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty_file"),
        (b"[]", "empty_file"),
        (b"person,q1\n", "no_persons"),
        (b"person,item,response", "no_persons"),
        (b'[{"q1": 1, "q1": 0}]', "repeated_column"),
        (b'[{"q1": [1]}]', "nested_column"),
        (b'{"columns": ["q1", "q1"], "data": [[1, 0]]}', "repeated_column"),
        (b'{"columns": ["q1", "q2"], "data": [[1]]}', "unreadable_file"),
        (b"[" * 100_000, "unreadable_file"),
        (parquet(pl.DataFrame({"q1": [[1]]})), "nested_column"),
        (gzip.compress(b"person,q1\na,1\n")[:-9], "unreadable_file"),
        (b"$FL2 nothing more", "unreadable_file"),
    ],
    ids=range(12),
)
def test_files_that_hold_no_table(data, code):
    assert refusal(data).code == code


def test_a_failed_formula_is_no_blank():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["q1", 1])
        sheet.write_formula("B4", "=NA()", None, "#N/A")
        sheet.write_formula("B5", "=1/0", None, "#DIV/0!")
    assert [fault.row for fault in refusal(file.getvalue()).faults] == [5]


@pytest.mark.parametrize("value", ["", 0])
def test_a_formula_that_was_never_calculated_is_no_answer(value):
    def workbook(value):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["q1", 0])
            sheet.write_formula("A3", "=2-1", book.add_format({"bold": True}), value)
        return file.getvalue()

    error = refusal(workbook(value))
    assert (error.code, "A3" in error.detail) == ("uncalculated_formula", True)
    assert rows(workbook(1)) == [("1", "0"), ("2", "1")]


def test_an_excel_97_workbook():
    data = (Path(__file__).parent / "responses.xls").read_bytes()  # FRAME, as xlwt 1.3.0 saves it.
    assert rows(data) == ROWS


def test_an_excel_97_formula_that_was_never_calculated():
    data = (Path(__file__).parent / "uncalculated.xls").read_bytes()  # xlwt 1.3.0, =2-1 in B3.
    error = refusal(data)
    assert (error.code, "Cell B3 " in error.detail) == ("uncalculated_formula", True)
    by_a_spreadsheet_program = data.replace(b"None    ", b"\x04\0\0Anna ")
    assert rows(by_a_spreadsheet_program) == [("a", "0"), ("b", None)]


def test_a_compressed_spss_file(tmp_path):
    import pyreadstat

    pyreadstat.write_sav(FRAME, tmp_path / "data.zsav", compress=True)
    data = (tmp_path / "data.zsav").read_bytes()
    assert data.startswith(b"$FL3")
    assert rows(data) == ROWS


def test_spaces_do_not_show_which_cell_is_blank():
    error = refusal("person q1 q3\na 1 2\nb   1\n")
    assert (error.code, error.faults[0].row) == ("too_few_cells", 3)


def test_a_line_of_spaces_and_the_end_mark_of_dos_are_no_rows():
    upload = read("person,q1,q2,q3\na,1,B,2\n  \n\x1a")
    assert (upload.summary.persons, upload.summary.warnings) == (1, [])


def test_a_stray_nul_is_not_taken_for_utf_16():
    assert "NUL" in refusal("person,q1\na\0,1\nb,0\n").detail


def test_answers_that_spell_item_ids_are_no_header():
    bank = bank_of([{"id": name, "model": "pcm", "max_score": 3} for name in "123"])
    assert refusal("person,Q1,Q2,Q3\na,1,2,3\nb,0,0,1\n", bank).code == "no_item_columns"
    assert rows("Booklet,7\nName,1,2,3\na,3,2,1\n", bank) == [("1", "3", "2", "1", "a")]


def test_numbers_are_answers_by_their_value():
    bank = bank_of([{"id": "q1"}, {"id": "grid", "key": {"0.5": 1, "1.5": 0}}])
    text = "q1;grid\n1.000000e+00;0,50\n9.000000e+00;1,5\n"
    assert rows(text, bank, omitted="9") == [("1", "1", "0.5"), ("2", "omitted", "1.5")]
