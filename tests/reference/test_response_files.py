"""Real response files load as they are, with options only."""

import numpy as np
import polars as pl
import pytest

from anchorline.bank.blanks import NOT_ADMINISTERED
from anchorline.bank.layout import Layout
from anchorline.responses.scored import score_responses
from tests.support.reference import reference_file
from tests.support.response_files import bank_of, read, refusal


def table(name):
    return pl.read_csv(reference_file(name), infer_schema=False)


def upload(name, bank, **options):
    return read(reference_file(name).read_bytes(), bank, **options)


def scores(bank, responses):
    """As the published files have them: omitted and not reached are 0, and not given is NaN."""
    codes = score_responses(bank, Layout(bank), responses, bank.blanks).codes
    return np.where(codes == NOT_ADMINISTERED, np.nan, codes.clip(0))


def booklets(name):
    design = table(name)
    return [
        {
            "id": row[0],
            "items": [i for i, x in zip(design.columns[1:], row[1:], strict=True) if x == "1"],
            "ordered": False,
        }
        for row in design.rows()
    ]


def letter_key(right, letters):
    return {letter: int(letter == right) for letter in letters}


def test_the_hci_key_gives_the_scored_file():
    key = table("hci/key.csv").rows()
    bank = bank_of([{"id": item, "key": letter_key(right, "ABCDE")} for item, right in key])
    expected = table("hci/scored_responses.csv").select(i for i, _ in key).cast(float).to_numpy()
    for name, scored in (("raw", False), ("scored", True)):
        responses = upload(f"hci/{name}_responses.csv", bank, scored=scored).responses
        np.testing.assert_array_equal(scores(bank, responses), expected)


def timss_item(row):
    if row["item.type"] == "MC":
        return {"id": row["item"], "key": letter_key(str("ABCDE".index(row["key"]) + 1), "12345")}
    top = int(row["max.points"])
    key = {str(code): code // 10 % 7 for code in [*range(10, 10 * top + 10), *range(70, 80)]}
    return {"id": row["item"], "model": "gpcm", "max_score": top, "key": key}


def test_the_timss_key_gives_the_scored_file():
    items = [timss_item(row) for row in table("timss/items.csv").rows(named=True)]
    bank = bank_of(items, booklets=booklets("timss/booklet_design.csv"), blanks="ignore")
    options = {"person": "idstud", "booklet": "booklet_derived"}
    found = upload("timss/raw_responses.csv", bank, omitted="9,99", not_reached="6,96", **options)
    expected = table("timss/scored_responses.csv").select(item["id"] for item in items)
    np.testing.assert_array_equal(scores(bank, found.responses), expected.cast(float).to_numpy())
    assert len(items) - found.summary.items == 5
    assert (
        upload("timss/scored_responses.csv", bank, scored=True, **options).summary.persons == 4472
    )


def test_pisa():
    frame = table("pisa/math_responses.csv")
    items = [{"id": name, "model": "pcm", "max_score": 2} for name in frame.columns[4:]]
    bank = bank_of(items, booklets=booklets("pisa/math_booklet_design.csv"), blanks="ignore")
    found = upload(
        "pisa/math_responses.csv", bank, person="StIDStd", booklet="BOOKID", not_reached="8"
    )
    assert found.responses.persons.equals(frame["StIDStd"])
    assert found.responses.columns["SCHOOLID"].equals(frame["SCHOOLID"])
    assert found.summary.not_reached == (frame[:, 4:] == "8").sum_horizontal().sum()
    data = reference_file("pisa/math_responses.csv").read_bytes()
    assert refusal(data, bank_of(items), not_reached="8").code == "looks_like_booklets"


@pytest.mark.parametrize(("country", "persons"), [("bel", 5463), ("rus", 3892)])
def test_piaac(country, persons):
    name, key = f"piaac/{country}_responses.csv", {"1": 1, "2": 1, "7": 0}
    bank = bank_of([{"id": item, "key": key} for item in table("piaac/items.csv")["item"]])
    found = upload(name, bank, person="SEQID", omitted="0", adaptive=True)
    assert found.summary.persons == persons
    assert found.responses.columns["SPFWT0"].cast(float).equals(table(name)["SPFWT0"].cast(float))
    data = reference_file(name).read_bytes()
    assert refusal(data, bank, omitted="0").code == "looks_like_booklets"


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("kolen_brennan/form_x_responses.csv", slice(36)),
        ("kolen_brennan/form_y_responses.csv", slice(36)),
        ("programs/g341-19.csv", slice(12)),
        ("lsat7/patterns_and_scores.csv", slice(5)),
        ("rsmdat/responses.csv", slice(1, 7)),
        ("raters/austria2009_writing.csv", slice(2, 7)),
        ("raters/conquest_ex3_writing.csv", slice(2, 4)),
    ],
)
def test_plain_scores(name, columns):
    expected = table(name)[:, columns]
    items = [{"id": item, "model": "pcm", "max_score": 5} for item in expected.columns]
    bank = bank_of(items, blanks="ignore")
    found = scores(bank, upload(name, bank).responses)
    np.testing.assert_array_equal(found, expected.cast(float).to_numpy())


def test_conquest_fixed_width():
    key = "acddbcebbacc"
    bank = bank_of(
        [{"id": f"q{j}", "key": letter_key(k, "abcde")} for j, k in enumerate(key)], blanks="wrong"
    )
    found = upload("lms/conquest-ex1.dat", bank, layout="person:1-5,items:12-23", omitted="M")
    lines = reference_file("lms/conquest-ex1.dat").read_text().splitlines()
    expected = [[line[11 + j] == right for j, right in enumerate(key)] for line in lines]
    np.testing.assert_array_equal(scores(bank, found.responses), expected)
