import numpy as np
import polars as pl
import pytest

from anchorline.bank.layout import Layout
from anchorline.responses.scored import score_responses
from tests.support.response_files import BOOKLETS, ITEMS, bank_of, read, refusal, rows

TWO_BOOKLETS = bank_of(booklets=BOOKLETS)


def places(error):
    return [(fault.code, fault.row, fault.column) for fault in error.faults]


def test_the_summary_says_what_was_understood():
    text = "Title\nperson,booklet,q1,q2,q03,school\na,1.0,,B,,N\nb,2,,A,,S\nc,1,1,,,S\nd,1,,,,S\n"
    upload = read(text, TWO_BOOKLETS)
    summary = upload.summary
    assert (summary.persons, summary.items, summary.header_row) == (4, 2, 2)
    assert summary.booklets == {"1": 3, "2": 1}
    assert (summary.answered, summary.omitted, summary.not_reached) == (3, 1, 3)
    assert (summary.unanswered_items, summary.blank_persons) == (["q3"], 1)
    unused = {entry.column: entry.nearest_item for entry in summary.unused_columns}
    assert unused == {"q03": "q3", "school": None}
    assert upload.responses.booklets.to_list() == ["1", "2", "1", "1"]


@pytest.mark.parametrize("text", ["person,q1,q2\na,1,B\n", "person,q1,q2,q3\na,1,B,\n"])
def test_an_item_that_nobody_answered_was_not_administered(text):
    bank = bank_of(blanks="wrong")
    upload = read(text, bank)
    assert score_responses(bank, Layout(bank), upload.responses, "wrong").codes.tolist() == [
        [1, 1, -1]
    ]
    assert any("'q3'" in w and "not administered" in w for w in upload.summary.warnings)


def test_a_file_to_score_needs_a_column_for_each_item_of_its_booklets():
    error = refusal("person,q1,q2,q33\na,1,B,2\n", purpose="scoring")
    assert (error.code, error.faults[0].item) == ("missing_column", "q3")
    assert "'q33'" in error.detail
    assert len(read("booklet,q1,q2\n1,1,B\n", TWO_BOOKLETS, "scoring").responses) == 1
    assert read("q1,q2,q3\n1,B,\n", purpose="scoring").responses.items == ("q1", "q2", "q3")


def test_faults_come_together_with_their_rows():
    text = "person,booklet,q1,q2,q3\na,1,9,D,\nb,3,1,A,\na,1,1,A,2\n,1,1,A,\nc,,1,A,\n"
    error = refusal(text, TWO_BOOKLETS)
    assert set(places(error)) == {
        ("invalid_score", 2, "q1"),
        ("unknown_answer", 2, "q2"),
        ("unknown_booklet", 3, None),
        ("repeated_person", 4, "person"),
        ("item_not_in_booklet", 4, None),
        ("missing_person", 5, "person"),
        ("booklet_required", 6, None),
    }
    many = refusal("q1\n0\n" + "9\n" * 200)
    assert [fault.row for fault in many.faults] == list(range(3, 53))
    assert "'omitted'" in many.detail


def test_a_faulty_person_does_not_fail_a_file_to_score():
    text = "person,booklet,q1,q2,q3\na,1,9,A,\nb,3,1,A,\nc,1,1,A,2\nd,1,0,B,\n"
    responses = read(text, TWO_BOOKLETS, "scoring").responses
    scored = score_responses(TWO_BOOKLETS, Layout(TWO_BOOKLETS), responses, "block")
    assert list(scored.faults) == [0, 1, 2]
    assert scored.codes[3].tolist() == [0, 1, -1]


@pytest.mark.parametrize("purpose", ["dataset", "scoring"])
def test_scores_that_run_from_one(purpose):
    bank, text = bank_of([ITEMS[0], ITEMS[2]]), "q1,q3\n1,4\n2,1\n9,2\n"
    error = refusal(text, bank, purpose, omitted="9")
    assert places(error) == [("invalid_score", 3, "q1"), ("invalid_score", 2, "q3")]
    assert "offset=1" in error.detail
    assert rows(text, bank, purpose, omitted="9", offset=1) == [
        ("1", "0", "3"),
        ("2", "1", "0"),
        ("3", "omitted", "1"),
    ]


