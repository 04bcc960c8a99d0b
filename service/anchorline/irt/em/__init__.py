"""Marginal maximum likelihood by EM (Bock and Aitkin 1981), and what follows from a fit."""

from collections.abc import Sequence

import numpy as np

from anchorline.irt.arrays import Codes, Floats, Indices
from anchorline.irt.codes import checked_codes
from anchorline.irt.em.fit import fit_em, standardised
from anchorline.irt.em.information import observed_information
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import PopulationModel, Specification
from anchorline.irt.em.state import Fit
from anchorline.irt.em.uncertainty import Uncertainty
from anchorline.irt.item import ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import working_on_tiles


def calibrate_items(
    models: Sequence[ItemModel],
    codes: Codes,
    population: PopulationModel = "normal",
    priors: ItemPriors | None = None,
    weights: Floats | None = None,
    group: Indices | None = None,
) -> Fit:
    """Estimate the items that have no thresholds. Those that have them are the anchors.

    `codes` is persons × items, and `group` numbers each person's group from 0.
    """
    items, codes = ItemSet.of(models, known=False), checked_codes(codes, models)
    fixed = np.array([item.thresholds is not None for item in models])
    specification = Specification(fixed, population, priors=priors)
    with working_on_tiles():
        return standardised(fit_em(Sample.of(codes, items, weights, group), items, specification))


def standard_errors(fit: Fit) -> list[Floats]:
    """By item, the standard errors of (slope, thresholds…, guess); 0 for what is fixed."""
    with working_on_tiles():
        return Uncertainty.of(fit, observed_information(fit, lambda: None)).item_errors()
