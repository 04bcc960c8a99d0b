import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from anchorline.bank.document import Bank
from anchorline.scoring.requests import BatchRequest
from anchorline.scoring.scorer import Scorer
from tests.support.reference import reference_file


def scorer_of(items, **scale):
    items = [item | {"scale": "s"} for item in items]
    document = {"id": "b", "scales": [{"id": "s", "D": 1, **scale}], "blanks": "ignore"}
    return Scorer(Bank.model_validate(document | {"items": items}), 1)


def scores(scorer, rows, method):
    request = BatchRequest(persons=[{"responses": list(row)} for row in rows], method=method)
    return scorer.score_batch(request).to_frame()


@pytest.mark.parametrize("method", ["eap", "map", "wle", "ml"])
def test_lsat7_scores_match_r_mirt(method):
    items = pl.read_csv(reference_file("lsat7/expected_2pl.csv"))
    table = pl.read_csv(
        reference_file("lsat7/patterns_and_scores.csv"), null_values=["Inf", "-Inf"]
    )
    scorer = scorer_of(items.select("a", "b", id="item", model=pl.lit("2pl")).to_dicts())
    found = scores(scorer, table[:, :5].rows(), method)
    assert_allclose(found["s_theta", "s_theta_se"], table[method, f"{method}_se"], atol=1e-3)


def test_pisa_germany_follows_the_official_plausible_values():
    published = pl.read_csv(reference_file("pisa/math_published_params.csv"))
    responses = pl.read_csv(reference_file("pisa/math_responses.csv"), infer_schema=False)
    published = published.filter(pl.col("item_name").is_in(responses.columns))
    items = []
    for name, b, *steps in published["item_name", "b", "d1", "d2"].rows():
        thresholds = [b + d for d in steps] if any(steps) else [b]
        items.append(
            {"id": name, "model": "pcm", "max_score": len(thresholds), "thresholds": thresholds}
        )
    persons = pl.read_csv(reference_file("pisa/persons.csv"), infer_schema=False)
    assert persons["StIDStd"].equals(responses["StIDStd"])
    rows = responses.select(pl.col([item["id"] for item in items]).replace("8", None)).rows()
    found = scores(scorer_of(items, prior={"sd": 1.3}), rows, "eap")
    official = persons.select(pl.mean_horizontal(pl.col(r"^PV\dMATH$").cast(float))).to_series()
    both = pl.DataFrame({"eap": found["s_theta"], "official": official}).drop_nulls()
    assert len(both) == sum(any(row) for row in rows)
    assert np.corrcoef(both["eap"], both["official"])[0, 1] == pytest.approx(0.937, abs=1e-3)
