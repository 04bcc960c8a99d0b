"""The EM loop."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em import grid
from anchorline.irt.em.anderson import Anderson
from anchorline.irt.em.expectation import Expectation, Pulse, expect, posteriors
from anchorline.irt.em.item_step import free_items, improve_items, made_up_persons
from anchorline.irt.em.population import Histograms, Normals, Populations, moments
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification
from anchorline.irt.em.start import starting_values
from anchorline.irt.item import EQUAL_SLOPE_MODELS, ItemModel
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import working_on_tiles

# Convergence: no parameter moves by more than this, measured by its effect on one person's log
# probabilities. It is judged on the accelerated step, which estimates the distance still to go.
_TOLERANCE = 2e-5
_ROUGH = 1e-2
_HISTOGRAM_DAMPING = 0.02
_REGRIDS = 30
# Without smoothing, a histogram's maximum lies where most weights are 0, and is approached ever
# more slowly. It gets this tolerance; and it has reached a ridge of equal likelihood when the
# log-likelihood gains so little in so many steps.
_UNSMOOTHED_TOLERANCE = 5e-4
_RIDGE_GAIN, _RIDGE_STEPS = 0.02, 100


@dataclass(frozen=True, eq=False)
class Fit:
    sample: Sample
    specification: Specification
    items: ItemSet
    population: Populations
    log_likelihood: Floats
    """By group, without priors."""
    iterations: int
    converged: bool = False
    moving: int | None = None
    """The item that moved most in the last iteration; None if the population did."""

    @property
    def pooled_weights(self) -> Floats:
        """The distribution of all persons, each group counted by its size."""
        return self.sample.persons @ self.population.weights / self.sample.persons.sum()

    @property
    def pooled_moments(self) -> Floats:
        return moments(self.population.nodes, self.pooled_weights)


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
        again = _iterate(replace(fit, iterations=0), _TOLERANCE, pulse)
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
    for posterior in posteriors(fit.sample, fit.items, fit.population, log_p, pulse):
        found[posterior.part.tile.persons] = moments(nodes, posterior.density)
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
    histogram = fit.specification.population == "histogram"
    for tolerance in (_ROUGH,) if histogram else (_ROUGH, _TOLERANCE):
        for _ in range(_REGRIDS):
            if _exhausted(fit):
                return replace(fit, converged=False)
            fit = _iterate(fit, tolerance, pulse, lambda normals: grid.covers(normals, 4.0))
            normals = fit.population
            assert isinstance(normals, Normals)
            better = _regridded(fit.sample, fit.items, fit.specification, normals)
            fine = np.diff(normals.nodes[:2]) <= 1.15 * np.diff(better.nodes[:2])
            if (fine and grid.covers(normals, 5.3)) or _exhausted(fit):
                break
            fit = replace(fit, population=better, converged=False)
            if tolerance == _ROUGH and grid.covers(normals, 4.0):
                break
    if histogram and not _exhausted(fit):
        return _iterate(replace(fit, population=_histograms(fit)), _TOLERANCE, pulse)
    return replace(fit, converged=fit.converged and tolerance == _TOLERANCE)


def _histograms(fit: Fit) -> Histograms:
    assert isinstance(fit.population, Normals)
    histograms = Histograms.like(fit.population)
    if not fit.specification.priors:
        return histograms
    persons, takers = fit.sample.totals, fit.sample.counts.sum(axis=2)
    information = takers @ fit.items.information(histograms.nodes)[: takers.shape[1]]
    return histograms.smoothed(persons, information / persons[:, None])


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


@dataclass(frozen=True, eq=False)
class _Evaluation:
    """A point, its E-step, and the M-step for its items."""

    fit: Fit
    expectation: Expectation
    objective: float
    improved: Floats
    scale: Floats
    """For every entry of a point, the root of one person's information about it."""

    @property
    def point(self) -> Floats:
        return np.append(self.fit.items.parameters, self.fit.population.parameters)

    def image(self, damping: float) -> Floats:
        population, expectation = self.fit.population, self.expectation
        stepped = population.step(expectation.mass, expectation.overlap, damping)
        return np.append(self.improved, population.with_parameters(stepped).parameters)

    def moved_to(self, point: Floats) -> Fit:
        items, population = self.fit.items, self.fit.population
        parameters, rest = np.split(point, [len(items.parameters)])
        return replace(
            self.fit,
            items=items.with_parameters(parameters),
            population=population.with_parameters(rest.reshape(population.parameters.shape)),
        )

    def movement(self, point: Floats) -> tuple[float, int | None]:
        """The largest move to `point` of an item parameter or a moment, and whose it is."""
        items, before = self.fit.items, self.fit.population.moments
        by_slot = np.abs((point - self.point) * self.scale)[: len(items.parameters)]
        by_moment = np.abs(self.moved_to(point).population.moments - before) / before[:, 1:]
        if by_moment.max() / 2 > by_slot.max():
            return by_moment.max() / 2, None
        return by_slot.max(), int(np.searchsorted(items.first_slot, by_slot.argmax(), "right")) - 1


