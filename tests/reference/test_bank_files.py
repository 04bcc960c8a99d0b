"""Parameter, key and design files as surveys and programs publish them."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

from tests.support.bank_files import chances, imported
from tests.support.reference import reference_file


def load(name, booklets=None, **options):
    tables = {"booklets": reference_file(booklets).read_bytes()} if booklets else {}
    return imported(reference_file(name).read_bytes(), tables=tables, **options).bank


def table(name):
    return pl.read_csv(reference_file(name), infer_schema=False)


def test_flexmirt_2pl_parameters_give_flexmirts_likelihood():
    bank = load("programs/2PLM_example-prm.txt", form="flexmirt", D=1, scale_D=1.7)
    responses = pl.read_csv(reference_file("programs/g341-19.csv"))
    theta = np.linspace(-6, 6, 49)
    likelihood = np.prod([chances(bank, c.name, theta)[c.to_numpy()] for c in responses], axis=0)
    # flexMIRT 3.51, on 49 points from −6 to 6.
    assert -2 * np.log(likelihood @ softmax(-(theta**2) / 2)).sum() == pytest.approx(
        33408.05, abs=0.005
    )


def test_flexmirt_3pl_lines_hold_the_logit_of_c_first():
    bank = load("programs/3PLM_example-prm.txt", form="flexmirt", D=1)
    c = expit(-1.0869292)
    assert chances(bank, "v1", 1.0)[1] == pytest.approx(c + (1 - c) * expit(1.839071 - 0.5641917))


def test_winsteps_item_file():
    bank = load("programs/lsat_ifile.txt", form="winsteps", D=1)
    assert [item.id for item in bank.items] == [f"Item {n}" for n in range(1, 6)]
    assert [item.b for item in bank.items] == [-1.55, 0.56, 1.63, 0.16, -0.81]


def test_timss_2019_parameters():
    bank = load("programs/timss2019_math_params.csv", form="b_minus_d", D=1.7, model="gpcm")
    assert len(bank.items) == 301
    assert {item.model for item in bank.items} == {"2pl", "3pl", "gpcm"}
    steps = 1.7 * 0.98665 * (0.5 - 0.31681 + np.array([-0.17477, 0.17477]))
    assert chances(bank, "M042302A", 0.5) == pytest.approx(softmax([0, *steps.cumsum()]))


def test_pisa_parameters_and_design():
    bank = load(
        "pisa/math_published_params.csv",
        "pisa/math_booklet_design.csv",
        form="b_plus_d",
        D=1,
        columns="id:item_name",
    )
    items = {item.id: item for item in bank.items}
    assert (items["PM155Q01"].max_score, items["PM155Q01"].b) == (1, -0.8434)
    assert items["PM155Q02D"].thresholds == pytest.approx([0.2955, -1.19432])
    design = table("pisa/math_booklet_design.csv")
    assert {booklet.id: booklet.items for booklet in bank.booklets} == {
        row["BOOKID"]: [name for name in design.columns[1:] if row[name] == "1"]
        for row in design.iter_rows(named=True)
    }


@pytest.mark.parametrize(
    ("items", "raw", "scored", "missing", "options"),
    [
        ("hci/key.csv", "hci/raw_responses.csv", "hci/scored_responses.csv", {}, {}),
        (
            "timss/items.csv",
            "timss/raw_responses.csv",
            "timss/scored_responses.csv",
            dict.fromkeys(["6", "9", "96", "99"], "0"),
            {
                "booklets": "timss/booklet_design.csv",
                "choice_codes": "1,2,3,4,5",
                "open_key": "70..79=0; 10..19=1; 20..29=2",
            },
        ),
    ],
)
def test_keys_reproduce_the_scored_files(items, raw, scored, missing, options):
    bank = load(items, D=1, model="2pl", choices="A,B,C,D,E", **options)
    answers, scores = table(raw), table(scored)
    assert len(bank.items) == len(table(items))
    for item in bank.items:
        key = {answer: str(score) for answer, score in item.key.items()} | missing
        assert answers[item.id].replace_strict(key).to_list() == scores[item.id].to_list()


@pytest.mark.parametrize(
    ("name", "options", "count", "first"),
    [
        ("lsat7/expected_2pl.csv", {"D": 1}, 5, (0.98755, -1.87926, None)),
        ("piaac/expected_bel_free.csv", {"D": 1.7}, 51, (0.513149, -4.745406, None)),
        ("piaac/expected_rus_linked.csv", {"D": 1.7}, 51, (0.513149, -4.745406, None)),
        (
            "kolen_brennan/params_table6_5.csv",
            {"D": 1.7, "columns": "a:a_y,b:b_y,c:c_y"},
            36,
            (0.8704, -1.4507, 0.1576),
        ),
    ],
)
def test_tables_of_slopes_and_difficulties(name, options, count, first):
    items = load(name, form="ab", **options).items
    assert (len(items), (items[0].a, items[0].b, items[0].c)) == (count, first)


def test_piaac_item_list_awaits_calibration():
    bank = load("piaac/items.csv", D=1.7, model="2pl", columns="scale:domain")
    assert [scale.id for scale in bank.scales] == ["literacy", "numeracy"]
    assert sum(not item.calibrated and bool(item.label) for item in bank.items) == 152
