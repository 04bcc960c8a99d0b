"""EM on real data, against R mirt, CDM and flexMIRT."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.support.calibrating import make_bank, make_responses, run
from tests.support.reference import reference_file

PLAIN = {"priors": "none", "population": "normal", "release": "none"}


def table(name):
    return pl.read_csv(reference_file(name), infer_schema_length=None)


def values(scale, *fields):
    return [[getattr(item, field) for field in fields] for item in scale.items.values()]


def piaac(bank, country):
    data = table(f"piaac/{country}_responses.csv")
    right = data.select(pl.col(item.id for item in bank.items).cast(pl.Int8) == 1)
    return make_responses(bank, right.cast(pl.Int8).fill_null(-1).to_numpy(), w=data["SPFWT0"])


def piaac_bank(anchored):
    rows = table("piaac/expected_bel_free.csv").iter_rows()
    known = [{"id": i} | ({"a": a, "b": b} if anchored and held else {}) for i, a, b, held in rows]
    return make_bank(known, D=1.7)


def test_lsat7_parameters_and_standard_errors():
    patterns, bank = table("lsat7/patterns_and_scores.csv"), make_bank([{}] * 5)
    codes = np.repeat(patterns[:, :5].to_numpy(), patterns["count"], axis=0)
    scale = run(bank, make_responses(bank, codes), **PLAIN).scales["s"]
    found = [(item.a, item.b, item.se.a, item.se.b) for item in scale.items.values()]
    assert_allclose(found, table("lsat7/expected_2pl.csv")[:, 1:], atol=0.001)
    assert scale.log_likelihood == pytest.approx(-2658.8051, abs=0.001)


def test_piaac_flanders_calibrates_freely():
    bank = piaac_bank(anchored=False)
    scale = run(bank, piaac(bank, "bel"), **PLAIN).scales["s"]
    assert scale.log_likelihood == pytest.approx(-30015.923, abs=0.05)
    assert_allclose(
        values(scale, "a", "b"), table("piaac/expected_bel_free.csv")["a", "b"], atol=0.005
    )


def test_piaac_russia_links_to_flanders():
    bank, expected = piaac_bank(anchored=True), table("piaac/expected_rus_linked.csv")
    scale = run(bank, piaac(bank, "rus"), **PLAIN).scales["s"]
    assert scale.log_likelihood == pytest.approx(-20602.841, abs=0.05)
    assert (scale.population.mean, scale.population.sd) == pytest.approx(
        (-0.2072, 0.8833), abs=1e-3
    )
    assert_allclose(values(scale, "a", "b"), expected["a", "b"], atol=0.005)
    assert_allclose(values(scale, "rmsd", "md"), expected["rmsd", "md"], atol=0.002)


def test_flanders_and_russia_run_as_two_weighted_groups():
    bank = piaac_bank(anchored=True)
    scale = run(bank, piaac(bank, "bel"), piaac(bank, "rus"), group="dataset", weight="w").scales[
        "s"
    ]
    flanders, russia = scale.groups.values()
    assert scale.converged
    assert (flanders.persons, russia.persons) == (4177, 2840)
    assert flanders.mean == pytest.approx(0, abs=0.1)
    # The anchors come from Flanders, so it is Russia that needs parameters of its own.
    anchors = {item.id for item in bank.items if item.calibrated}
    assert {r.group for r in scale.releases if r.item in anchors} - {None} == {"2"}


def test_flexmirt_deviance():
    bank = make_bank([{}] * 12)
    codes = table("programs/g341-19.csv").to_numpy()
    scale = run(bank, make_responses(bank, codes), **PLAIN).scales["s"]
    assert -2 * scale.log_likelihood == pytest.approx(33408.05, abs=0.01)
