import numpy as np
import pytest
from scipy.special import expit, softmax

from anchorline.errors import Invalid
from tests.support.bank_files import chances, imported

# R mirt 1.46.1: write.csv(coef(fit, simplify = TRUE)$items), and probtrace() at θ = 0.5,
# for mirt(Science[, 1:3], 1, c("graded", "gpcm", "gpcm")) and mirt(LSAT7, 1, "3PL").
MIRT_POLYTOMOUS = """
"","a1","d1","d2","d3","ak0","ak1","ak2","ak3","d0"
"Comfort",0.823261218667892,4.66358846188798,2.50518029564543,-1.3838960104632,NA,NA,NA,NA,NA
"Work",0.866696628237997,1.74796767950439,2.61990118971188,0.868564358079444,0,1,2,3,0
"""
MIRT_3PL = """
"","a1","d","g","u"
"Item.1",1.00685492541763,1.86562046904501,7.03415041003269e-05,1
"""


@pytest.mark.parametrize("scale_D", [1, 1.7])
def test_mirt_coefficients_give_mirts_probabilities(scale_D):
    told = {"form": "slope_intercept", "D": 1, "scale_D": scale_D}
    bank = imported(MIRT_POLYTOMOUS, model="grm", **told).bank
    assert [item.model for item in bank.items] == ["grm", "gpcm"]
    graded = [0.006210900783, 0.04511786832, 0.6742420408, 0.2744291901]
    partial = [0.01950128907, 0.1727415528, 0.6371966926, 0.1705604655]
    assert chances(bank, "Comfort", 0.5) == pytest.approx(graded, abs=1e-9)
    assert chances(bank, "Work", 0.5) == pytest.approx(partial, abs=1e-9)
    bank = imported(MIRT_3PL, **told).bank
    assert chances(bank, "Item.1", 0.5)[1] == pytest.approx(0.9144424165, abs=1e-9)


@pytest.mark.parametrize(("form", "expected"), [("b_plus_d", [0, 1]), ("b_minus_d", [1, 0])])
def test_offsets_take_the_stated_sign_and_zeros_are_padding(form, expected):
    table = "item,b,d1,d2,d3\nsteps,0.5,-0.5,0.5,0\nplain,0.2,0,0,0\n"
    steps, plain = imported(table, form=form, D=1).bank.items
    assert (steps.model, steps.thresholds) == ("pcm", expected)
    assert (plain.model, plain.max_score, plain.b) == ("rasch", 1, 0.2)


def test_a_declared_max_score_keeps_zero_steps():
    table = "item,b,d1,d2,d3,max_score\nq,0.5,0,0,0,2\n"
    assert imported(table, form="b_plus_d", D=1).bank.items[0].thresholds == [0.5, 0.5]


def test_rasch_items_keep_their_curves_on_a_scale_with_another_D():
    table = "item,b,b1,b2\nq,0.4,,\nr,,-1,0.5\n"
    bank = imported(table, form="ab", D=1, preset="ials-prose").bank
    assert [item.model for item in bank.items] == ["2pl", "gpcm"]
    assert chances(bank, "q", 1.0)[1] == pytest.approx(expit(0.6))
    assert chances(bank, "r", 1.0) == pytest.approx(softmax([0, 2, 2.5]))


