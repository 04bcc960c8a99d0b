import gzip
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorline.errors import Invalid
from anchorline.files.banks import BankOptions, read_bank
from anchorline.files.output import to_xlsx
from tests.support.bank_files import imported

ITEMS = """\
id,scale,model,a,b,key,block,position
p2,prose,2pl,0.9,-0.4,B,A,2
p1,prose,2pl,1.25,0.5,A,A,1
d1,document,2pl,,,x=1; y=0,B,1
"""
TOLD = {"form": "ab", "D": 1.7, "choices": "A,B,C"}


def test_an_item_table_gives_scales_keys_and_the_order_of_presentation():
    bank = imported(ITEMS, **TOLD).bank
    assert [(scale.id, scale.D) for scale in bank.scales] == [("prose", 1.7), ("document", 1.7)]
    assert [(item.id, item.a, item.key) for item in bank.items] == [
        ("p1", 1.25, {"A": 1, "B": 0, "C": 0}),
        ("p2", 0.9, {"A": 0, "B": 1, "C": 0}),
        ("d1", None, {"x": 1, "y": 0}),
    ]
    assert [(block.id, block.items) for block in bank.blocks] == [
        ("A", ["p1", "p2"]),
        ("B", ["d1"]),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        ITEMS.replace("x=1; y=0", '"x=1; y=0"').replace(",", ";").replace(".", ",").encode(),
        ITEMS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("Item list\n\n" + ITEMS.replace("\n", "\n\n")).encode("utf-8-sig"),
        ITEMS.replace("id,scale,model", " ID , Scale,MODEL ").replace("2pl", "2PL").encode(),
        ITEMS.replace(",,,", ",NA,.,").replace(",1\n", ",1.0\n").replace("-0", "−0").encode(),
        ITEMS.replace("p1,prose", "p1,Prose").replace("A,A,1", "a,a,1").encode(),
        ITEMS.replace("id,", ",", 1).encode(),
        gzip.compress(ITEMS.encode()),
        to_xlsx({"Sheet1": pl.read_csv(ITEMS.encode())}),
    ],
)
def test_the_same_table_saved_another_way_gives_the_same_bank(saved):
    assert imported(saved, **TOLD).bank == imported(ITEMS, **TOLD).bank


@pytest.mark.parametrize(
    ("table", "member", "first", "second", "ordered"),
    [
        ("booklet,block,position\n1,A,2\n1,B,1\n2,A,1", "blocks", ["B", "A"], ["A"], True),
        ('booklet,blocks\n1,"B, A"\n2,A', "blocks", ["B", "A"], ["A"], True),
        ("Booklet,Part 1,Part 2\n1,B,A\n2,a,", "blocks", ["B", "A"], ["A"], True),
        ("booklet,item\n1,d1\n1,p1\n2,p2", "items", ["d1", "p1"], ["p2"], True),
        ("BOOKID,p1,p2,d1\n1,1,0,1\n2,0,1,0", "items", ["p1", "d1"], ["p2"], False),
        (",booklet,p1,p2,d1\n7,1,1,0,1\n8,2,0,1,0", "items", ["p1", "d1"], ["p2"], False),
        ("d1,p1,Notes,booklet\n1,1,new,1\n0,1,,2", "items", ["d1", "p1"], ["p1"], False),
        ("form,p1,p2,d1\n1,2,,1\n2,,1,", "items", ["d1", "p1"], ["p2"], True),
        ("item,1,2\np1,x,\np2,,x\nd1,x,", "items", ["p1", "d1"], ["p2"], False),
        ("booklet,A,B\n1,2,1\n2,1,0", "blocks", ["B", "A"], ["A"], True),
    ],
)
def test_booklets_as_lists_or_a_design_matrix(table, member, first, second, ordered):
    one, two = imported(ITEMS, tables={"booklets": table}, **TOLD).bank.booklets
    assert (one.id, getattr(one, member), one.ordered) == ("1", first, ordered)
    assert (two.id, getattr(two, member)) == ("2", second)


def test_numbered_blocks_under_numbered_headings_need_the_design_said():
    items = "id,block\np,1\nq,2\nr,3"
    told = {"tables": {"booklets": "booklet,1,2,3\nX,2,3,1"}, "model": "rasch", "D": 1}
    with pytest.raises(Invalid, match="design=matrix or design=lists"):
        imported(items, **told)
    assert imported(items, design="lists", **told).bank.booklets[0].blocks == ["2", "3", "1"]
    assert imported(items, design="matrix", **told).bank.booklets[0].blocks == ["3", "1", "2"]


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("booklets", "booklet,block\n1,A\n1,Z", "Row 3 of the booklets table: .* no block 'Z'"),
        ("booklets", "booklet,p1,p2,p9\n1,1,1,1", "no item 'p9'"),
        ("booklets", "booklet,p1,p2\n1,1,?", "column 'p2'"),
        ("booklets", "booklet,p1,p2\n1,2,2", "position 2 is taken twice"),
        ("booklets", "booklet,p1,p2\n1,1,0\n1,0,1", "'1' is repeated"),
        ("booklets", "booklet,p1,p2\n1,0,0", "is empty"),
        ("scales", "scale,D\nprose,1.7", "'document' is none of 'prose'"),
        ("scales", "scale,slope\nprose,50", "needs D"),
        ("scales", 'scale,D,intercept\nprose,1,"1,200"', "thousands or decimals"),
        ("items", ITEMS.replace("p1,prose", "p1,prose."), "looks like a slip for 'prose'"),
        ("items", ITEMS + "Total,,,2.15,0.1,,,", "Row 5 .* looks like a summary"),
        ("persons", "id\n1", "no table 'persons'"),
    ],
)
def test_faults_of_the_other_tables_are_named(name, table, cause):
    with pytest.raises(Invalid, match=cause):
        imported(ITEMS, tables={name: table}, **TOLD)


