"""The EM loop."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em.anderson import Anderson
from anchorline.irt.em.expectation import Expectation, Pulse, expect
from anchorline.irt.em.item_step import ItemStep, free_items, improve_items, made_up_persons
from anchorline.irt.em.metric import MetricStep
from anchorline.irt.em.population import Histograms
from anchorline.irt.em.state import Fit

# Convergence: no parameter moves by more than this, measured by its effect on one person's log
# probabilities. It is judged on the accelerated step, which estimates the distance still to go.
_TOLERANCE = 2e-5
_HISTOGRAM_DAMPING = 0.02
# The metric's step assumes a nearly quadratic objective. It is given up when a step fails, or when
# this many have not been enough.
_METRIC_STEPS = 20
# Without smoothing, a histogram's maximum lies where most weights are 0, and is approached ever
# more slowly. It gets this tolerance; and it has reached a ridge of equal likelihood when the
# log-likelihood gains so little in so many steps.
_UNSMOOTHED_TOLERANCE = 5e-4
_RIDGE_GAIN, _RIDGE_STEPS = 0.02, 100


def iterations(start: Fit, pulse: Pulse) -> Iterator[tuple[Fit, float]]:
    """Accelerated EM on fixed nodes: each fit, with the length of the step that would follow.

    Where the objective falls, the plain step is taken instead.
    """
    evaluate = _evaluator(start, pulse)
    current, count, most = evaluate(start), start.iterations + 1, start.specification.max_iterations
    unsmoothed = isinstance(start.population, Histograms) and not start.specification.priors
    tolerance = _UNSMOOTHED_TOLERANCE if unsmoothed else _TOLERANCE
    anderson, past = Anderson(len(current.point)), deque([-np.inf], maxlen=_RIDGE_STEPS)
    metric_steps = _METRIC_STEPS
    while True:
        image = current.image(_HISTOGRAM_DAMPING)
        if metric_steps > 0:
            image += current.metric_step()
        elif metric_steps == 0:
            anderson.forget()
        metric_steps -= 1
        target = anderson.extrapolate(current.point, image, current.scale)
        distance, moving = current.movement(moved := current.moved_to(target))
        if distance < tolerance:
            plain = current.movement(current.moved_to(image))
            distance, moving = max((distance, moving), plain, key=itemgetter(0))
        converged = distance < tolerance and (len(anderson) > 2 or distance < tolerance / 30)
        past.append(current.objective)
        converged |= unsmoothed and moving is None and past[-1] - past[0] < _RIDGE_GAIN
        yield replace(current.fit, iterations=count, converged=converged, moving=moving), distance
        if converged or count >= most:
            return
        if distance > 1:
            moved = current.moved_to(image + (target - image) / distance)
        trial, count = evaluate(moved), count + 1
        if trial.objective >= current.objective - 1e-3:
            current = trial
        else:
            anderson.forget()
            metric_steps = -1
            if count < most:
                current, count = evaluate(current.moved_to(current.image(1.0))), count + 1


@dataclass(frozen=True, eq=False)
class _Evaluation:
    """A point, its E-step, and the M-step for its items."""

    fit: Fit
    expectation: Expectation
    objective: float
    item_step: ItemStep
    metric: MetricStep
    scale: Floats
    """For every entry of a point, the root of one person's information about it."""

    @property
    def point(self) -> Floats:
        return _joined(self.fit.items.parameters, self.fit.population.parameters)

    def image(self, damping: float) -> Floats:
        """The point after an EM step."""
        population, expectation = self.fit.population, self.expectation
        stepped = population.step(expectation.mass, expectation.overlap, damping)
        return _joined(self.item_step.improved, population.with_parameters(stepped).parameters)

    def metric_step(self) -> Floats:
        items, population = self.fit.items, self.fit.population
        gradient = _joined(self.item_step.gradient, population.gradient(self.expectation.mass))
        return self.metric.step(items, population, gradient)

    def moved_to(self, point: Floats) -> Fit:
        items, population = self.fit.items, self.fit.population
        parameters, rest = point[: len(items.parameters)], point[len(items.parameters) :]
        return replace(
            self.fit,
            items=items.with_parameters(parameters),
            population=population.with_parameters(rest.reshape(population.parameters.shape)),
        )

    def movement(self, moved: Fit) -> tuple[float, int | None]:
        """The largest move of an item parameter or a moment, and whose it is."""
        items, before = self.fit.items, self.fit.population.moments
        by_slot = np.abs(moved.items.parameters - items.parameters)
        by_slot *= self.scale[: len(by_slot)]
        by_moment = (np.abs(moved.population.moments - before) / before[:, 1:]).max() / 2
        if by_moment > by_slot[slot := by_slot.argmax()]:
            return by_moment, None
        return by_slot[slot], int(items.first_slot.searchsorted(slot, "right")) - 1


def _joined(by_slot: Floats, by_group: Floats) -> Floats:
    return np.concatenate([by_slot, by_group.ravel()])


def _evaluator(start: Fit, pulse: Pulse) -> Callable[[Fit], _Evaluation]:
    sample, nodes = start.sample, start.population.nodes
    batches = free_items(start.items, start.specification)
    category_counts = sample.category_counts(start.items)
    margins = category_counts.sum(axis=0)
    made_up = np.outer(made_up_persons(batches, margins), start.pooled_weights)
    by_group = start.items.by_item(category_counts.T).T
    metric = MetricStep.of(start.items, batches, start.population, by_group, sample.totals)
    takers = np.repeat(by_group.sum(axis=0), np.diff(start.items.first_slot)).clip(1e-9)

    def evaluate(fit: Fit) -> _Evaluation:
        items, population = fit.items, fit.population
        log_p = items.log_probabilities(nodes)
        expectation = expect(sample, category_counts, items, population, log_p, pulse)
        step = improve_items(batches, items.parameters, nodes, log_p, expectation.counts + made_up)
        log_prior = step.log_prior + np.vdot(made_up, log_p) - population.penalty()
        scale = _joined(np.sqrt(step.information / takers), population.sensitivity())
        fit = replace(fit, log_likelihood=expectation.log_likelihood)
        objective = fit.log_likelihood.sum() + log_prior
        return _Evaluation(fit, expectation, objective, step, metric, scale)

    return evaluate
