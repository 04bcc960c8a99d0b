"""Fits items and populations by EM, on a grid that follows them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em import grid
from anchorline.irt.em.expectation import Pulse, over_posteriors
from anchorline.irt.em.loop import iterations
from anchorline.irt.em.population import Histograms, Normals, moments
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification
from anchorline.irt.em.start import starting_values
from anchorline.irt.em.state import Fit
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import working_on_tiles

_ROUGH = 1e-2  # With steps this short, the fit shows what grid it needs.
_RECHECK = 0.1  # The grid is checked again when the fit has moved this far.
_REGRIDS = 60
_WIDEST = 20.0  # The SD of a population, in logits.


def fit_em(
    sample: Sample, items: ItemSet, specification: Specification, pulse: Pulse = lambda: None
) -> Fit:
    """Estimate the items that are not fixed, and the populations."""
    items, mean = starting_values(sample, items, specification)
    start = np.tile([mean, specification.unit], (len(sample.persons), 1))
    held = np.full(start.shape, specification.population == "fixed")
    if specification.floating:
        reference = sample.persons.argmax()
        held[reference] = True, all(item.model not in EQUAL_SLOPE_MODELS for item in items.models)
    population = _regridded(sample, items, specification, Normals(np.empty(0), start, held))
    with working_on_tiles():
        return _converge(Fit(sample, specification, items, population, np.empty(0), 0), pulse)


def refit(fit: Fit, pulse: Pulse) -> Fit:
    """Carry on from a fit whose sample or specification has been changed."""
    population = fit.population
    if isinstance(population, Histograms):
        again = _to_the_end(replace(fit, iterations=0), pulse)
    else:
        again = _converge(replace(fit, iterations=0), pulse)
    return replace(again, iterations=fit.iterations + again.iterations)


def fit_population(like: Fit, models: Sequence[ItemModel], pulse: Pulse) -> Fit:
    """Normal populations for items that another method has estimated from the same sample."""
    known = replace(like.specification, fixed=np.ones(len(models), bool), population="normal")
    fit = fit_em(like.sample, ItemSet.of(models), known, pulse)
    return replace(fit, specification=like.specification)


def posterior_moments(fit: Fit, pulse: Pulse) -> Floats:
    """Persons × (EAP, posterior SD), under each person's own fitted population."""
    nodes = fit.population.nodes
    found = np.empty((fit.sample.persons.sum(), 2))
    log_p = fit.items.log_probabilities(nodes)
    for part, own in over_posteriors(
        lambda each: moments(nodes, each.joint), fit.sample, fit.items, fit.population, log_p, pulse
    ):
        found[part.tile.persons] = own
    return found


def standardised(fit: Fit) -> Fit:
    """A floating fit with the pooled mean at 0, the SD at 1 if it is free, and slopes upwards."""
    if not fit.specification.floating:
        return fit
    mean, sd = fit.pooled_moments
    unit = 1.0
    if fit.population.held[:, 1].any():
        unit = sd if np.sign(fit.items.slopes).sum() >= 0 else -sd
    population = fit.population.rescaled(mean, unit)
    return replace(fit, items=fit.items.rescaled(mean, unit), population=population)


def _converge(fit: Fit, pulse: Pulse) -> Fit:
    """Fit normal populations on a grid that follows them; then histograms, if asked for."""
    for _ in range(_REGRIDS):
        if _exhausted(fit):
            return replace(fit, converged=False)
        fit, better = _on_one_grid(fit, pulse)
        if _ran_away(fit):
            return replace(fit, converged=False, moving=None)
        if better is None:
            break
        fit = replace(fit, population=better, converged=False)
    else:
        return fit
    if fit.specification.population != "histogram":
        return fit
    if _exhausted(fit):
        return replace(fit, converged=False)
    return _to_the_end(replace(fit, population=_histograms(fit)), pulse)


def _on_one_grid(start: Fit, pulse: Pulse) -> tuple[Fit, Normals | None]:
    """The fit as far as its grid serves, and then the populations on a better grid, if needed.

    Histograms start from a rough fit, so for them this stops early.
    """
    unchecked = np.inf
    for fit, distance in iterations(start, pulse):
        normals, unchecked = fit.population, unchecked + distance
        assert isinstance(normals, Normals)
        if _exhausted(fit):
            break
        if (distance < _ROUGH and unchecked > _RECHECK) or not grid.covers(normals, 4.0):
            better, unchecked = _regridded(fit.sample, fit.items, fit.specification, normals), 0
            fine = np.diff(normals.nodes[:2]) <= 1.15 * np.diff(better.nodes[:2])
            if not (fine and grid.covers(normals, 5.3)):
                return fit, better
            if fit.specification.population == "histogram":
                break
    return fit, None


def _to_the_end(start: Fit, pulse: Pulse) -> Fit:
    return deque(iterations(start, pulse), maxlen=1)[0][0]


def _histograms(fit: Fit) -> Histograms:
    assert isinstance(fit.population, Normals)
    histograms = Histograms.like(fit.population)
    if not fit.specification.priors:
        return histograms
    persons, takers = fit.sample.totals, fit.sample.counts.sum(axis=2)
    information = takers @ fit.items.information(histograms.nodes)[: takers.shape[1]]
    return histograms.smoothed(persons, information / persons[:, None])


def _ran_away(fit: Fit) -> bool:
    """Whether the scale has stretched without end, as it can when the anchors say little."""
    anchors = np.abs(fit.items.slopes[fit.specification.fixed])
    slope = anchors.mean() if len(anchors) else 1 / fit.specification.unit
    estimated = fit.population.moments[~fit.population.held[:, 1], 1]
    return bool((estimated * slope > _WIDEST).any())


def _exhausted(fit: Fit) -> bool:
    return fit.iterations >= fit.specification.max_iterations


def _regridded(
    sample: Sample, items: ItemSet, specification: Specification, normals: Normals
) -> Normals:
    spacing = grid.spacing_needed(sample, items, normals.parameters)
    nodes = grid.make_nodes(normals.parameters, spacing)
    # A population narrower than a twentieth of a logit is as good as a point.
    least_sd = 0.05 / np.median(np.abs(items.slopes))
    if len(nodes) == grid.MAX_NODES:
        least_sd = max(least_sd, nodes[1] - nodes[0])
    if specification.priors and len(sample.persons) > 1:
        # The likeliest SD of a handful of persons is often 0, which would take the finest grid.
        usual = np.average(normals.parameters[:, 1], weights=sample.persons)
        least_sd = np.maximum(least_sd, usual / np.sqrt(sample.persons + 3))
    return replace(normals, nodes=nodes, least_sd=least_sd)
