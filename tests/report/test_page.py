import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from anchorline.bank.document import Bank
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.result import CalibrationResult
from anchorline.calibration.run import calibrate, prepare
from anchorline.report.page import render_report
from anchorline.report.tables import item_table
from anchorline.simulation import studies
from tests.support.evidence import block_bank, take_booklets

HOSTILE = "\"'></title><script>alert(1)</script>{{7*7}}"


def calibrated(bank, responses, **options):
    """The result as it comes back from storage."""
    result = calibrate(prepare(bank, [responses], CalibrationOptions(**options))).result
    return CalibrationResult.model_validate_json(result.model_dump_json())


def checked(page):
    """The page, if it stands alone and its plots are well formed."""
    assert not re.search(r"<(script|link|img)|src=|url\(|href=\"[^#]", page)
    assert not re.search(r"\b(None|nan|inf)\b", page)
    for plot in re.findall(r"<svg.*?</svg>", page):
        ElementTree.fromstring(plot)
    return page


def hostile_study():
    """Every name holds markup; there are keys, groups and a drifted anchor."""
    rng = np.random.default_rng(1)
    bank = block_bank(rng)
    theta = rng.normal(size=(1500, 1)).repeat(48, axis=1)
    theta[:, 0] -= 1
    theta[::2, 1] += 1.5
    sample = take_booklets(bank, theta, rng)
    escaped = HOSTILE.replace('"', '\\"')
    text = re.sub(r'"(i\d+|B\d|s|\d)"', rf'"\1{escaped}"', bank.model_dump_json())
    document = Bank.model_validate_json(text).model_dump() | {"title": HOSTILE}
    document["scales"][0]["levels"] = [{"name": "low"}, {"name": HOSTILE, "from": 0}]
    for item in document["items"]:
        item["key"] = {HOSTILE: 0, "right": 1}
    sample.bank = Bank(**document)
    groups = pl.DataFrame({HOSTILE: [HOSTILE, "other"] * 750})
    return sample.bank, replace(sample.responses(), columns=groups)


def test_the_towes_report_has_the_verdict_the_link_and_every_item():
    study = studies.towes(1, drifted=7)
    result = calibrated(study.bank, study.responses)
    page = checked(render_report(study.bank, result))
    assert page.index("Ready to publish") < page.index("What needs attention") < page.index("<svg")
    released = sum(len(scale.releases) for scale in result.scales.values())
    assert f"<td>Total</td><td>{96 - released}</td><td>{released}</td><td>96</td>" in page
    assert all(f"<figcaption>{item.id}" in page for item in study.bank.items)
    table, (name, item) = (
        item_table(study.bank, result),
        next(iter(result.scales["prose"].items.items())),
    )
    assert table.height == 412
    assert table.select("item", "a", "b", "rmsd").row(0) == (name, item.a, item.b, item.rmsd)


def test_users_text_stays_text():
    bank, responses = hostile_study()
    page = checked(
        render_report(bank, calibrated(bank, responses, group=HOSTILE), subtitle=HOSTILE)
    )
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}" in page
    assert all(f"<h3>{part}" in page for part in ("Fit by group", "Distractors", "Releases"))


def test_a_position_effect_heads_the_report_and_goes_with_early_positions_only():
    rng = np.random.default_rng(2)
    sample = take_booklets(block_bank(rng), rng.normal(size=(1500, 1)), rng, fatigue=0.3)
    late, early = (
        checked(render_report(sample.bank, calibrated(sample.bank, sample.responses(), **options)))
        for options in ({}, {"max_position": 1, "release": "none"})
    )
    assert re.search(r"Not ready to publish.*?<code>position_effect</code>", late, re.DOTALL)
    assert "<code>position_effect" not in early


def test_a_small_class_is_told_that_its_items_are_poorly_measured():
    study = studies.dense(1, 30, items=12)
    page = checked(render_report(study.bank, calibrated(study.bank, study.responses)))
    assert "<code>poorly_measured</code>" in page
    assert "verdict fine" not in page


@pytest.mark.parametrize("method", ["em", "cml", "mcmc"])
def test_every_method_has_a_report_and_a_table(method):
    study = studies.pcm(1, 200)
    result = calibrated(study.bank, study.responses, method=method)
    assert ("Trace of" in checked(render_report(study.bank, result))) == (method == "mcmc")
    first = next(iter(result.scales["ability"].items.values()))
    row = item_table(study.bank, result).row(0, named=True)
    assert (row["threshold_3"], row["se_threshold_3"]) == (
        first.thresholds[2],
        first.se.thresholds[2],
    )
