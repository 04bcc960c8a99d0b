"""CML and MCMC on eRm's `rsmdat`, against eRm 1.0-2 and JAGS 4.3.1."""

import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.run import calibrate, prepare
from tests.support.calibrating import make_bank, make_responses
from tests.support.reference import reference_file


def table(name):
    return pl.read_csv(reference_file(f"rsmdat/{name}.csv"))


def rsmdat(model, **options):
    """The scale's result, its thresholds as items × steps, and the abilities."""
    bank = make_bank([{"model": model, "max_score": 3}] * 6)
    responses = make_responses(bank, table("responses").drop("person").to_numpy())
    calibration = calibrate(prepare(bank, [responses], CalibrationOptions(**options)))
    scale = calibration.result.scales["s"]
    assert scale.converged
    thresholds = np.array([item.thresholds for item in scale.items.values()])
    return scale, thresholds, pl.read_parquet(io.BytesIO(calibration.attachments["abilities"]))


@pytest.mark.parametrize(("model", "log_likelihood"), [("pcm", -101.8646), ("rsm", -107.5618)])
def test_cml_thresholds_match_erm(model, log_likelihood):
    scale, thresholds, _ = rsmdat(model, method="cml")
    assert_allclose(thresholds.ravel() - thresholds.mean(), table("expected_cml")[model], atol=1e-3)
    assert scale.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert scale.population.mean == pytest.approx(0, abs=1e-9)


def test_ml_abilities_match_erm():
    _, thresholds, abilities = rsmdat("pcm", method="cml")
    expected = table("expected_ml_abilities")["ml"]
    assert_allclose(abilities["ml"] - thresholds.mean(), expected, atol=1e-3)
    assert abilities["theta"].is_finite().all()


def test_the_posterior_matches_jags():
    scale, thresholds, abilities = rsmdat("pcm", method="mcmc", sigma_max=2, draws=2500, chains=8)
    errors = np.array([item.se.thresholds for item in scale.items.values()])
    means = np.hstack([abilities["theta"], scale.population.sd, thresholds.T.ravel()])
    sds = np.hstack([abilities["theta_se"], scale.population.sd_se, errors.T.ravel()])
    _, mean, sd, mcse = (column.to_numpy() for column in table("expected_mcmc"))
    monte_carlo = np.hypot(mcse, sd / np.sqrt(scale.diagnostics.min_ess))
    assert np.abs((means - mean) / monte_carlo).max() < 3.5
    assert np.abs((sds - sd) / monte_carlo).max() < 3.5


@pytest.mark.parametrize("model", ["pcm", "rsm"])
@pytest.mark.parametrize("seed", [1, 2])
def test_mcmc_mixes_with_default_options(model, seed):
    diagnostics = rsmdat(model, method="mcmc", seed=seed)[0].diagnostics
    assert diagnostics.max_rhat < 1.01
    assert diagnostics.min_ess > 400
    assert diagnostics.divergences == 0
