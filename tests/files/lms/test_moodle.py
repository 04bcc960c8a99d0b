import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorline.errors import Invalid
from anchorline.files.lms import read_export
from anchorline.files.lms.drafts import DraftOptions, draft_bank
from anchorline.files.lms.quiz import Question
from anchorline.files.options import ReadOptions
from tests.support.exports import MOODLE, exported, quiz_bank

BANK = quiz_bank(Q1=1, Q2=3)


def read(text, **options):
    return exported(text, BANK, **{"format": "moodle", "attempt": "last"} | options)


def german(text):
    text = re.sub(r"(\d)\.(\d\d)", r"\1,\2", text.replace(",", ";"))
    text = re.sub(r"(\d+):(\d\d) PM", lambda t: f"{int(t[1]) + 12}:{t[2]}", text).replace(" AM", "")
    words = {
        "Surname;First name;Email address;State": "Nachname;Vorname;E-Mail-Adresse;Status",
        "Grade/": "Bewertung/",
        "Q. ": "F ",
        " March": ". März",
        " February": ". Februar",
        "Finished": "Beendet",
        "Requires grading": "Bewertung notwendig",
        "Overall average": "Gesamtdurchschnitt",
    }
    for english, translated in words.items():
        text = text.replace(english, translated)
    return text


def in_digits(text):
    return text.replace(" March 2021 ", "/03/2021").replace("12 February 2021 ", "13/02/2021")


@pytest.mark.parametrize("saved", [str, german, in_digits])
@pytest.mark.parametrize(
    ("attempt", "expected"), [("first", ["1", "0"]), ("last", ["0", "1"]), ("best", ["1", "2"])]
)
def test_the_stated_attempt_counts_and_nothing_unfinished_is_wrong(saved, attempt, expected):
    assert read(saved(MOODLE), attempt=attempt) == {
        "a@example.org": expected,
        "b@example.org": ["omitted", "3"],
        "d@example.org": ["1", "not_administered"],
    }


def test_what_was_left_out_is_said_and_identities_are_kept():
    export = read_export(MOODLE.encode(), BANK, ReadOptions(format="moodle", attempt="last"))
    assert export.rows == [2, 3, 7]
    assert export.frame["name", "email"].row(0) == ("One, A", "A@example.org")
    assert "Unfinished attempts were left out: 1 ('c@example.org')." in export.warnings
    assert "Answers without a final mark were left out: 1 ('d@example.org')." in export.warnings


def test_the_caller_maps_questions_to_items():
    found = exported(MOODLE, quiz_bank(essay=3), format="moodle", attempt="last", items="-,essay")
    assert found["b@example.org"] == ["3"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (MOODLE, {"attempt": None}, "first, last or best"),
        (MOODLE, {"items": "Q1"}, "names 1 items, but the export has 2"),
        (MOODLE, {"items": "Q1,Q9"}, "no item 'Q9'"),
        (MOODLE, {"items": "Q2,Q2"}, "Several questions are the item 'Q2'"),
        (MOODLE, {"items": "Q2,Q1"}, "Row 2 .* mark 1.33 of 4 for question 'Q2'"),
        (MOODLE.replace("-,4.00", "-,3.99"), {}, "mark 3.99 of 4"),
        (MOODLE.replace("-,4.00", "-0.25,4.00"), {}, "mark -0.25 of 1"),
        (MOODLE.replace("-,4.00", "-"), {}, "Row 3, column 'Q. 2 /4.00'"),
        (MOODLE.replace("b@example.org", ""), {}, "Row 3 has no 'Email address'"),
        (MOODLE.replace("@", "").replace("Email address", "Town"), {}, "option 'person'"),
        (in_digits(MOODLE).replace("13/02", "12/02"), {}, "either way round"),
        ("person,Q1\n1,0", {}, "not a Moodle Grades report"),
        (MOODLE.splitlines()[0], {}, "no finished attempt"),
    ],
)
def test_what_does_not_fit_is_named(text, options, cause):
    with pytest.raises(Invalid, match=cause):
        read(text, **options)


@given(maximum=st.floats(0.5, 100), steps=st.integers(1, 6), data=st.data())
def test_rescaled_and_rounded_marks_find_their_score(maximum, steps, data):
    score = data.draw(st.integers(0, steps))
    question = Question("Q1", round(maximum, 2))
    assert question.category(round(score / steps * maximum, 2), steps) == score


def test_a_draft_has_the_fewest_categories_that_fit():
    bank = draft_bank(MOODLE.encode(), DraftOptions(id="quiz", format="moodle")).bank
    found = [(item.id, item.model, item.max_score) for item in bank.items]
    assert found == [("Q1", "rasch", 1), ("Q2", "pcm", 3)]
    with pytest.raises(Invalid, match=r"question 'Q2' .* not up to 12 equal steps"):
        draft_bank(MOODLE.replace("2.67", "0.07").encode(), DraftOptions(id="q", format="moodle"))


def test_an_id_number_with_dots_is_no_date():
    text = MOODLE.replace("State", "ID number").replace("Finished", "123.456.789-00")
    assert read(text) == read(MOODLE)


def test_the_best_attempt_is_in_doubt_while_another_awaits_grading():
    text = MOODLE.replace("Four,D,d@", "One,A,A@")
    export = read_export(text.encode(), BANK, ReadOptions(format="moodle", attempt="best"))
    assert any("may be better: 1 ('a@example.org')" in warning for warning in export.warnings)
