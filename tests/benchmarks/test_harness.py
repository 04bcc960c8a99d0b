"""The checks that stand between a wrong answer and a reported ratio."""

import copy
from dataclasses import replace

import pytest

from anchorline.irt.em import calibrate_items
from anchorline.simulation import studies
from benchmarks.agreement import compare
from benchmarks.contest import Contest, Outcome, hold
from benchmarks.problem import Problem
from benchmarks.tables import Disagreement, standings, write_section


@pytest.fixture(scope="module")
def problem():
    return Problem.of("fit", studies.national(1, 800, items=16, blocks=8, models=["2pl", "grm"]))


@pytest.fixture(scope="module")
def best(problem):
    return hold(problem, ()).ours.answer


def shifted(answer, shift):
    moved = copy.deepcopy(answer)
    for item in moved["items"]:
        item["thresholds"] = [t + shift for t in item["thresholds"]]
    return moved


def judged(problem, ours, *peers):
    entries = [(Outcome("peer", s, answer), compare(problem, ours, answer)) for s, answer in peers]
    return standings(Contest(Outcome("ours", 1, ours), entries))[1]


def test_the_timed_program_gives_the_librarys_answer(problem, best):
    items = calibrate_items(problem.items, problem.codes).items.item_models()
    assert [i["slope"] for i in best["items"]] == pytest.approx([item.slope for item in items])


def test_only_peers_that_agree_are_counted(problem, best):
    assert judged(problem, best, (2, shifted(best, 0.5)), (9, shifted(best, 0.02))) == 9


def test_no_ratio_without_agreement_or_with_a_worse_fit(problem, best):
    with pytest.raises(Disagreement, match="not counted"):
        judged(problem, best, (2, shifted(best, 0.5)))
    with pytest.raises(Disagreement, match="fits better"):
        judged(problem, shifted(best, 0.05), (2, best))


def test_a_peer_with_other_standard_errors_is_not_counted(problem, best):
    ours = best | {"slope_errors": [0.1, 0.2]}
    near, far = (best | {"slope_errors": errors} for errors in ([0.102, 0.195], [0.07, 0.2]))
    assert judged(replace(problem, standard_errors=True), ours, (2, far), (9, near)) == 9


def test_a_table_replaces_only_its_own_section(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\nold\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n")
    write_section(page, "a", r"new \1")
    assert page.read_text() == "<!-- a -->\nnew \\1\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n"
