"""Fits items and populations by EM, on a grid that follows them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em import grid
from anchorline.irt.em.loop import iterations
from anchorline.irt.em.population import Histograms, Normals, moments
from anchorline.irt.em.posteriors import Pulse, over_posteriors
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
    with working_on_tiles():
        items, mean = starting_values(sample, items, specification)
        start = np.full((len(sample.persons), 2), [mean, specification.unit])
        held = np.full(start.shape, specification.population == "fixed")
        if specification.floating:
            free_slopes = all(item.model not in EQUAL_SLOPE_MODELS for item in items.models)
            held[sample.persons.argmax()] = True, free_slopes
        population = _regridded(sample, items, specification, Normals(np.empty(0), start, held))
        return _converge(Fit(sample, specification, items, population, np.empty(0), 0), pulse)


def refit(fit: Fit, pulse: Pulse) -> Fit:
    """Carry on from a fit whose sample or specification has been changed.

    Histograms are made anew: their grid and smoothing would keep the trace of a released anchor.
    """
    population = fit.population
    if isinstance(population, Histograms):
        normals = Normals(np.empty(0), population.moments, population.held)
        population = _regridded(fit.sample, fit.items, fit.specification, normals)
    again = _converge(replace(fit, population=population, iterations=0), pulse)
    return replace(again, iterations=fit.iterations + again.iterations)


def fit_population(like: Fit, models: Sequence[ItemModel], pulse: Pulse) -> Fit:
    """Normal populations for items that another method has estimated from the same sample."""
    known = replace(like.specification, fixed=np.ones(len(models), bool), population="normal")
    fit = fit_em(like.sample, ItemSet.of(models), known, pulse)
    return replace(fit, specification=like.specification)


def posterior_moments(fit: Fit, pulse: Pulse) -> Floats:
    """Persons × (EAP, posterior SD), under each person's own fitted population."""
    nodes = fit.population.nodes
    found = np.empty((fit.sample.rows, 2))
    log_p = fit.items.log_probabilities(nodes)
    for part, own in over_posteriors(
        lambda each: moments(nodes, each.joint), fit.sample, fit.items, fit.population, log_p, pulse
    ):
        found[part.tile.persons] = own
    return found.take(fit.sample.row_of, axis=0)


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
        fit, settled = _on_one_grid(fit, pulse)
        if _ran_away(fit):
            return replace(fit, converged=False, moving=None)
        if settled:
            break
    else:
        return fit
    if fit.specification.population != "histogram":
        return fit
    if _exhausted(fit):
        return replace(fit, converged=False)
    steps = iterations(replace(fit, population=_histograms(fit)), pulse)
    return deque(steps, maxlen=1)[0].fit


def _on_one_grid(start: Fit, pulse: Pulse) -> tuple[Fit, bool]:
    """The fit at its end, and True; or as far as its grid serves, moved to a better one."""
    unchecked = np.inf
    for fit, distance, (items, following) in iterations(start, pulse):
        normals, unchecked = fit.population, unchecked + distance
        assert isinstance(normals, Normals) and isinstance(following, Normals)
        if _exhausted(fit):
            break
        if (distance < _ROUGH and unchecked > _RECHECK) or not grid.covers(normals, 4.0):
            if distance >= _ROUGH:  # Only a short step is taken on trust.
                items, following = fit.items, normals
            better, unchecked = _regridded(fit.sample, items, fit.specification, following), 0
            if normals.spacing > 1.15 * better.spacing or not grid.covers(normals, 5.3):
                return replace(fit, items=items, population=better, converged=False), False
    return fit, True


def _histograms(fit: Fit) -> Histograms:
    """Their grid and smoothing come from the normal fit alone, whatever path led to it."""
    assert isinstance(fit.population, Normals)
    normals = _regridded(fit.sample, fit.items, fit.specification, fit.population)
    histograms = Histograms.like(normals)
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
    least_sd = 0.05 / median(np.abs(items.slopes).tolist())
    if len(nodes) == grid.MAX_NODES:
        least_sd = max(least_sd, nodes[1] - nodes[0])
    if specification.priors and len(sample.persons) > 1:
        # The likeliest SD of a handful of persons is often 0, which would take the finest grid.
        usual = np.average(normals.parameters[:, 1], weights=sample.persons)
        least_sd = np.maximum(least_sd, usual / np.sqrt(sample.persons + 3))
    least = np.full(normals.parameters.shape, -np.inf)
    least[:, 1] = least_sd
    return replace(normals, nodes=nodes, least=least)