def _evaluator(start: Fit, pulse: Pulse) -> Callable[[Fit], _Evaluation]:
    sample, nodes = start.sample, start.population.nodes
    batches = free_items(start.items, start.specification)
    category_counts = sample.category_counts(start.items)
    margins = category_counts.sum(axis=0)
    made_up = np.outer(made_up_persons(batches, margins), start.pooled_weights)
    takers = np.repeat(start.items.by_item(margins), np.diff(start.items.first_slot))

    def evaluate(fit: Fit) -> _Evaluation:
        items, population = fit.items, fit.population
        log_p = items.log_probabilities(nodes)
        expectation = expect(sample, category_counts, items, population, log_p, pulse)
        improved, information, log_prior = improve_items(
            batches, items.parameters, nodes, log_p, expectation.counts + made_up
        )
        log_prior += np.vdot(made_up, log_p) - population.penalty()
        scale = np.append(np.sqrt(information / np.maximum(takers, 1e-9)), population.sensitivity())
        fit = replace(fit, log_likelihood=expectation.log_likelihood)
        return _Evaluation(fit, expectation, fit.log_likelihood.sum() + log_prior, improved, scale)

    return evaluate


def _iterate(
    start: Fit,
    tolerance: float,
    pulse: Pulse,
    on_grid: Callable[[Normals], bool] = lambda normals: True,
) -> Fit:
    """Accelerated EM on fixed nodes. Where the objective falls, the plain step is taken instead."""
    evaluate, anderson = _evaluator(start, pulse), Anderson()
    current, iterations = evaluate(start), start.iterations + 1
    unsmoothed = isinstance(start.population, Histograms) and not start.specification.priors
    tolerance = _UNSMOOTHED_TOLERANCE if unsmoothed else tolerance
    past = deque([-np.inf], maxlen=_RIDGE_STEPS)
    while True:
        image = current.image(_HISTOGRAM_DAMPING)
        target = anderson.extrapolate(current.point, image, current.scale)
        distance, moving = current.movement(target)
        if distance < tolerance:
            distance, moving = max((distance, moving), current.movement(image), key=itemgetter(0))
        converged = distance < tolerance and (len(anderson) > 2 or distance < tolerance / 30)
        past.append(current.objective)
        converged |= unsmoothed and moving is None and past[-1] - past[0] < _RIDGE_GAIN
        population = current.fit.population
        strayed = isinstance(population, Normals) and not on_grid(population)
        if converged or strayed or iterations >= start.specification.max_iterations:
            return replace(current.fit, iterations=iterations, converged=converged, moving=moving)
        if distance > 1:
            target = image + (target - image) / distance
        trial = evaluate(current.moved_to(target))
        iterations += 1
        if not trial.objective >= current.objective - 1e-3:
            anderson.forget()
            if iterations < start.specification.max_iterations:
                current = evaluate(current.moved_to(current.image(1.0)))
                iterations += 1
        else:
            current = trial
