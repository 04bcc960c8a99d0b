"""The M-step for items: one step of Fisher scoring on the expected counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.irt.constraints import rating_scales
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.em.specification import Specification, own_directions, solve_along
from anchorline.irt.em.state import Fit
from anchorline.irt.item_set import ItemSet
from anchorline.irt.models.family import Family

_LONGEST_STEP = 2.0
_HALVINGS = 12
_SAFE_STEP, _SAFE_LOGITS = 1e-3, 1.5
# A category that nobody used has no finite estimate. It gets this share of a made-up person.
_UNUSED_CATEGORY = 0.1


def scoring_terms(
    family: Family, parameters: Floats, nodes: Floats, log_p: Floats, counts: Floats
) -> tuple[Floats, Floats]:
    """The gradient (… × items × P) and Fisher information (… × items × P × P) of Σ counts·log P.

    `log_p` is items × categories × nodes, and `counts` the same after any leading axes.
    """
    gradients = family.gradients(parameters, nodes, log_p).reshape(*parameters.shape, -1)
    takers = np.abs(counts.sum(axis=-2, keepdims=True))  # Stand-ins may cancel to just below 0.
    expected = takers * np.exp(log_p)
    flat = (*counts.shape[:-2], 1, -1)
    information = (gradients * expected.reshape(flat)) @ gradients.mT
    return np.vecdot(gradients, counts.reshape(flat)), information


@dataclass(frozen=True, eq=False)
class FreeItems:
    """The estimated items of one batch."""

    family: Family
    rows: Indices
    slots: Indices
    directions: Floats
    sharing: Flags
    """The rating scale items among them whose shared step offsets are estimated."""
    priors: ItemPriors

    @property
    def shared_directions(self) -> Floats:
        """P × offsets. The last intercept, K times the location, does not depend on the offsets."""
        return np.eye(self.slots.shape[1])[:, 1:-1]

    def prior(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        return self.priors.evaluate(self.family, parameters, self.rows.shape[1] - 1)


def free_items(items: ItemSet, specification: Specification) -> list[FreeItems]:
    sharing = np.zeros(len(items), bool)
    for scale in rating_scales(items.models, specification.fixed):
        sharing[scale.items] = scale.offsets is None and items.max_scores[scale.items[0]] > 1
    return [
        FreeItems(
            batch.family,
            batch.rows[free],
            batch.slots[free],
            own_directions(items, batch)[free],
            sharing[batch.items[free]],
            specification.priors or ItemPriors(),
        )
        for batch in items.batches
        if (free := ~specification.fixed[batch.items]).any()
    ]


def made_up_counts(batches: list[FreeItems], fit: Fit) -> Floats:
    """Categories × nodes: what is added so that unused ones get finite, far-out thresholds."""
    category_counts = fit.category_counts.sum(axis=0)
    added = np.zeros(len(category_counts))
    for batch in batches:
        if not (unused := category_counts[batch.rows] == 0).any():
            continue
        on_rating_scale = (batch.directions.any(axis=1).sum(axis=1) == 1) & (unused.shape[1] > 2)
        unused[batch.sharing] &= unused[batch.sharing].all(axis=0)
        unused[on_rating_scale & ~batch.sharing] = False
        added[batch.rows[unused]] = _UNUSED_CATEGORY
    return added[:, None] * fit.pooled_weights


class ItemStep(NamedTuple):
    """Better parameters, and what was found at the present ones. Fixed items have zeros."""

    improved: Floats
    gradient: Floats
    information: Floats
    log_prior: float


def improve_items(
    batches: list[FreeItems], parameters: Floats, nodes: Floats, log_p: Floats, counts: Floats
) -> ItemStep:
    improved, log_prior = parameters.copy(), 0.0
    gradients, information = np.zeros((2, len(parameters)))
    for batch in batches:
        present = parameters.take(batch.slots)
        own_log_p, own_counts = log_p.take(batch.rows, axis=0), counts.take(batch.rows, axis=0)
        gradient, curvature = scoring_terms(batch.family, present, nodes, own_log_p, own_counts)
        prior, prior_gradient, prior_curvature = batch.prior(present)
        gradient += prior_gradient
        curvature += prior_curvature
        step = _newton_step(batch, gradient, curvature)
        if _risk(batch, step, nodes).max() > 1:
            before = np.vecdot(own_counts, own_log_p).sum(axis=1) + prior
            step = _shortened(batch, present, step, nodes, own_counts, before)
        improved[batch.slots] = present + step
        gradients[batch.slots] = gradient
        information[batch.slots] = curvature.diagonal(axis1=1, axis2=2)
        log_prior += prior.sum()
    return ItemStep(improved, gradients, information, log_prior)


def _newton_step(batch: FreeItems, gradient: Floats, curvature: Floats) -> Floats:
    step = solve_along(batch.directions, curvature, gradient)
    if batch.sharing.any():
        left = (gradient - (curvature @ step[:, :, None])[:, :, 0])[batch.sharing].sum(axis=0)
        joint = curvature[batch.sharing].sum(axis=0)
        step[batch.sharing] += solve_along(batch.shared_directions, joint, left)
    return step


def _risk(batch: FreeItems, step: Floats, nodes: Floats) -> Floats:
    """By item: under 1 where the step is so short that the objective surely rises."""
    if not batch.family.sufficient or batch.priors.threshold:
        return np.abs(step).max(axis=1) / _SAFE_STEP
    # The objective is concave and the step is Newton's: it rises unless a logit moves far.
    steps = step.shape[1] - 1
    logits = [steps * max(-nodes[0], nodes[-1]), *[2.0] * steps]
    return np.abs(step) @ logits / _SAFE_LOGITS


def _shortened(
    batch: FreeItems, present: Floats, step: Floats, nodes: Floats, counts: Floats, before: Floats
) -> Floats:
    """Each item's step, cut to a longest one and then halved until its objective does not fall."""
    length = np.abs(step).max(axis=1)
    length[batch.sharing] = length[batch.sharing].max(initial=0)
    step = step / np.maximum(1, length / (_LONGEST_STEP * (step.shape[1] - 1)))[:, None]
    doubtful = _risk(batch, step, nodes) > 1
    doubtful[batch.sharing] = doubtful[batch.sharing].any()
    for _ in range(_HALVINGS):
        if not doubtful.any():
            break
        trial = (present + step)[doubtful]
        log_p = batch.family.log_probabilities(trial, nodes)
        gain = (
            (counts[doubtful] * log_p).sum(axis=(1, 2)) + batch.prior(trial)[0] - before[doubtful]
        )
        gain[batch.sharing[doubtful]] = gain[batch.sharing[doubtful]].sum()
        doubtful[doubtful] = gain < -1e-9
        step[doubtful] /= 2
    step[doubtful] = 0
    return step
