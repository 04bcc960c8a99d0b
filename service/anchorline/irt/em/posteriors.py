"""Each person's posterior on the nodes, a stack of persons at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from anchorline.irt.arrays import Floats, Indices, bring_into_range
from anchorline.irt.em.factored import factored_exp
from anchorline.irt.em.population import Populations
from anchorline.irt.em.sample import Part, Sample, Stack, widened
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import each_tile
from anchorline.irt.tiles import add_outer

Pulse = Callable[[], None]
"""Called after every tile, so that the caller can stop a long computation."""


class Posterior(NamedTuple):
    """The posteriors of a part's persons."""

    part: Part
    joint: Floats
    """Persons × nodes: each row is a posterior times some constant."""
    total: Floats
    """The sum of each row."""

    @property
    def density(self) -> Floats:
        """Persons × nodes, with rows that sum to 1."""
        return self.joint * (1 / self.total)[:, None]


class Stacked(NamedTuple):
    """The posteriors of a stack's persons."""

    stack: Stack
    joint: Floats
    moments: Floats
    """2 × persons: the sum of each row of `joint`, and of its products with θ."""
    log_likelihood: float
    """Weighted, but without the terms that do not depend on θ."""


def over_posteriors[T](
    work: Callable[[Posterior], T],
    sample: Sample,
    items: ItemSet,
    population: Populations,
    log_p: Floats,
    pulse: Pulse,
) -> Iterator[tuple[Part, T]]:
    """Each part, with what `work` makes of its posteriors, perhaps in another thread.

    `log_p` is `items.log_probabilities(population.nodes)`.
    """

    def of_parts(found: Stacked) -> list[tuple[Part, T]]:
        return [
            (part := sample.parts[n], work(Posterior(part, found.joint[at], found.moments[0, at])))
            for n, at, _ in found.stack.places
        ]

    for done in over_stacks(of_parts, sample, items, population, log_p, pulse):
        yield from done


def over_stacks[T](
    work: Callable[[Stacked], T],
    sample: Sample,
    items: ItemSet,
    population: Populations,
    log_p: Floats,
    pulse: Pulse,
) -> Iterator[T]:
    """As `over_posteriors`, for work that is best done on a whole stack."""
    nodes, log_weights = population.nodes, population.log_weights
    log_zero, slopes = log_p.take(items.first_row[:-1], axis=0), items.slopes
    powers = np.ones((2, len(nodes)))
    powers[1] = nodes

    def of_stack(stack: Stack) -> T:
        by_form, statistic = np.empty((stack.form[-1] + 1, len(nodes))), np.empty(len(stack.form))
        places = [(sample.parts[number], persons, forms) for number, persons, forms in stack.places]
        for part, persons, forms in places:
            by_form[forms] = part.tile.given @ log_zero.take(part.items, axis=0)
            statistic[persons] = widened(part.scores) @ slopes.take(part.items)
        by_form += log_weights[stack.group]
        indicated = [(part, persons) for part, persons, _ in places if len(part.indicated_columns)]
        shift: Floats | float
        if not indicated and (found := factored_exp(by_form, stack.form, statistic, nodes)):
            joint, shift = found
        else:
            joint = by_form.take(stack.form, axis=0)
            add_outer(joint, statistic, nodes)
            for part, persons in indicated:
                owners = part.items[part.indicated_columns]
                gains = log_p[indicated_rows(part, items)] - log_zero[owners]
                joint[persons] += widened(part.indicators) @ gains
            shift = bring_into_range(joint)
            np.exp(joint, out=joint)
        moments = powers @ joint.T
        log_likelihood = stack.weights @ (np.log(moments[0]) + shift)
        return work(Stacked(stack, joint, moments, log_likelihood))

    for number, done in enumerate(each_tile(of_stack, sample.stacks, sample.rows)):
        yield done
        for _ in sample.stacks[number].places:
            pulse()


def indicated_rows(part: Part, items: ItemSet) -> Indices:
    """The row of each of the part's `indicators` in a table by category."""
    return items.first_row[part.items[part.indicated_columns]] + part.indicated_scores
