"""A second dimension: two sets of items that rank persons differently."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.linalg import eigsh

from anchorline.errors import quoted
from anchorline.evidence.dependence import Dependence
from anchorline.evidence.fitted import FittedScale
from anchorline.evidence.residuals import ResidualPairs
from anchorline.irt.arrays import Flags, Floats
from anchorline.schema import Document, Finding

FEWEST_ITEMS = 3  # In each of the two sets.
NOTABLE = 0.85
STRONG = 0.65
WIDESPREAD = 0.2  # The smaller set's share of the items.
CLEAR = 1.5  # Times the chance limit.
_MARGIN = 3.0
_COMPONENTS = 4


class Dimensionality(Document):
    eigenvalue: float
    """Of the standardised residual correlations: the largest, unless that is a few items' own."""
    chance_limit: float
    """What one dimension would hardly ever exceed in this design."""
    correlation: float | None = None
    """Past that limit, the estimated correlation of the abilities behind `items` and the rest."""
    items: list[str]
    """The smaller of the two sets."""
    share: float

    @property
    def notable(self) -> bool:
        low = self.correlation is not None and self.correlation < NOTABLE
        return low and len(self.items) >= FEWEST_ITEMS

    @property
    def broad(self) -> bool:
        return self.share >= WIDESPREAD


def second_dimension(
    pairs: ResidualPairs, names: Sequence[str], scale: FittedScale, weights: Floats
) -> Dimensionality | None:
    """None if too few items share persons.

    Under one dimension `pairs.z` is noise of unit variance. For an item with d partners and n
    takers, its spectrum then ends near 2√d + d/√n (Marchenko and Pastur 1967).
    """
    partners = np.count_nonzero(pairs.z, axis=1)
    if np.count_nonzero(partners) < 2 * FEWEST_ITEMS:
        return None
    start = np.random.default_rng(0).normal(size=len(partners)).astype(np.float32)
    values, vectors = eigsh(pairs.z, k=_COMPONENTS, which="LA", v0=start, tol=1e-4)
    edges = 2 * np.sqrt(partners) + partners / np.sqrt(np.maximum(pairs.takers, 1))
    limit = edges.max() + _MARGIN
    if values.max() <= limit:
        return Dimensionality(eigenvalue=values.max(), chance_limit=limit, items=[], share=0)
    error = np.average(scale.theta_se**2, weights=weights)
    common = np.cov(scale.theta, aweights=weights, ddof=0) + error

    def component(k: int) -> Dimensionality:
        smaller = _split(vectors[:, k].astype(float))
        # Noise lifts an eigenvalue s to s + d/s; this undoes that.
        signal = (1 + np.sqrt(1 - 4 * partners.mean() / values[k] ** 2)) / 2
        apart = signal * error * _contrast(pairs, smaller)
        return Dimensionality(
            eigenvalue=values[k],
            chance_limit=limit,
            correlation=max(0, (common - apart) / (common + apart)),
            items=[names[j] for j in np.flatnonzero(smaller).tolist()],
            share=smaller.mean(),
        )

    # A few items on one passage can have the largest eigenvalue, and would hide a broad dimension.
    found = [component(k) for k in np.argsort(-values).tolist() if values[k] > limit]
    return next((each for each in found if each.notable and each.broad), found[0])


def _split(loadings: Floats) -> Flags:
    """The smaller of the two clusters that leave the least variance within."""
    order, count = np.argsort(loadings), len(loadings)
    sizes = np.arange(1, count)
    between = np.cumsum(loadings[order] - loadings.mean())[:-1] ** 2 / (sizes * (count - sizes))
    low = np.isin(np.arange(count), order[: between.argmax() + 1])
    return low if low.sum() * 2 < count or (low.sum() * 2 == count and low[0]) else ~low


def _contrast(pairs: ResidualPairs, chosen: Flags) -> float:
    """The variance of half the gap between the two sets' abilities, in posterior variances."""
    reach = np.abs(pairs.shared).sum(axis=1)
    side = (2 * (chosen - chosen @ reach / max(reach.sum(), 1e-30))).astype(np.float32)
    expected = side**2 @ np.abs(pairs.shared) @ side**2
    return max(0.0, float(side @ pairs.excess @ side)) / max(float(expected), 1e-30)


def dimension_findings(
    scale: str, found: Dimensionality | None, dependence: Dependence | None
) -> list[Finding]:
    if found is None or found.correlation is None or not found.notable:
        return []
    if not found.broad and dependence and {*found.items} <= {*dependence.items}:
        return []  # The finding on local dependence names them, with the better remedy.
    clear = found.eigenvalue > CLEAR * found.chance_limit
    remedy = (
        "One score blurs the two. Give those items a scale of their own, or exclude them."
        if clear
        else "The evidence is little beyond chance. See whether those items share a topic or form."
    )
    message = (
        f"Scale {scale!r} {'has' if clear else 'may have'} a second dimension: the ability behind "
        f"{len(found.items)} items ({quoted(found.items, 5)}) correlates only about "
        f"{found.correlation:.2f} with that behind the others. {remedy}"
    )
    finding = Finding(
        code="second_dimension",
        message=message,
        blocks_publishing=clear and found.correlation < STRONG and found.broad,
        scale=scale,
        items=found.items,
    )
    return [finding]