def test_keys_apply_to_the_codes_as_they_are():
    bank = bank_of([{"id": "q", "key": {"1": 0, "3": 1, "5": 0, "9": 0}}])
    responses = read("q\n9\n3.0\n1\n", bank).responses
    assert score_responses(bank, Layout(bank), responses, "block").codes.tolist() == [[0], [1], [0]]
    assert "scored=true" in refusal("q\n0\n1\n", bank).detail
    assert read("q\n0\n1\n", bank, scored=True).responses.scored


def test_a_declared_code_that_is_also_an_answer():
    bank = bank_of([{"id": "choice"}, {"id": "essay", "model": "pcm", "max_score": 9}])
    text = "choice,essay\n9,9\n1,99\n"
    assert places(refusal(text, bank, omitted="9,99")) == [("ambiguous_code", 2, "essay")]
    expected = [("1", "omitted", "9"), ("2", "1", "omitted")]
    assert rows(text, bank, omitted="9@ch*,99") == expected
    assert rows(text, bank, omitted="9,99", prefer="answer") == expected
    assert refusal(text, bank, omitted="9@chioce").code == "unknown_item"
    assert refusal(text, bank, omitted="99", not_reached="99,9@choice").code == "ambiguous_code"


def test_a_key_may_list_the_missing_codes():
    key = {"1": 1, "2": 0, "6": 0, "9": 0}
    text = "q\n1\n6\n9\n"
    found = rows(text, bank_of([{"id": "q", "key": key}]), omitted="9", not_reached="6")
    assert [row[1] for row in found] == ["1", "not_reached", "omitted"]


def test_na_is_an_answer_only_where_the_key_says_so():
    bank = bank_of([{"id": "q", "key": {"Na": 1, "K": 0}}])
    assert rows("q\nNa\n.\nK\n", bank) == [("1", "Na"), ("2", None), ("3", "K")]
    assert refusal("q\nK\nNA\n", bank).code == "ambiguous_code"


def test_repeated_columns():
    assert places(refusal("person,q1,Q1 \na,1,1\n")) == [("repeated_column", 1, "Q1")]


def test_blank_rows_without_ids_keep_their_place():
    assert rows("q1,q2\n1,A\n,\n\n0,B\n,\n") == [
        ("1", "1", "A"),
        ("2", None, None),
        ("3", "0", "B"),
    ]
    assert rows("q1,sex\n1,f\n,\n0,m\n") == [("1", "1", "f"), ("2", "0", "m")]


def test_a_bank_with_booklets_needs_them_named():
    text = "person,form,q1,q3\na,1,1,\nb,2,,2\n"
    assert refusal(text, TWO_BOOKLETS, "scoring").code == "booklet_required"
    assert refusal(text, TWO_BOOKLETS, booklet="from").code == "unknown_column"
    assert read(text, TWO_BOOKLETS, booklet="Form").summary.booklets == {"1": 1, "2": 1}
    assert read(text, TWO_BOOKLETS, adaptive=True).summary.answered == 2


def test_an_unordered_booklet_is_only_a_warning():
    bank = bank_of(booklets=[BOOKLETS[0] | {"ordered": False}])
    warnings = read("person,q1,q2\na,1,\nb,,A\n", bank).summary.warnings
    assert any("no order" in warning for warning in warnings)


