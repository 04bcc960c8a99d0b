"""What the report and its table tell a reader, beyond the findings of the result."""

import re

import numpy as np
import polars as pl
import pytest

from anchorline.evidence.raters import rater_agreement
from anchorline.evidence.ratings import RatingOptions, read_ratings
from anchorline.report import plots
from anchorline.report.page import render_report
from anchorline.report.tables import item_table
from tests.support.calibrating import draw, make_bank, make_responses, random_parameters, run
from tests.support.evidence import block_bank, take_booklets


def attention(bank, result, **options):
    """The codes under "What needs attention"."""
    page = render_report(bank, result, **options)
    return set(re.findall(r"<td><code>(\w+)</code>", page[: page.index('id="summary"')]))


@pytest.fixture(scope="module")
def linked():
    """Ten groups. Anchor i0 has drifted for all, and i1 is harder in group 3."""
    rng, groups = np.random.default_rng(1), np.arange(8000) % 10
    known = random_parameters(16, rng)
    bank, theta = make_bank(known), rng.normal(0, 1.4, 8000)
    codes = draw(bank, theta, rng)
    codes[:, 0] = draw(bank, theta - 0.8, rng)[:, 0]
    codes[:, 1] = draw(bank, theta - 1.5 * (groups == 3), rng)[:, 1]
    return bank, run(bank, make_responses(bank, codes, g=groups), group="g")


def test_the_drift_plot_draws_the_limit_that_the_review_used(linked):
    bank, result = linked
    plot = plots.anchor_drift(result.scales["s"], bank.scales[0], result.options.review)
    rules = re.findall(r'rule" d="M([\d.]+) [\d.]+L\1 ', plot.__html__())
    limits = np.interp([float(x) for x in rules], (plot.left, plot.right), plot.x)
    assert limits == pytest.approx([-0.15, 0.15], abs=0.002)


def test_an_anchor_with_parameters_for_a_group_is_not_passed_off_as_retained(linked):
    page = render_report(*linked)
    assert "15 of 16 anchors retained, 1 of them not in every group" in page
    bank, result = linked
    before, after = bank.items[0].b, result.scales["s"].items["i0"].b
    assert re.search(f"<td>{before:.2f}</td><td>{after:.2f}".replace("-", "−"), page)


def test_the_table_has_old_parameters_and_those_of_groups(linked):
    bank, result = linked
    released, split, *_ = item_table(bank, result).to_dicts()
    found = result.scales["s"].items["i1"]
    assert released["previous_b"] == bank.items[0].b
    assert (split["b[3]"], split["md[7]"]) == (found.groups["3"].b, found.group_fit["7"].md)


def test_raters_who_agree_by_chance_need_attention_though_overall_kappa_is_high(linked):
    rng = np.random.default_rng(2)
    person, item, rater = np.indices((400, 2, 2)).reshape(3, -1)
    score = rng.random(len(item)) < np.where(item, 0.92, 0.08)
    names = [linked[0].items[j].id for j in item]
    file = pl.DataFrame({"person": person, "item": names, "rater": rater, "score": score * 1})
    ratings, _ = read_ratings(file.write_csv().encode(), linked[0], RatingOptions())
    found = rater_agreement(linked[0], ratings)
    assert found.overall.kappa > 0.65
    assert "low_agreement" in attention(*linked, raters=found) - attention(*linked)


def test_a_level_out_of_reach_is_named_and_no_place_is_rounded_into_the_next_level():
    rng = np.random.default_rng(3)
    levels = [{"name": "low"}, {"name": "middle", "from": 276}, {"name": "top", "from": 490}]
    scales = [{"id": "s", "D": 1, "slope": 50, "intercept": 250, "levels": levels}]
    bank = make_bank([{"a": 1, "b": 0.515}, *random_parameters(7, rng)], scales=scales)
    result = run(bank, make_responses(bank, draw(bank, rng.normal(size=300), rng)))
    assert "level_out_of_reach" in attention(bank, result)
    assert "i0&nbsp;<small>275</small>" in render_report(bank, result)


@pytest.mark.parametrize(
    ("sitting", "options", "code"),
    [
        ({"fatigue": 0.075}, {}, "slight_position_effect"),
        ({"quitting": 0.3}, {}, "many_blanks"),
        ({"quitting": 0.3}, {"blanks": "wrong"}, "many_blanks"),
        ({}, {}, None),
    ],
)
def test_what_does_not_block_can_still_need_attention(sitting, options, code):
    rng = np.random.default_rng(4)
    sample = take_booklets(block_bank(rng), rng.normal(size=(3000, 1)), rng, **sitting)
    found = attention(sample.bank, run(sample.bank, sample.responses(), **options))
    assert found & {"slight_position_effect", "many_blanks", "position_effect"} == {code} - {None}
