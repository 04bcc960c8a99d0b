import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from anchorline.bank.layout import Layout
from anchorline.evidence.anova import BlockScores, position_anova
from anchorline.evidence.classical import tally_responses
from anchorline.evidence.position import block_scores
from anchorline.evidence.sittings import sittings
from anchorline.responses.scored import score_responses
from tests.support.calibrating import codes_of, run
from tests.support.evidence import block_bank, take_booklets


def dummies(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


def test_the_analysis_of_variance_matches_statsmodels():
    rng = np.random.default_rng(1)
    person, position = np.divmod(np.flatnonzero(rng.random(240) < 0.95), 3)
    block, weight = (person + position) % 5, rng.uniform(1, 9, len(person))
    score = rng.normal(size=80)[person] + block / 3 - position / 8 + rng.normal(size=len(person))
    assert np.bincount(person).min() > 1
    found = position_anova(BlockScores(person, block, position, weight, score))

    design = np.hstack([dummies(position)[:, 1:], dummies(block)[:, 1:], dummies(person)])
    cluster = {"groups": person, "use_correction": False}
    fit = sm.WLS(score, design, weight).fit(cov_type="cluster", cov_kwds=cluster)
    F = fit.f_test(np.eye(design.shape[1])[:2]).fvalue * (80 - 6) / 80
    assert (found.df, found.df_error) == (2, 74)
    assert (found.F, found.p) == pytest.approx((F, stats.f.sf(F, 2, 74)))
    assert abs(found.gap) == pytest.approx(np.ptp([0, *fit.params[:2]]))
    assert found.effects == pytest.approx(dict(enumerate([0, *fit.params[:2]])))


def test_a_balanced_crossover_gives_the_classical_repeated_measures_test():
    rng = np.random.default_rng(2)
    person, position = np.divmod(np.arange(60), 2)
    block, score = (person + position) % 2, rng.normal(size=60)
    found = position_anova(BlockScores(person, block, position, np.ones(60), score))
    design = np.column_stack([position, block, dummies(person)])
    test = sm.OLS(score, design).fit().f_test(np.eye(32)[:1])
    assert (found.F, found.df_error, found.p) == pytest.approx(
        (test.fvalue, test.df_denom, test.pvalue)
    )


@pytest.mark.parametrize(("persons", "blocks", "per_booklet"), [(30, 2, 2), (400, 6, 3)])
def test_without_an_effect_the_test_rejects_at_its_stated_rate(persons, blocks, per_booklet):
    rng = np.random.default_rng(3)
    bank = block_bank(rng, blocks, 8, per_booklet)
    layout, everything, p = Layout(bank), np.ones(len(bank.items), bool), []
    for _ in range(300):
        sample = take_booklets(bank, rng.normal(size=(persons, 1)), rng, quitting=0.2)
        scored = score_responses(bank, layout, sample.responses(), "block")
        weights = rng.lognormal(0, 0.3, persons)
        sat = list(sittings(layout, scored, weights))
        proportions = tally_responses(bank, sat).proportions
        scores, _ = block_scores(bank, sat, weights, everything, proportions)
        p.append(position_anova(scores).p)
    assert stats.binomtest(int(np.sum(np.array(p) < 0.05)), 300, 0.05).pvalue > 0.01
    assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.mark.parametrize(("fatigue", "persons", "blocks"), [(0.2, 1000, True), (0.05, 9000, False)])
def test_only_a_large_effect_blocks_publishing(fatigue, persons, blocks):
    rng = np.random.default_rng(4)
    sample = take_booklets(block_bank(rng), rng.normal(size=(persons, 1)), rng, fatigue)
    evidence = sample.evidence(anchors=24)
    assert [effect.blocks for effect in evidence.position] == ["all", "anchor", "new"]
    assert evidence.position[0].significant
    assert evidence.position[0].test.gap < 0
    found = [f for f in evidence.findings if f.code == "position_effect" and f.blocks_publishing]
    assert ["max_position" in finding.message for finding in found] == [True] * blocks


def test_a_design_that_confounds_block_and_position_has_no_test():
    rng = np.random.default_rng(5)
    chain = [{"id": str(k), "blocks": [f"B{k}", f"B{k + 1}"]} for k in range(5)]
    sample = take_booklets(block_bank(rng, booklets=chain), rng.normal(size=(500, 1)), rng, 0.5)
    (effect,) = sample.evidence().position
    assert effect.test is None
    first = np.concatenate([sample.codes[sample.booklet == k, 8 * k :][:, :8] for k in range(5)])
    assert effect.positions[0].proportion_correct == pytest.approx(first.mean())


@pytest.mark.parametrize(("fatigue", "last"), [(0.15, 2), (0.4, 1)])
def test_the_finding_names_a_max_position_that_clears_it(fatigue, last):
    rng = np.random.default_rng(6)
    bank = block_bank(rng, per_booklet=4)
    responses = take_booklets(bank, rng.normal(size=(3000, 1)), rng, fatigue).responses()
    (finding,) = (f for f in run(bank, responses).findings if f.code == "position_effect")
    assert f"'max_position' set to {last}" in finding.message
    assert "position_effect" not in codes_of(run(bank, responses, max_position=last))


def test_no_max_position_is_offered_that_would_leave_no_anchors():
    rng = np.random.default_rng(7)
    orders = ["B2 B0 B3 B1", "B3 B1 B2 B0", "B2 B3 B0 B1", "B3 B2 B1 B0"]
    bank = block_bank(rng, 4, booklets=[{"id": o, "blocks": o.split()} for o in orders])
    evidence = take_booklets(bank, rng.normal(size=(2000, 1)), rng, 0.5).evidence(anchors=16)
    assert "cannot remove it" in evidence.findings[0].message
