"""From responses to posterior draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, null_space

from anchorline.irt.arrays import Codes, Flags, Floats, Indices, Progress, no_progress
from anchorline.irt.codes import checked_codes
from anchorline.irt.constraints import step_constraints
from anchorline.irt.item import ItemModel
from anchorline.irt.mcmc.hmc import WARM_UP, Approximation, sample
from anchorline.irt.mcmc.model import Model
from anchorline.irt.mcmc.sd_map import SdMap
from anchorline.irt.mcmc.summary import Mixing, Summary, abilities
from anchorline.irt.raw_scores import RawScores
from anchorline.irt.steps import unbounded_steps, with_thresholds

MAX_RHAT = 1.05
MIN_ESS = 100
MAX_DIVERGENT_SHARE = 0.01
_WIDE_SD = 1000.0
_UNBOUNDED_SD = 3.0  # In logits, for a step that the data would send to infinity.
# An SD presses on its bound when this share of its draws lies in the top twentieth of its range.
_PRESSING_SHARE = 0.01


@dataclass(frozen=True)
class Sampling:
    seed: int = 1
    draws: int = 1000
    chains: int = 4
    sigma_max: float = 10.0
    threshold_prior: tuple[float, float] = (0.0, _WIDE_SD)
    """The mean and SD of a normal distribution."""


@dataclass(frozen=True, eq=False)
class PosteriorFit:
    """On the θ scale. Draws are chains × draws × (all thresholds, item after item; or groups)."""

    items: tuple[ItemModel, ...]
    """With the posterior means."""
    thresholds: Floats
    means: Floats
    sds: Floats
    abilities: Summary
    sampled: Flags
    """Which of the thresholds, means and SDs, in that order, are not fixed."""
    mixing: Mixing
    """Of those."""
    divergences: int
    pressing: Flags
    """The groups whose SD presses on `sigma_max`."""
    unbounded: Flags
    """The thresholds that only a prior keeps finite."""
    log_likelihood: float
    """Marginal, at the posterior means."""

    @property
    def converged(self) -> bool:
        mixed = self.mixing.rhat.max() < MAX_RHAT and self.mixing.ess.min() >= MIN_ESS
        return bool(mixed and self.divergences <= MAX_DIVERGENT_SHARE * self.sds[..., 0].size)


def fit_mcmc(
    codes: Codes,
    models: Sequence[ItemModel],
    fixed: Flags,
    sampling: Sampling,
    weights: Floats | None = None,
    group: Indices | None = None,
    progress: Progress = no_progress,
) -> PosteriorFit:
    """Sample the items that are not fixed, and a normal population for each group.

    If no item is fixed, the mean of all persons is 0.
    """
    done, slope, total = 0.0, models[0].slope, WARM_UP + sampling.draws
    scores = RawScores.of(checked_codes(codes, models), models, weights, group)
    unbounded = unbounded_steps(models, fixed, scores.counts)
    model, start = _model(scores, models, fixed, unbounded, sampling, lambda: progress(done))
    model, normal = _approximate(model, start)
    transitions = sample(
        model.log_density, normal, sampling.chains, np.random.default_rng(sampling.seed)
    )
    points, divergences = np.empty((sampling.chains, sampling.draws, len(start))), 0
    for iteration, transition in zip(range(-WARM_UP, sampling.draws), transitions, strict=False):
        done = 0.9 * (iteration + WARM_UP) / total
        if iteration >= 0:
            points[:, iteration] = transition.points
            divergences += int(transition.divergent.sum())
    flat = points.reshape(-1, len(start))
    in_logits = model.unpack(flat)
    thresholds, means, sds = (part.reshape(*points.shape[:2], -1) / slope for part in in_logits)
    sampled = np.append(model.basis.any(axis=1), np.ones(sds.shape[2], bool))
    at_means = model.log_likelihood(*(part.mean(axis=0, keepdims=True) for part in in_logits))
    return PosteriorFit(
        items=with_thresholds(models, fixed, thresholds.mean(axis=(0, 1))),
        thresholds=thresholds,
        means=means,
        sds=sds,
        abilities=abilities(model, flat, slope),
        sampled=sampled,
        mixing=Mixing.of(np.dstack([thresholds, means, sds])[..., sampled], model.pulse),
        divergences=divergences,
        pressing=(sds > 0.95 * sampling.sigma_max).mean(axis=(0, 1)) > _PRESSING_SHARE,
        unbounded=unbounded,
        log_likelihood=float(at_means[0][0]),
    )


def _model(
    scores: RawScores,
    models: Sequence[ItemModel],
    fixed: Flags,
    unbounded: Flags,
    sampling: Sampling,
    pulse: Callable[[], None],
) -> tuple[Model, Floats]:
    """The model, and a point from which to look for its mode."""
    slope, groups = models[0].slope, len(scores.persons)
    offset, basis = step_constraints(models, fixed)
    by_group = np.eye(groups) if fixed.any() else null_space(scores.persons[None].astype(float))
    start = scores.rough_difficulties(models)
    centre = start[~unbounded].mean() if fixed.any() else 0.0
    mean, sd = slope * np.array(sampling.threshold_prior)
    bound = sampling.sigma_max * slope
    narrowed = unbounded & (sd > _UNBOUNDED_SD)
    model = Model(
        scores=scores,
        offset=np.append(offset * slope, np.zeros(groups)),
        basis=block_diag(basis, by_group),
        prior_mean=np.append(np.where(narrowed, centre, mean), np.zeros(groups)),
        prior_precision=np.append(np.where(narrowed, _UNBOUNDED_SD, sd), [_WIDE_SD] * groups) ** -2,
        sd_map=SdMap(bound, np.full(groups, np.log1p(min(1, bound)) / 4)),
        z=np.empty(0),
        pulse=pulse,
    )
    gap = np.append(start, [centre] * groups) - model.offset
    free = np.linalg.solve(model.basis.T @ model.basis, gap @ model.basis)
    return model, np.append(free, model.sd_map.coordinate(np.full(groups, min(1, bound / 2))))


def _approximate(model: Model, point: Floats) -> tuple[Model, Approximation]:
    """The normal approximation at the mode, and the model on nodes that suit all plausible SDs."""
    model = model.regridded(point, 1.5 * model.unpack(point[None])[2][0])
    free = model.basis.shape[1]
    for rounds_left in reversed(range(8)):
        normal, before = Approximation.at_mode(model.log_density, point), model.z
        spread, error = normal.centre[free:], normal.sd[free:]
        model = model.regridded(normal.centre, model.sd_map.sd(spread + 3 * error))
        fine = np.diff(before[:2]) < 1.3 * np.diff(model.z[:2])
        wide = before[0] < model.z[0] + 1 and model.z[-1] - 1 < before[-1]
        sd_map = model.sd_map.suited_to(spread, error)
        suited = np.abs(np.log(sd_map.width / model.sd_map.width)).max() < 0.4
        if (fine and wide and suited) or not rounds_left:
            break
        point = np.append(normal.centre[:free], sd_map.coordinate(model.sd_map.sd(spread)))
        model = replace(model, sd_map=sd_map)
    return model, normal
