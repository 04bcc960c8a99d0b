import pytest

from anchorline.errors import Invalid
from anchorline.files.lms.drafts import DraftOptions, draft_bank
from tests.support.exports import CANVAS, exported, quiz_bank

BANK = quiz_bank(**{"11": 1, "13": 3})


def spanish(text):
    return text.replace("name,id,", "nombre,identificación,").replace("attempt", "intento")


@pytest.mark.parametrize("saved", [str, spanish])
@pytest.mark.parametrize(("attempt", "expected"), [("first", ["1", "1"]), ("last", ["0", "2"])])
def test_pairs_of_columns_are_read_by_position(saved, attempt, expected):
    found = exported(saved(CANVAS), BANK, format="canvas", attempt=attempt)
    assert found == {"7": expected, "8": ["omitted", "not_administered"]}


def test_a_draft_leaves_out_text_that_earns_no_points():
    bank = draft_bank(CANVAS.encode(), DraftOptions(id="quiz", format="canvas")).bank
    found = [(item.id, item.max_score, item.label) for item in bank.items]
    assert found == [("11", 1, "Which, of these?"), ("13", 3, "Match")]


ESSAYS = """\
name,id,section,section_id,submitted,11: Pick,1.0,13: Discuss,3.0,n correct,n incorrect,score
A One,7,Main,1,2021-03-02 10:00:00 UTC,no,0.0,Words,0.0,1,1,0.0
B Two,8,Main,1,2021-03-01 11:00:00 UTC,yes,1.0,Words,{},2,0,1.0
"""


def test_zeros_of_an_essay_that_nobody_has_graded_are_not_wrong_answers():
    found = exported(ESSAYS.format("0.0"), BANK, format="canvas")
    assert found == {"7": ["0", "not_administered"], "8": ["1", "not_administered"]}


def test_zeros_that_may_await_grading_need_the_callers_word():
    with pytest.raises(Invalid, match=r"'13' may await grading.* graded=true"):
        exported(ESSAYS.format("2.0"), BANK, format="canvas")
    found = exported(ESSAYS.format("2.0"), BANK, format="canvas", graded=True)
    assert found == {"7": ["0", "0"], "8": ["1", "2"]}


def test_an_anonymous_survey_has_no_persons():
    survey = "section,section_id,submitted,11: Pick,1.0\nMain,1,2021-03-02 10:00:00 UTC,a,1.0"
    with pytest.raises(Invalid, match="No column identifies the persons"):
        exported(survey, BANK, format="canvas")


@pytest.mark.parametrize("damage", [("13: Match", "Match"), ("Match,3.0", "Match,three")])
def test_a_damaged_heading_never_loses_a_question(damage):
    with pytest.raises(Invalid, match="not one of a pair"):
        exported(CANVAS.replace(*damage), BANK, format="canvas", attempt="last")