def test_long_files():
    head = "who,booklet,task,y,school,seconds\n"
    text = head + "b,2,q3,2,N,5\na,1,q1,1,S,7\nb,2,q2,A,N,9\na,1,q9,1,S,7\n"
    options = {"person": "who", "item": "task", "response": "y"}
    assert rows(text, TWO_BOOKLETS, **options) == [
        ("b", "2", None, "A", "2", "N"),
        ("a", "1", "1", None, None, "S"),
    ]
    warnings = " ".join(read(text, TWO_BOOKLETS, **options).summary.warnings)
    assert "'seconds'" in warnings and "'q9'" in warnings
    for line, code in [
        ("b,2,Q3,1,N,5", "repeated_response"),
        ("b,1,q1,1,N,5", "two_booklets"),
        ("b,2,q1,1,N,5", "item_not_in_booklet"),
        ("a,1,q2,X,S,5", "unknown_answer"),
        ("a,1,,A,S,5", "missing_item"),
    ]:
        error = refusal(text + line, TWO_BOOKLETS, **options)
        assert [(fault.code, fault.row) for fault in error.faults] == [(code, 6)]


def blank_patterns(kind, persons, rng):
    block, position = np.arange(42) // 6, np.arange(42)
    form = np.arange(persons)[:, None]
    return {
        "two forms": (position >= 14) & ((position < 28) == (form % 2 == 0)),
        "balanced blocks": ~np.isin((block - form) % 7, [0, 1, 3]),
        "adaptive": rng.random((persons, 42)) < 0.7,
        "timed": position >= rng.integers(5, 50, (persons, 1)),
        "timed sections": position % 21 >= rng.integers(10, 25, (persons, 1)),
        "much skipping": rng.random((persons, 42)) < 0.3,
    }[kind] | (rng.random((persons, 42)) < 0.03)


@pytest.mark.parametrize("persons", [30, 500])
@pytest.mark.parametrize(
    ("kind", "design"),
    [
        ("two forms", True),
        ("balanced blocks", True),
        ("adaptive", True),
        ("timed", False),
        ("timed sections", False),
        ("much skipping", False),
    ],
)
def test_blanks_that_look_like_a_booklet_design(kind, design, persons):
    rng = np.random.default_rng(1)
    scores = np.where(blank_patterns(kind, persons, rng), np.nan, rng.integers(0, 2, (persons, 42)))
    frame = pl.DataFrame(scores).fill_nan(None)
    items, text = [{"id": name} for name in frame.columns], frame.write_csv()
    for rule in ("wrong", "block"):
        bank = bank_of(items, blanks=rule)
        if design:
            assert refusal(text, bank).code == "looks_like_booklets"
        summary = read(text, bank, all_given=design).summary
        assert summary.persons == persons
        assert not any("shorter form" in warning for warning in summary.warnings)
    assert read(text, bank, adaptive=True).summary.omitted == 0
    assert read(text, bank_of(items, blanks="ignore")).summary.omitted == 0


def test_a_short_form_whose_blanks_all_lie_at_the_end():
    rng = np.random.default_rng(1)
    short = np.arange(60) % 2 == 0
    scores = np.where(short[:, None] & (np.arange(20) >= 12), np.nan, rng.integers(0, 2, (60, 20)))
    frame = pl.DataFrame(scores).fill_nan(None)
    bank = bank_of([{"id": name} for name in frame.columns], blanks="wrong")
    assert "stop at item 'column_11'" in read(frame.write_csv(), bank).summary.warnings[0]
    assert refusal(frame.with_columns(Booklet=short).write_csv(), bank).code == (
        "looks_like_booklets"
    )
    unrelated = frame.with_columns(Booklet=np.arange(60) < 30)
    assert len(read(unrelated.write_csv(), bank).responses) == 60


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("person,q1\nKEY,1\na,0\n", "'KEY'"),
        ("person,q1\na,1\nb,0\nTotal,1\n", "'Total'"),
        ("person,q1\n1.23457E+11,1\n", "lost digits"),
        ("person,item,response\n1,q1,1\n1.0,q2,B\n", "'1', '1.0'"),
    ],
)
def test_doubtful_ids_are_named(text, named):
    assert named in read(text).summary.warnings[0]


def test_options_that_an_export_would_ignore_are_refused():
    with pytest.raises(ValueError, match="do not apply to an LMS export"):
        read("", format="moodle", omitted="0")
