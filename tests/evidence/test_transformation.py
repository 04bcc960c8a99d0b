import numpy as np
import pytest

from anchorline.bank.document import Bank
from anchorline.bank.items import parameter_values
from anchorline.errors import Invalid
from anchorline.evidence.transformation import (
    TransformationOptions,
    linking_constants,
    transform_bank,
)
from anchorline.irt.equating import Constants
from anchorline.irt.item import ItemModel
from tests.support.textbook import MIXED, probabilities

METHODS = ["stocking_lord", "haebara", "mean_mean", "mean_sigma", "distribution"]
FREE_SLOPES = [model for model in MIXED if model.model in ("2pl", "3pl", "gpcm", "grm")]


def bank_of(models, D=1.0, A=1.0, B=0.0):
    """The models, and a N(0, 1) population, on the metric A·θ + B."""
    items = []
    for j, model in enumerate(models):
        moved = tuple(A * t + B for t in model.thresholds)
        values = parameter_values(ItemModel(model.model, 1, model.slope / A, moved, model.guess), D)
        items.append({"id": f"i{j}", "scale": "s", "model": model.model, "max_score": len(moved)})
        items[-1] |= values
    scale = {"id": "s", "D": D, "prior": {"mean": B, "sd": A}}
    return Bank(id="b", scales=[scale], items=items, blanks="wrong")


def link(bank, reference, **options):
    scales = bank.scales[0], reference.scales[0]
    options = TransformationOptions(**options)
    return linking_constants(bank, scales[0], reference, scales[1], options)[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("A", "B"), [(1.3, -0.4), (0.2, 30.0)])
def test_every_method_recovers_exact_constants_across_values_of_d(method, A, B):
    found = link(bank_of(FREE_SLOPES), bank_of(FREE_SLOPES, 1.7, A, B), method=method)
    assert pytest.approx((A, B), abs=1e-6) == (found.A, found.B)


@pytest.mark.parametrize("method", METHODS)
def test_two_rasch_calibrations_differ_only_in_origin(method):
    ours, theirs = (
        bank_of([ItemModel("rasch", 1, 1.0, (b,)) for b in values], B=B)
        for values, B in (([-1, 0, 1], 0), ([-1.2, 0, 1.2], 0.5))
    )
    found = link(ours, theirs, method=method)
    assert pytest.approx((1, 0.5), abs=1e-6) == (found.A, found.B)
    assert transform_bank(ours, ours.scales[0], found).scales[0].D == 1


@pytest.mark.parametrize(("models", "D"), [(MIXED, 0.8), (FREE_SLOPES, 1)])
def test_a_transformed_bank_has_the_same_curves_for_every_model_and_group(models, D):
    document = bank_of(models).model_dump()
    document["items"][0]["groups"] = {"north": {"a": 0.6, "b": 1.1}}
    bank, theta = Bank(**document), np.linspace(-3, 3, 7)
    moved = transform_bank(bank, bank.scales[0], Constants(1.25, -0.5))
    scale = moved.scales[0]
    assert (scale.D, scale.prior.mean, scale.prior.sd) == (D, -0.5, 1.25)
    for before, after in zip(bank.items, moved.items, strict=True):
        for group in (None, "north"):
            found = probabilities(after.item_model(D, group), 1.25 * theta - 0.5)
            assert found == pytest.approx(probabilities(before.item_model(1, group), theta))


@pytest.mark.parametrize(
    ("theirs", "options", "code"),
    [
        (FREE_SLOPES[:1], {}, "too_few_common_items"),
        (FREE_SLOPES, {"exclude": ["i9"]}, "not_common_items"),
        (FREE_SLOPES[::-1], {}, "items_differ"),
        ([FREE_SLOPES[0]] * 2, {"method": "mean_sigma"}, "no_spread"),
        ([ItemModel("2pl", 1, -1.0, (0.0,))] * 2, {}, "negative_slope"),
    ],
)
def test_items_that_cannot_carry_a_link_are_refused(theirs, options, code):
    with pytest.raises(Invalid) as error:
        link(bank_of(FREE_SLOPES), bank_of(theirs), **options)
    assert error.value.code == code


def test_constants_that_no_bank_can_hold_are_refused():
    bank = bank_of(FREE_SLOPES)
    with pytest.raises(Invalid, match="out of bounds"):
        transform_bank(bank, bank.scales[0], Constants(1e-4, 0))


@pytest.mark.parametrize("method", METHODS[:4])
def test_different_items_under_the_same_ids_are_refused(method):
    rng = np.random.default_rng(1)
    ours, theirs = (
        bank_of([ItemModel("2pl", 1, 1.5, (b,)) for b in rng.normal(size=20)]) for _ in range(2)
    )
    with pytest.raises(Invalid) as error:
        link(ours, theirs, method=method)
    assert error.value.code == "items_disagree"
    assert link(ours, theirs, method=method, max_rmsd=1).A > 0


def test_a_drifted_item_stands_out_by_its_rmsd():
    ours, theirs = (
        bank_of([ItemModel("2pl", 1, 1.5, (b,)) for b in [first, *np.linspace(-1, 1, 11)]])
        for first in (0, 0.8)
    )
    scale = ours.scales[0]
    found, rmsd = linking_constants(ours, scale, theirs, scale, TransformationOptions())
    theta = np.random.default_rng(2).normal(size=200_000)
    moved = probabilities(found.apply(ours.items[0].item_model(1)), theta)[1]
    apart = moved - probabilities(theirs.items[0].item_model(1), theta)[1]
    assert rmsd.pop("i0") == pytest.approx(np.sqrt(np.mean(apart**2)), abs=1e-3)
    assert max(rmsd.values()) < 0.03
