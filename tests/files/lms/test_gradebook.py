import polars as pl
import pytest

from anchorline.bank.document import Bank
from anchorline.errors import Invalid
from anchorline.files.lms.gradebook import GradebookOptions, write_gradebook

SCORES = pl.DataFrame(
    {"score": [59.999, None, 0.0, 90.0], "status": ["ok", "no_responses", "ok", "incomplete"]}
)
EMAILS = ["a@example.org", "b@example.org", "c@example.org", "d@example.org"]
NAMES = ["One, A", "Two, B", "=cmd()", "Four, D"]


def lines(persons, columns=None, limits=(0, 100), scores=SCORES, **options):
    scale = {"id": "quiz", "D": 1, "range": limits}
    item = {"id": "q", "scale": "quiz", "model": "rasch"}
    bank = Bank(id="maths", scales=[scale], items=[item], blanks="wrong")
    told = GradebookOptions(**options)
    found = write_gradebook(bank, pl.Series(persons), pl.DataFrame(columns), scores, told)
    assert found.left_out == 2
    return found.csv.decode().splitlines()


def test_moodle_gets_no_row_for_a_person_without_a_grade():
    columns = {"name": NAMES, "email": ["A@example.org", *EMAILS[1:]]}
    assert lines(EMAILS, columns, format="moodle") == [
        "Email address,Full name,maths quiz",
        'A@example.org,"One, A",59.99',
        "c@example.org,'=cmd(),0.0",
    ]


def test_canvas_gets_its_own_ids_and_the_points_possible():
    columns = {"name": NAMES, "lms_id": list("1234")}
    assert lines(list("1234"), columns, (0, 500), format="canvas", title="Reading") == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Reading",
        "Points Possible,,,,,500.0",
        '"One, A",1,,,,59.99',
        "'=cmd(),3,,,,0.0",
    ]


def test_other_ids_never_pass_for_canvas_ids():
    assert lines(list("1234"), format="canvas")[2] == "1,,1,,,59.99"
    assert lines(EMAILS, format="canvas")[2] == "a@example.org,,,a@example.org,,59.99"


def test_points_map_the_range_onto_the_column():
    found = lines(
        EMAILS, {"login": list("wxyz")}, (-100, 400), format="moodle", points=10, match="login"
    )
    assert found == ["login,Full name,maths quiz", "w,,3.19", "y,,2.0"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"limits": (0, 500)}, "as 'points'"),
        ({"limits": None, "points": 10}, "a 'range'"),
        ({"limits": None, "scores": SCORES.with_columns(-pl.col("score"))}, "a 'range'"),
        ({"scores": SCORES.with_columns(score=pl.lit(None, pl.Float64))}, "Nobody"),
        ({"persons": ["a#1", "b", "a#2", "c"]}, "several scores for 'a#1'"),
        ({"format": "canvas", "title": "Final Score 2"}, "another 'title'"),
        ({"match": "login"}, "no column 'login'"),
        ({"scale": "other"}, "one of the scales 'quiz'"),
    ],
)
def test_a_file_that_the_lms_would_reject_or_misread_is_refused(changes, cause):
    with pytest.raises(Invalid, match=cause):
        lines(**{"persons": EMAILS, "format": "moodle"} | changes)
