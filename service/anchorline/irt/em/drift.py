"""Score tests (Glas 1998) of parameters that are held fixed, or shared between groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from anchorline.irt.arrays import Floats, Indices
from anchorline.irt.em.item_step import scoring_terms
from anchorline.irt.em.specification import own_directions, solve_along
from anchorline.irt.em.state import Fit
from anchorline.irt.em.uncertainty import Uncertainty
from anchorline.irt.item_set import Batch
from anchorline.irt.threads import working_on_matrix

# In small samples an anchor's observed information can come out near 0 by chance, which would
# make any gradient significant. It is held above this share of the complete information.
_LEAST_INFORMATION = 0.15


@dataclass(frozen=True, eq=False)
class ScoreTests:
    """Each is [groups ×] items. Where there is no test, the statistic is 0."""

    statistic: Floats
    df: Indices
    displacement: Floats
    """How far the item would move along θ if its location were freed; positive is harder."""

    @property
    def p(self) -> Floats:
        return chdtrc(self.df, self.statistic)


@dataclass(frozen=True, eq=False)
class _Terms:
    batch: Batch
    gradient: Floats
    """Groups × items × P."""
    information: Floats
    """Groups × items × P × P, of the complete data."""
    excess: Floats
    """The same shape: by how much the scores vary more than `information` expects. Without it, a
    chance slip or two on a very easy item would look like misfit."""
    directions: Floats
    """Those tested: the item's own, less the guess, about which data say little."""
    harder: Floats
    """Items × P: the change that moves the item one unit up the scale."""

    def test(self, into: ScoreTests, gradient: Floats, variance: Floats, excess: Floats) -> Floats:
        """Record the tests, and return the step that each item would take if freed."""
        step = solve_along(self.directions, variance, gradient)
        precision = (self.harder * (variance @ self.harder[:, :, None])[..., 0]).sum(axis=-1)
        shift = (self.harder * gradient).sum(axis=-1) / (precision + 1e-9)
        cautious = solve_along(self.directions, _at_least(variance + excess, variance), gradient)
        into.statistic[..., self.batch.items] = np.maximum((cautious * gradient).sum(axis=-1), 0)
        into.df[..., self.batch.items] = self.directions.any(axis=1).sum(axis=1)
        into.displacement[..., self.batch.items] = shift
        return step


def anchor_tests(uncertainty: Uncertainty, counts: Floats) -> tuple[ScoreTests, Floats]:
    """Tests of the fixed items that allow for all that is estimated, and for each item how far
    the pooled mean would move if it were freed."""
    fit, information = uncertainty.fit, uncertainty.information
    tests, moves = _no_tests(len(fit.items)), np.zeros(len(fit.items))
    mean_gradient = uncertainty.mean_gradient()
    for terms in _terms(fit, counts):
        fixed = fit.specification.fixed[terms.batch.items]
        slots = terms.batch.slots[fixed]
        # How the estimates follow each fixed parameter, and the information left after they have.
        with working_on_matrix(len(information)):
            follow = information[slots.ravel()] @ uncertainty.covariance
        follow = follow.reshape(*slots.shape, len(information))
        variance = terms.information.sum(axis=0)
        left = information[slots[:, :, None], slots[:, None, :]] - follow @ information[slots].mT
        if uncertainty.definite:
            variance[fixed] = _at_least(left, _LEAST_INFORMATION * variance[fixed])
        gradient = terms.gradient.sum(axis=0) * fixed[:, None]
        step = terms.test(tests, gradient, variance, terms.excess.sum(axis=0))
        moves[terms.batch.items[fixed]] = -((follow @ mean_gradient) * step[fixed]).sum(axis=1)
    return tests, moves


def linking_error(moves: Floats) -> float:
    """The jackknife standard error of the mean, from its move as each anchor is left out."""
    return float(np.sqrt((len(moves) - 1) * moves.var()))


def group_tests(fit: Fit, counts: Floats) -> ScoreTests:
    """Whether each group needs parameters of its own, where other groups took the item too.

    These use the complete-data information, which makes them a little conservative.
    """
    tests = _no_tests(len(counts), len(fit.items))
    for terms in _terms(fit, counts):
        variance, took = terms.information, counts[:, terms.batch.rows].any(axis=(2, 3))
        total = variance.sum(axis=0)
        total += 1e-9 * (1 + total.max(axis=(1, 2), keepdims=True)) * np.eye(total.shape[1])
        shared = variance @ np.linalg.solve(total, variance)
        free = ~fit.specification.fixed[terms.batch.items, None]
        # What the priors leave of a free item's gradient is no difference between groups.
        common = variance @ np.linalg.solve(total, terms.gradient.sum(axis=0)[:, :, None])
        gradient = (terms.gradient - free * common[..., 0]) * (took.sum(axis=0) > 1)[:, None]
        terms.test(tests, gradient, variance - free[:, :, None] * shared, terms.excess)
    return tests


def _no_tests(*shape: int) -> ScoreTests:
    return ScoreTests(np.zeros(shape), np.ones(shape, np.intp), np.zeros(shape))


def _terms(fit: Fit, counts: Floats) -> Iterator[_Terms]:
    items, nodes = fit.items, fit.population.nodes
    for batch in items.batches:
        parameters, max_score = items.parameters[batch.slots], batch.rows.shape[1] - 1
        log_p = batch.family.log_probabilities(parameters, nodes)
        gradient, information = scoring_terms(
            batch.family, parameters, nodes, log_p, counts[:, batch.rows]
        )
        directions, harder = own_directions(items, batch), np.zeros_like(parameters)
        directions[:, :, max_score + 1 :] = 0
        harder[:, 1 : max_score + 1] = -parameters[:, :1] * batch.family.step_multiples(max_score)
        scores = batch.family.gradients(parameters, nodes, log_p).reshape(*parameters.shape, -1)
        seen = scores @ (scores.mT * counts[:, batch.rows].reshape(len(counts), len(scores), -1, 1))
        yield _Terms(batch, gradient, information, seen - information, directions, harder)


def _at_least(matrices: Floats, floors: Floats) -> Floats:
    """Symmetric matrices, raised in any direction where they fall below their floors."""
    values, vectors = np.linalg.eigh(matrices - floors)
    return floors + (vectors * np.maximum(values, 0)[..., None, :]) @ vectors.mT