def test_flexmirt_graded_and_partial_credit_lines():
    lines = "1\tg\t1\t1\t2\t3\t1.5\t-0.5\t2\n1\tp\t1\t1\t3\t3\t0\t1\t0\t1.2\t0\t0.3\t0.8\n"
    found = imported(lines + "0\tG\t1\t1\t0\t0.5\t1\n", form="flexmirt", D=1)
    at_least = expit(2 * 0.5 + np.array([1.5, -0.5]))
    assert chances(found.bank, "g", 0.5) == pytest.approx(-np.diff([1, *at_least, 0]))
    # The intercepts are 0, γ1 + γ2·sin(π/2) and 2·γ1.
    assert chances(found.bank, "p", 0.5) == pytest.approx(softmax([0, 0.6 + 1.1, 1.2 + 0.6]))
    assert "not N(0, 1)" in found.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "; ITEM  x\n;ENTRY MEASURE ST COUNT SCORE NAME\n"
        "     1    -.55  1  10.0   4.0 Item 1\n;    2    9999 -3    .0    .0 Item 2\n",
        '"; ITEM x"\n"ENTRY","MEASURE","STATUS","NAME"\n1,-.55,1,"Item 1"\n2,9999,-3,"Item 2"\n',
    ],
)
def test_winsteps_items_without_a_measure_await_calibration(text):
    items = imported(text.encode(), form="winsteps", D=1).bank.items
    assert [(item.id, item.b) for item in items] == [("Item 1", -0.55), ("Item 2", None)]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("id,a,b\nq,1,0", {"form": None}, "option 'form'"),
        ("id,a,b\nq,1,0", {"D": None}, "which D"),
        ("id,a,d\nq,1,0", {}, "takes no 'd'"),
        ("id,b,d1,d2\nq,1,.5,-.5", {}, "takes no 'd'"),
        ("id,a,b1,b2\nq,1,0,1", {}, "gpcm or grm"),
        ("id,b1,b2\nq,-1,0", {}, "real or padding"),
        ("id,b1,b2,b3\nq,-1,,1", {}, "gap"),
        ("id,b,d1,d2\nq,1,.5,.2", {"form": "b_plus_d"}, "add up to 0.7"),
        ("id,a,b\nq,1,x", {}, "Row 2 of the items table, column 'b': 'x' is not a number"),
        ("id,a,b\nq,1,1e999", {}, "not a number"),
        ("id,a,b\nq,0,1", {}, "slope other than 0"),
        ("id,model,a,b\nq,2pl,NA,1", {}, "needs a slope, and this one has none"),
        ("id,a,b,model\nq,1.3,0,rasch", {}, "slope 1, not 1.3"),
        ("id,a,b,c,model\nq,1,0,.2,2pl", {}, "no guessing"),
        ("id,a,b\nq,1,0\nq,1,0", {}, "'q' is repeated"),
        ("id,a,b,b\nq,1,0,1", {}, "could hold the b"),
        ("id,a,b,metric_D\nq,1,0,1.7", {}, "differs from the option"),
        ("id,a1,a2,d\nq,1,1,0", {"form": "slope_intercept"}, "second dimension"),
        ("id,a1,d,u\nq,1,0,.9", {"form": "slope_intercept"}, "upper asymptote"),
        ("id,a1,ak0,ak1,ak2,d1,d2\nq,1,0,1.4,2,1,1", {"form": "slope_intercept"}, "nominal"),
        ("id,a_x,b_x\nq,1,0", {}, "columns=a:a_x"),
        ("1\tq\t2\t1\t2\t2\t0\t1", {"form": "flexmirt"}, "one group"),
        ("1\tq\t1\t1\t2\t3\t0\t1", {"form": "flexmirt"}, "do not go together"),
        ("ENTRY,MEASURE,COUNT,SCORE\n1,0,10,25", {"form": "winsteps"}, "more than two categories"),
    ],
)
def test_what_cannot_be_read_safely_is_named(table, options, cause):
    with pytest.raises(Invalid, match=cause):
        imported(table, **{"form": "ab", "D": 1} | options)


def test_faults_of_many_rows_come_back_at_once():
    with pytest.raises(Invalid) as refusal:
        imported("id,b\n" + "".join(f"q{n},x\n" for n in range(80)), form="ab", D=1)
    assert [fault.row for fault in refusal.value.faults] == list(range(2, 52))


def test_full_width_digits_are_numbers():
    table = "id,a,b\nq,\uff10\uff0e\uff19,\uff0d\uff11\uff0e\uff15\n"
    (item,) = imported(table, form="ab", D=1).bank.items
    assert (item.a, item.b) == (0.9, -1.5)
