"""CML and MCMC as calibrations: what they refuse, and how they agree with EM."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose

from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.run import calibrate, prepare
from anchorline.errors import AnchorlineError, Invalid, TooLarge
from anchorline.simulation.sitting import sit
from anchorline.simulation.studies import national, pcm
from tests.support.calibrating import codes_of, draw, make_bank, make_responses, run

METHODS = ["cml", "mcmc"]
RASCH = [{"model": "rasch", "b": b} for b in np.linspace(-1, 1, 8)]


def rasch_data(persons=300, sd=1.0, **columns):
    bank, rng = make_bank(RASCH), default_rng(0)
    codes = draw(bank, rng.normal(0.4, sd, persons), rng)
    return bank, make_responses(bank, codes, **columns)


def flat(scale, part=lambda item: item):
    parts = [part(item) for item in scale.items.values() if item.status != "anchor"]
    return np.concatenate([values.thresholds or [values.b] for values in parts])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("anchored", [False, True])
def test_estimates_and_errors_agree_with_em(method, anchored):
    study = pcm(1, 1500)
    responses = study.responses
    if anchored:  # Booklets that may end early, and a normal population, as EM is to assume.
        study, rng = national(1, 8, items=48, blocks=8, models=("rasch", "pcm")), default_rng(1)
        theta = {"ability": rng.normal(0.4, 1, 2000)}
        responses = sit(study.truth, theta, np.arange(2000) % 8, rng, ended_early=0.03)
    em, other = (
        run(study.bank, responses, method=name, population="normal").scales["ability"]
        for name in ("em", method)
    )
    assert other.converged
    errors = flat(em, lambda item: item.se)
    assert np.abs((flat(other) - flat(em)) / errors).max() < 0.6
    assert_allclose(flat(other, lambda item: item.se), errors, rtol=0.08)
    assert other.population.mean == pytest.approx(
        em.population.mean, abs=0.01 if anchored else 1e-9
    )
    assert other.population.sd == pytest.approx(em.population.sd, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_anchors_with_group_parameters_apply_to_that_group(method):
    items = [item | {"groups": {"late": {"b": item["b"] + 1}}} for item in RASCH]
    _, responses = rasch_data(600, site=["early", "late"] * 300)
    scale = run(make_bank(items), responses, method=method, group="site").scales["s"]
    assert scale.converged
    assert [group.mean for group in scale.groups.values()] == pytest.approx([0.4, 1.4], abs=0.2)
    assert [item.b for item in scale.items.values()] == [item["b"] for item in RASCH]


@pytest.mark.parametrize("method", METHODS)
def test_the_size_of_the_weights_changes_nothing(method):
    weights = np.resize([1, 2, 5], 300)
    small, large = (
        run(*rasch_data(w=weights * factor), method=method, weight="w", anchors="none").scales["s"]
        for factor in (1, 100_000)
    )
    assert_allclose(flat(small, lambda item: item.se), flat(large, lambda item: item.se))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("priors", ["weak", "none"])
def test_an_unused_category_is_flagged(method, priors):
    _, responses = rasch_data()
    bank = make_bank([{"model": "pcm", "max_score": 2}, *RASCH[1:]])
    result = run(bank, responses, method=method, priors=priors)
    assert result.scales["s"].converged
    assert result.scales["s"].items["i0"].thresholds[0] == pytest.approx(-1, abs=0.35)
    assert {"unused_category", "unbounded_threshold"} <= codes_of(result, blocking=False)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"method": "cml", "draws": 50}, "conflicting_options"),
        ({"method": "cml", "sigma_max": 2}, "conflicting_options"),
        ({"method": "cml", "priors": {"b": {"mean": 0, "sd": 1}}}, "conflicting_options"),
        ({"method": "cml", "population": "fixed"}, "conflicting_options"),
        ({"method": "mcmc", "population": "histogram"}, "conflicting_options"),
        ({"method": "mcmc", "priors": {"a": {"mean": 1, "sd": 1}}}, "conflicting_options"),
        ({"method": "mcmc", "max_iterations": 5}, "conflicting_options"),
        ({"method": "mcmc", "draws": 100_000, "chains": 64}, "too_many_draws"),
    ],
)
def test_options_that_do_not_fit_the_method_are_refused_at_submission(options, code):
    bank, responses = rasch_data()
    with pytest.raises(AnchorlineError) as refusal:
        prepare(bank, [responses], CalibrationOptions(**options))
    assert refusal.value.code == code


@pytest.mark.parametrize("method", METHODS)
def test_an_item_with_its_own_slope_is_refused_unless_excluded(method):
    bank, responses = make_bank([*RASCH[:7], {"model": "2pl"}]), rasch_data()[1]
    with pytest.raises(Invalid, match="'i7' is '2pl'"):
        prepare(bank, [responses], CalibrationOptions(method=method))
    assert run(bank, responses, method=method, exclude=["i7"]).scales["s"].converged


def test_cml_refuses_adaptive_data():
    bank, responses = rasch_data()
    with pytest.raises(Invalid, match="adaptive"):
        prepare(bank, [replace(responses, adaptive=True)], CalibrationOptions(method="cml"))


def test_mcmc_limits_forms_and_not_persons():
    bank, rng = make_bank([{"model": "rasch"}] * 24), default_rng(0)
    codes = rng.integers(2, size=(60_000, 24))
    scattered = np.where(rng.random(codes.shape) < 0.5, -1, codes)
    prepare(bank, [make_responses(bank, codes)], CalibrationOptions(method="mcmc"))
    prepare(bank, [make_responses(bank, scattered)], CalibrationOptions(method="mcmc", chains=2))
    with pytest.raises(TooLarge, match="over 50,000 different sets"):
        prepare(bank, [make_responses(bank, scattered)], CalibrationOptions(method="mcmc"))


def rising_booklets():
    """Three overlapping booklets for samples of rising ability. No anchor has drifted."""
    ids = [f"i{j}" for j in range(30)]
    bank = make_bank(
        [{"model": "rasch", "b": b} for b in np.linspace(-2.5, 2.5, 30)],
        booklets=[{"id": str(k), "items": ids[8 * k : 8 * k + 14]} for k in range(3)],
    )
    level, rng = np.arange(3000) % 3, default_rng(1)
    codes = draw(bank, rng.normal(1.5 * (level - 1), 0.8), rng)
    codes[~np.isin(np.arange(30) - 8 * level[:, None], range(14))] = -1
    return bank, make_responses(bank, codes, level.astype(str))


def test_cml_says_when_unequal_booklets_mislead_the_review_of_anchors():
    data = rising_booklets()
    assert "booklets_not_equivalent" in codes_of(run(*data, method="cml"))
    assert not run(*data, method="cml", group="booklet").findings
    assert codes_of(run(*data, method="cml", anchors="none")) == {"unanchored"}


def test_cml_has_not_converged_until_its_population_has():
    data, options = rising_booklets(), {"method": "cml", "anchors": "none"}
    full = run(*data, **options).scales["s"].population.sd
    for limit in (4, 5, 20):
        result = run(*data, **options, max_iterations=limit)
        settled = result.scales["s"].population.sd == pytest.approx(full, abs=1e-3)
        assert settled or "not_converged" in codes_of(result)
    assert result.scales["s"].converged


def test_cml_fails_clearly_when_every_score_is_extreme():
    bank = make_bank([{"model": "rasch"}] * 4)
    with pytest.raises(Invalid, match="zero or perfect"):
        run(bank, make_responses(bank, [[0] * 4, [1] * 4] * 10), method="cml")


def test_unmixed_chains_and_a_pressed_bound_block_publishing():
    result = run(*rasch_data(sd=2), method="mcmc", draws=10, sigma_max=1)
    assert not result.scales["s"].converged
    assert {"not_converged", "sigma_at_bound"} <= codes_of(result)


def test_a_prior_on_thresholds_is_used():
    prior = {"b": {"mean": 2, "sd": 0.001}}
    scale = run(*rasch_data(), method="mcmc", anchors=["i0"], priors=prior).scales["s"]
    assert_allclose(flat(scale), 2, atol=0.01)


def test_the_draws_are_those_that_the_result_summarises():
    bank, responses = rasch_data()
    options = CalibrationOptions(method="mcmc", anchors=["i0"], draws=300, chains=2)
    shares = []
    calibration = calibrate(prepare(bank, [responses], options), shares.append)
    draws = pl.read_parquet(io.BytesIO(calibration.attachments["draws"]))
    scale = calibration.result.scales["s"]
    thresholds = [f"threshold[i{j},1]" for j in range(1, 8)]
    assert draws.columns == ["scale", "chain", "draw", *thresholds, "mean", "sigma"]
    assert len(draws) == 600
    assert_allclose(draws[thresholds].mean().row(0), flat(scale))
    lower = np.quantile(draws[thresholds], 0.025, axis=0)
    assert_allclose(lower, flat(scale, lambda item: item.interval.lower))
    assert draws["sigma"].mean() == pytest.approx(scale.population.sd)
    assert len(scale.diagnostics.traces["sigma"]) == 2
    assert shares == sorted(shares)
