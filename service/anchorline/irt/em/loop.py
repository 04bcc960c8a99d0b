"""The EM loop."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from anchorline.irt.arrays import Floats
from anchorline.irt.em.anderson import Anderson
from anchorline.irt.em.expectation import EStep, Expectation
from anchorline.irt.em.item_step import ItemStep, free_items, improve_items, made_up_counts
from anchorline.irt.em.metric import MetricStep
from anchorline.irt.em.population import Histograms, Populations
from anchorline.irt.em.posteriors import Pulse
from anchorline.irt.em.state import Fit
from anchorline.irt.item_set import ItemSet

# Convergence: no parameter moves by more than this, measured by its effect on one person's log
# probabilities. It is judged on the accelerated step, which estimates the distance still to go.
_TOLERANCE = 2e-5
_HISTOGRAM_DAMPING = 0.02
# A bolder step moves the metric, and lengthens the items' step by this share. It assumes a nearly
# quadratic objective, and is given up when a step fails or when this many have not been enough.
_OVERSHOOT, _BOLD_STEPS = 1 / 3, 20
# Without smoothing, a histogram's maximum lies where most weights are 0, and is approached ever
# more slowly. It gets this tolerance; and it has reached a ridge of equal likelihood when the
# log-likelihood gains so little in so many steps.
_UNSMOOTHED_TOLERANCE = 5e-4
_RIDGE_GAIN, _RIDGE_STEPS = 0.02, 100


class Iteration(NamedTuple):
    fit: Fit
    distance: float
    """The length of the step that would follow."""
    following: tuple[ItemSet, Populations]
    """Where that step leads."""


def iterations(start: Fit, pulse: Pulse) -> Iterator[Iteration]:
    """Accelerated EM on fixed nodes.

    Where the objective falls, the plain step is taken instead.
    """
    evaluate = _evaluator(start, pulse)
    current, count = evaluate(start.items, start.population), start.iterations + 1
    most = start.specification.max_iterations
    unsmoothed = isinstance(start.population, Histograms) and not start.specification.priors
    tolerance = _UNSMOOTHED_TOLERANCE if unsmoothed else _TOLERANCE
    anderson, past = Anderson(len(current.scale)), deque([-np.inf], maxlen=_RIDGE_STEPS)
    bold_steps = _BOLD_STEPS
    while True:
        image = current.image(_HISTOGRAM_DAMPING)
        if bold_steps > 0:
            image += current.bolder()
        elif bold_steps == 0:
            anderson.forget()
        bold_steps -= 1
        target = anderson.extrapolate(current.point, image, current.scale)
        distance, moving = current.movement(*(moved := current.moved_to(target)))
        if distance < tolerance:
            plain = current.movement(*current.moved_to(image))
            distance, moving = max((distance, moving), plain, key=itemgetter(0))
        converged = distance < tolerance and (len(anderson) > 2 or distance < tolerance / 30)
        past.append(current.objective)
        converged |= unsmoothed and moving is None and past[-1] - past[0] < _RIDGE_GAIN
        found = current.items, current.population, current.expectation.log_likelihood
        if distance > 1:
            moved = current.moved_to(image + (target - image) / distance)
        fit = Fit(start.sample, start.specification, *found, count, converged, moving)
        yield Iteration(fit, distance, moved)
        if converged or count >= most:
            return
        trial, count = evaluate(*moved), count + 1
        if trial.objective >= current.objective - 1e-3:
            current = trial
        else:
            anderson.forget()
            bold_steps = -1
            if count < most:
                current, count = evaluate(*current.moved_to(current.image(1.0))), count + 1


class _Evaluation(NamedTuple):
    """A point, its E-step, and the M-step for its items."""

    items: ItemSet
    population: Populations
    expectation: Expectation
    objective: float
    item_step: ItemStep
    population_gradient: Floats
    metric: MetricStep
    scale: Floats
    """For every entry of a point, the root of one person's information about it."""

    @property
    def point(self) -> Floats:
        return _joined(self.items.parameters, self.population.parameters)

    def image(self, damping: float) -> Floats:
        """The point after an EM step."""
        mass, overlap = self.expectation.mass, self.expectation.overlap
        stepped = self.population.step(mass, self.population_gradient, overlap, damping)
        return _joined(self.item_step.improved, self.population.bounded(stepped))

    def bolder(self) -> Floats:
        """What to add to the EM step, which falls short by the share of missing information."""
        step = self.item_step
        added = self.metric.step(
            self.items, step.gradient, self.population, self.population_gradient
        )
        added[: len(step.improved)] += _OVERSHOOT * (step.improved - self.items.parameters)
        return added

    def moved_to(self, point: Floats) -> tuple[ItemSet, Populations]:
        slots, population = len(self.items.parameters), self.population
        by_group = population.bounded(point[slots:].reshape(population.parameters.shape))
        return self.items.moved_towards(point[:slots]), replace(population, parameters=by_group)

    def movement(self, items: ItemSet, population: Populations) -> tuple[float, int | None]:
        """The largest move of an item parameter or a moment, and whose it is."""
        before = self.population.moments
        by_slot = np.abs(items.parameters - self.items.parameters)
        by_slot *= self.scale[: len(by_slot)]
        by_moment = float(np.abs((population.moments - before) / before[:, 1:]).max()) / 2
        if by_moment > (farthest := float(by_slot[slot := by_slot.argmax()])):
            return by_moment, None
        return farthest, int(items.first_slot.searchsorted(slot, "right")) - 1


def _joined(by_slot: Floats, by_group: Floats) -> Floats:
    return np.concatenate([by_slot, by_group.ravel()])


def _evaluator(start: Fit, pulse: Pulse) -> Callable[[ItemSet, Populations], _Evaluation]:
    nodes = start.population.nodes
    batches = free_items(start.items, start.specification)
    made_up = made_up_counts(batches, start)
    expect = EStep(start, made_up)
    by_group = start.items.by_item(start.category_counts.T).T
    metric = MetricStep.of(start, batches, by_group)
    takers = np.maximum(by_group.sum(axis=0), 1e-9).repeat(np.diff(start.items.first_slot))

    def evaluate(items: ItemSet, population: Populations) -> _Evaluation:
        log_p = items.log_probabilities(nodes)
        expectation = expect(items, population, log_p, pulse)
        step = improve_items(batches, items.parameters, nodes, log_p, expectation.counts)
        log_prior = step.log_prior + np.vdot(made_up, log_p) - population.penalty()
        objective = float(expectation.log_likelihood.sum() + log_prior)
        gradient = population.gradient(expectation.mass)
        scale = _joined(np.sqrt(step.information / takers), population.sensitivity())
        return _Evaluation(items, population, expectation, objective, step, gradient, metric, scale)

    return evaluate
