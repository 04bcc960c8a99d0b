"""What the draws say: moments, intervals, and whether the chains have mixed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
lazy from arviz_stats.base import array_stats

from anchorline.irt.arrays import Floats, chunks
from anchorline.irt.mcmc.model import Model, even_nodes, log_joint, normalise

_TAILS = (0.025, 0.975)
# Abilities average over this many draws divided by the persons in the group, and at least 100.
# The more persons there are, the less the draws differ in what they say about any one.
_PERSON_DRAWS = 200_000


@dataclass(frozen=True, eq=False)
class Summary:
    mean: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    """With `lower`, the central 95%."""

    @classmethod
    def of(cls, draws: Floats) -> Summary:
        """`draws` is chains × draws × anything."""
        flat = draws.reshape(-1, *draws.shape[2:])
        return cls(flat.mean(axis=0), flat.std(axis=0, ddof=1), *np.quantile(flat, _TAILS, axis=0))


@dataclass(frozen=True, eq=False)
class Mixing:
    """By parameter (Vehtari, Gelman, Simpson, Carpenter and Bürkner 2021)."""

    rhat: Floats
    ess: Floats
    """The lesser of the bulk and the tail effective sample size."""

    @classmethod
    def of(cls, draws: Floats, pulse: Callable[[], None]) -> Mixing:
        """`draws` is chains × draws × parameters. A single chain is judged by its halves."""
        if len(draws) == 1:
            draws = draws[0, : draws.shape[1] // 2 * 2].reshape(2, -1, draws.shape[2])
        rhat, ess = np.empty((2, draws.shape[2]))
        for k, chains in enumerate(np.moveaxis(draws, 2, 0)):
            with np.errstate(all="ignore"):  # Chains that never moved have no variance.
                rhat[k] = array_stats.rhat(chains)
                tail = array_stats.ess(chains, method="tail", prob=0.05)
                ess[k] = np.minimum(array_stats.ess(chains), tail)
            pulse()
        return cls(np.minimum(np.nan_to_num(rhat, nan=np.inf), 1e6), np.nan_to_num(ess))


def abilities(model: Model, points: Floats, slope: float) -> Summary:
    """Each person's posterior: the exact one given a draw, averaged over the draws `points`."""
    scores = model.scores
    by_cell = np.empty((4, scores.cell.max() + 1))
    for group, tables in enumerate(model.tables):
        stride = max(1, len(points) // max(100, _PERSON_DRAWS // scores.persons[group]))
        difficulty, means, sds = model.unpack(points[::stride])
        mean, sd = means[:, group, None], sds[:, group, None]
        precision = model.most_information(difficulty.mean(axis=0), group) + np.median(sd) ** -2
        low, high = (mean + sd * model.z[0]).min(), (mean + sd * model.z[-1]).max()
        nodes = even_nodes(low, high, 1 / (3 * np.sqrt(precision)))
        mixtures = [np.zeros((len(table.cells), len(nodes))) for table in tables]
        for part in chunks(len(mean), len(nodes) * (len(scores.steps) + 512)):
            ability = np.tile(nodes, (len(mean[part]), 1))
            normalisers, _ = scores.steps.evaluate(difficulty[part].T, ability)
            log_prior = -(((nodes - mean[part]) / sd[part]) ** 2) / 2
            for table, mixture in zip(tables, mixtures, strict=True):
                density = log_joint(table, normalisers, ability, log_prior)
                normalise(density)
                mixture += density.sum(axis=1) / len(mean)
                model.pulse()
        for table, mixture in zip(tables, mixtures, strict=True):
            by_cell[:, table.cells] = _describe(nodes, mixture)
    return Summary(*by_cell[:, scores.cell] / slope)


def _describe(nodes: Floats, shares: Floats) -> list[Floats]:
    mean = shares @ nodes
    sd = np.sqrt((shares * (nodes - mean[:, None]) ** 2).sum(axis=1))
    # On the probit scale a bell's distribution function is nearly straight between the nodes.
    probits = ndtri(np.clip(shares.cumsum(axis=1), 1e-12, 1 - 1e-12))
    edges = nodes + (nodes[1] - nodes[0]) / 2
    bounds = np.array([np.interp(ndtri(_TAILS), row, edges) for row in probits])
    return [mean, sd, *bounds.T]