def test_a_workbook_holds_each_table_in_a_sheet():
    sheets = {
        "Notes": pl.DataFrame({"read me": ["first"]}),
        "Item": pl.read_csv(ITEMS.encode()),
        "Design": pl.DataFrame({"booklet": [1.0, 1.0], "block": ["B", "A"]}),
        "Scales": pl.DataFrame({"id": ["prose", "document"], "D": [1.0, 1.7]}),
    }
    found = imported(to_xlsx(sheets), **TOLD)
    assert found.bank.booklets[0].blocks == ["B", "A"]
    assert found.bank.items[0].a == pytest.approx(0.9 * 1.7)
    assert found.warnings == ["Sheets that were not used: 'Notes'."]


def test_a_table_updates_only_what_it_has_columns_and_rows_for():
    base = imported(ITEMS, **TOLD).bank
    found = imported("item,key,note\nP1,C,miskeyed", base=base, choices="A,B,C")
    corrected = base.items[0].model_copy(update={"key": {"A": 0, "B": 0, "C": 1}})
    assert found.bank == base.model_copy(update={"items": [corrected, *base.items[1:]]})
    assert "'note'" in found.warnings[0]
    assert "'p2', 'd1'" in found.warnings[1]


def test_a_new_D_alone_never_reinterprets_parameters():
    base = imported(ITEMS, **TOLD).bank
    with pytest.raises(Invalid, match="D of scale 'prose' changes"):
        imported(base=base, tables={"scales": "scale,D\nprose,1"})


def test_a_key_that_gives_only_the_right_answer_needs_the_choices():
    with pytest.raises(Invalid, match="choices=A,B,C,D"):
        imported(ITEMS, form="ab", D=1)
    with pytest.raises(Invalid, match="'B' is not among"):
        imported(ITEMS, form="ab", D=1, choices="A,C")


def test_a_json_document_is_read_too():
    bank = imported(ITEMS, **TOLD).bank
    data = bank.model_dump_json().encode("utf-16")
    assert read_bank(data, BankOptions()).bank == bank
    assert read_bank(data, BankOptions(id="copy")).bank.id == "copy"
    with pytest.raises(Invalid, match="'D' applies to tables"):
        read_bank(data, BankOptions(D=1))


CELLS = [
    "",
    "0",
    "1",
    "2",
    "-1",
    "1e400",
    "x",
    "A",
    "p1",
    "{",
    '{"a":[]}',
    "{}",
    "=",
    "a=1",
    "1..0",
]
CELLS += ["grm", "rasch", "3pl", "ab", '"\\ud800"', '""', '" "', "é" * 300]
HEADINGS = "id a b c d b1 b2 d0 d1 d2 ak0 ak1 key model max_score block position for_group use"
HEADINGS += " scale label form metric_D booklet item blocks ordered p1 A levels minimum group"


@st.composite
def tables(draw):
    headings = draw(
        st.lists(st.sampled_from(HEADINGS.split()), min_size=1, max_size=5, unique=True)
    )
    row = st.tuples(*[st.sampled_from(CELLS)] * len(headings))
    rows = draw(st.lists(row, max_size=3))
    frame = pl.DataFrame(rows, dict.fromkeys(headings, pl.String), orient="row")
    return frame if draw(st.booleans()) else frame.with_columns(id=pl.lit("q"))


@settings(max_examples=300)
@given(
    table=tables(),
    name=st.sampled_from(["items", "items", "booklets", "blocks", "scales", "groups", "bank"]),
    form=st.sampled_from([None, "ab", "slope_intercept", "b_plus_d", "flexmirt", "winsteps"]),
)
def test_any_table_gives_a_bank_or_a_refusal(table, name, form):
    files = {"items": ITEMS, name: table.write_csv().encode()}
    options = TOLD | {"form": form if name == "items" else "ab", "model": "2pl"}
    with suppress(Invalid):
        assert imported(tables=files, **options).bank.model_dump_json()


def test_a_blank_slope_does_not_make_a_rasch_item():
    with pytest.raises(Invalid, match=r"Row 3 .* slope is blank"):
        imported("id,a,b\nx,1.2,0.5\ny,,0.3\n", form="ab", D=1)


@pytest.mark.parametrize("headings", ["Gussng,Dffclt,Dscrmn", "c_param,b_param,a_param"])
def test_other_headings_of_parameters(headings):
    (item,) = imported(f"id,{headings}\nx,0.2,0.5,1.2\n", form="ab", D=1).bank.items
    assert (item.model, item.a, item.b, item.c) == ("3pl", 1.2, 0.5, 0.2)


def test_slips_in_a_booklet_table():
    def read(booklets):
        files = {"items": b"id,model\nx,2pl\ny,2pl\n", "booklets": booklets}
        return read_bank(files, BankOptions(id="b", D=1, scale_D=1, blanks="wrong"))

    with pytest.raises(Invalid, match=r"Row 4 .* summary"):
        read(b"booklet,x,y\n1,1,0\n2,1,1\nTotal,2,1\n")
    assert "'1.0' differ" in read(b"booklet,item\n1,x\n1.0,y\n").warnings[0]


def test_the_file_of_another_bank_does_not_replace_this_one():
    base = imported(ITEMS, **TOLD).bank
    other = base.model_copy(update={"id": "other"}).model_dump_json().encode()
    with pytest.raises(Invalid, match="is of bank 'other'"):
        read_bank(other, BankOptions(), base)
    assert read_bank(other, BankOptions(id=base.id), base).bank.id == base.id
