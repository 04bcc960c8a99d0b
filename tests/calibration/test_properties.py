"""Whatever the responses, a calibration gives a whole, finite result or a refusal that says why."""

import numpy as np
import pytest

from anchorline.bank.document import Bank
from anchorline.calibration.item_findings import WITHHOLDING
from anchorline.calibration.publishing import propose
from anchorline.calibration.result import CalibrationResult
from anchorline.errors import Invalid
from tests.support.calibrating import draw, make_bank, make_responses, run


def random_item(rng, models, centre):
    model, b = str(rng.choice(models)), rng.normal(centre, 1.5)
    item = {"model": model}
    if model in ("2pl", "3pl", "gpcm", "grm"):
        item["a"] = rng.choice([0.05, 0.7, 1.5, 6, -1], p=[0.05, 0.4, 0.45, 0.05, 0.05])
    if model in ("2pl", "3pl", "rasch"):
        return item | {"b": b} | ({"c": rng.choice([0, 0.25])} if model == "3pl" else {})
    steps = b + np.sign(item.get("a", 1)) * np.linspace(-1, 1, rng.integers(1, 5))
    return item | {"max_score": len(steps), "thresholds": steps.tolist()}


@pytest.mark.parametrize("seed", range(60))
def test_odd_data_give_a_finite_result_or_a_named_refusal(seed):
    rng = np.random.default_rng(seed)
    persons, count = rng.choice([1, 3, 12, 40, 300]), rng.choice([1, 2, 4, 9, 25])
    models = rng.choice(["2pl", "3pl", "rasch", "pcm", "rsm", "gpcm", "grm"], rng.integers(1, 4))
    centre, spread = rng.choice([0, 0, 4]), rng.choice([0, 0.3, 1, 1, 4])
    truth = [random_item(rng, models, centre) for _ in range(count)]
    codes = draw(make_bank(truth), rng.normal(centre, spread, persons), rng)
    codes[rng.random(codes.shape) < rng.choice([0, 0.5])] = -1
    anchors = rng.choice([0, 1, count // 2, count])
    new = [{"model": t["model"], "max_score": t.get("max_score", 1)} for t in truth[anchors:]]
    bank = make_bank(truth[:anchors] + new)
    responses = make_responses(
        bank, codes, g=rng.integers(0, 3, persons), w=rng.lognormal(0, 1, persons)
    )
    options = {
        "priors": rng.choice(["weak", "weak", "none"]),
        "population": rng.choice([None, "normal", "histogram"]),
        "group": rng.choice([None, None, "g"]),
        "weight": rng.choice([None, None, "w"]),
        "max_iterations": 300,
    }
    try:
        result = run(bank, responses, **options)
    except Invalid as refusal:
        assert refusal.code in ("too_few_items", "no_anchor_responses", "no_responses")
        return
    stored = CalibrationResult.model_validate_json(result.model_dump_json())
    published = propose(bank, stored, WITHHOLDING).bank
    Bank.model_validate_json(published.model_dump_json())
    for before, after in zip(bank.items, published.items, strict=True):
        if stored.scales["s"].items[before.id].status == "anchor":
            assert after.item_model(1) == before.item_model(1)
