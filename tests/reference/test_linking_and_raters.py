import polars as pl
import pytest

from anchorline.bank.document import Bank
from anchorline.evidence.raters import rater_agreement
from anchorline.evidence.ratings import RatingOptions, read_ratings
from anchorline.evidence.transformation import TransformationOptions, linking_constants
from tests.support.evidence import essay_bank
from tests.support.reference import reference_file


def form(side, D):
    table = pl.read_csv(reference_file("kolen_brennan/params_table6_5.csv"))
    items = [
        {"id": row["item"] if row["common"] else row["item"] + side, "scale": "s", "model": "3pl"}
        | {name: row[f"{name}_{side}"] for name in "abc"}
        for row in table.to_dicts()
    ]
    return Bank(id=side, scales=[{"id": "s", "D": D}], items=items, blanks="wrong")


def test_linking_constants_match_those_published_for_kolen_and_brennans_forms():
    nodes = pl.read_csv(reference_file("kolen_brennan/quadrature.csv")).to_dict(as_series=False)
    published = pl.read_csv(reference_file("kolen_brennan/linking_constants.csv")).to_dicts()
    assert len(published) == 7
    for row in published:
        x, y = form("x", row["D"] or 1.7), form("y", row["D"] or 1.7)
        options = TransformationOptions(
            method=row["method"],
            exclude=[f"It{row['excluded_item']}"] if row["excluded_item"] else [],
            symmetric=bool(row["symmetric"]),
            population={"theta": nodes["theta"], "weights": nodes["weight_x"]},
            reference_population={"theta": nodes["theta"], "weights": nodes["weight_y"]},
        )
        found, _ = linking_constants(x, x.scales[0], y, y.scales[0], options)
        assert pytest.approx((row["A"], row["B"]), abs=1e-4) == (found.A, found.B), row


@pytest.mark.parametrize(
    ("name", "person", "items"),
    [
        ("austria2009_writing", "idstud", ["k1", "k2", "k3", "k4", "k5"]),
        ("conquest_ex3_writing", "pid", ["OP", "TF"]),
    ],
)
def test_real_rating_files_load_with_options_alone(name, person, items):
    path, bank = reference_file(f"raters/{name}.csv"), essay_bank(items, 5)
    ratings, warnings = read_ratings(path.read_bytes(), bank, RatingOptions(person=person))
    found, table = rater_agreement(bank, ratings), pl.read_csv(path)
    pairs = table.join(table, on=person).filter(pl.col("rater") < pl.col("rater_right"))
    assert not warnings
    for item in items:
        same = (pairs[item] == pairs[f"{item}_right"]).drop_nulls()
        assert found.items[item].pairs == len(same)
        assert found.items[item].agreement == pytest.approx(same.mean())
