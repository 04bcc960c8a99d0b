"""The models beyond 2PL, against R mirt 1.46.1.

Its call: mirt(data, 1, itemtype, quadpts=121, TOL=1e-7, technical=list(theta_lim=c(-8, 8))),
and coef(fit, IRTpars=TRUE). For the PCM, whose SD is 2.4, the limits are ±16.
"""

import polars as pl
import pytest
from numpy.testing import assert_allclose

from tests.support.calibrating import make_bank, make_responses, run
from tests.support.reference import reference_file

WRITING = {
    "gpcm": (
        -1307.3731,
        [
            [3.2144, -1.2159, -0.0438, 0.8889],
            [5.8253, -0.8979, 0.2226, 1.1624],
            [4.1910, -1.5220, 0.0882, 1.1334],
            [2.7948, -1.0352, 0.0602, 1.5812],
            [0.8539, -1.3857, -0.1493, 2.4115],
        ],
    ),
    "grm": (
        -1305.5757,
        [
            [3.6363, -1.2270, -0.0499, 0.9248],
            [6.0228, -0.9032, 0.2201, 1.1721],
            [4.3634, -1.5142, 0.0726, 1.1482],
            [3.1402, -1.0751, 0.0714, 1.5604],
            [1.2435, -1.6210, -0.0001, 2.3009],
        ],
    ),
    "pcm": (
        -1373.9752,
        [
            [1, -2.9991, -0.1143, 2.1578],
            [1, -2.3107, 0.6196, 2.9951],
            [1, -4.0955, 0.2859, 2.8803],
            [1, -2.4818, 0.0895, 3.9348],
            [1, -2.5743, -0.1354, 3.9569],
        ],
    ),
}
# The items whose c is not at its bound of 0, by column.
GUESSING = {
    0: (1.8550, 0.3112, 0.2544),
    2: (1.5138, 0.6551, 0.2342),
    3: (1.3275, -0.3326, 0.2404),
    4: (1.3618, 0.3229, 0.2582),
    10: (1.7708, 0.7886, 0.2220),
    11: (1.5494, 0.3309, 0.2022),
}


def plain_fit(codes, item):
    bank = make_bank([item] * codes.width)
    return run(bank, make_responses(bank, codes.to_numpy()), priors="none").scales["s"]


@pytest.mark.parametrize("model", WRITING)
def test_ratings_of_writing(model):
    codes = pl.read_csv(reference_file("raters/austria2009_writing.csv"))[:, 2:]
    scale = plain_fit(codes, {"model": model, "max_score": 3})
    log_likelihood, parameters = WRITING[model]
    assert scale.converged
    assert scale.log_likelihood == pytest.approx(log_likelihood, abs=0.01)
    assert_allclose(
        [[i.a or 1, *i.thresholds] for i in scale.items.values()], parameters, atol=0.005
    )


def test_three_parameter_items():
    scale = plain_fit(pl.read_csv(reference_file("programs/g341-19.csv")), {"model": "3pl"})
    items = [scale.items[f"i{j}"] for j in GUESSING]
    assert scale.converged
    assert scale.log_likelihood == pytest.approx(-16665.7903, abs=0.05)
    assert_allclose([(i.a, i.b, i.c) for i in items], list(GUESSING.values()), atol=0.005)
