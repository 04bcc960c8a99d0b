"""CML and MCMC on eRm's `rsmdat`, against eRm 1.0-2 and JAGS 4.3.1."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from anchorline.calibration.result import ScaleResult
from tests.support.calibrating import make_bank
from tests.support.reference import reference_file
from tests.support.service import local_service, ok, run_jobs, submit


def table(name):
    return pl.read_csv(reference_file(f"rsmdat/{name}.csv"))


@pytest.fixture
def rsmdat(tmp_path):
    """Calibrates over HTTP, giving the result, the thresholds (items × steps) and abilities."""

    def calibrate(model, **options):
        items = [{"id": f"I{j + 1}", "model": model, "max_score": 3} for j in range(6)]
        ok(http.post("/v1/banks", json=make_bank(items).model_dump(mode="json")))
        data = reference_file("rsmdat/responses.csv").read_bytes()
        dataset = ok(http.post("/v1/banks/bank/datasets", content=data))["id"]
        job = f"/v1/calibrations/{submit(http, 'bank', dataset, **options)}"
        run_jobs(http)
        scale = ScaleResult.model_validate(ok(http.get(f"{job}/result"))["scales"]["s"])
        assert scale.converged
        assert "<svg" in http.get(f"{job}/report").text
        thresholds = np.array([item.thresholds for item in scale.items.values()])
        return scale, thresholds, pl.read_csv(http.get(f"{job}/abilities").content)

    with local_service(tmp_path) as http:
        yield calibrate


@pytest.mark.parametrize(("model", "log_likelihood"), [("pcm", -101.8646), ("rsm", -107.5618)])
def test_cml_thresholds_match_erm(rsmdat, model, log_likelihood):
    scale, thresholds, _ = rsmdat(model, method="cml")
    assert_allclose(thresholds.ravel() - thresholds.mean(), table("expected_cml")[model], atol=1e-3)
    assert scale.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert scale.population.mean == pytest.approx(0, abs=1e-9)


def test_ml_abilities_match_erm(rsmdat):
    _, thresholds, abilities = rsmdat("pcm", method="cml")
    expected = table("expected_ml_abilities")["ml"]
    assert_allclose(abilities["ml"] - thresholds.mean(), expected, atol=1e-3)
    assert abilities["theta"].is_finite().all()


def test_the_posterior_matches_jags(rsmdat):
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
def test_mcmc_mixes_with_default_options(rsmdat, model, seed):
    diagnostics = rsmdat(model, method="mcmc", seed=seed)[0].diagnostics
    assert diagnostics.max_rhat < 1.01
    assert diagnostics.min_ess > 400
    assert diagnostics.divergences == 0
