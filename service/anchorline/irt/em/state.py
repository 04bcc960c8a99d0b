"""Where an EM fit stands."""

from dataclasses import dataclass
from functools import cached_property

from anchorline.irt.arrays import Floats
from anchorline.irt.em.population import Populations, moments
from anchorline.irt.em.sample import Sample
from anchorline.irt.em.specification import Specification
from anchorline.irt.item_set import ItemSet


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

    @cached_property
    def category_counts(self) -> Floats:
        return self.sample.category_counts(self.items)

    @cached_property
    def pooled_weights(self) -> Floats:
        """The distribution of all persons, each group counted by its size."""
        return self.sample.persons @ self.population.weights / self.sample.persons.sum()

    @property
    def pooled_moments(self) -> Floats:
        return moments(self.population.nodes, self.pooled_weights)
