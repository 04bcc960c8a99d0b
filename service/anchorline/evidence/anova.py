"""The analysis of variance of block scores by person, block and position."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.schema import Document


class Anova(Document):
    F: float
    df: int
    df_error: int
    p: float
    gap: float
    """The widest difference in proportion correct between two positions, later less earlier,
    with persons and blocks held equal."""
    effects: dict[int, float] | None = None
    """That difference between each position and the first. None if some are confounded."""


@dataclass(frozen=True, eq=False)
class BlockScores:
    """One entry for each block that a person attempted."""

    person: Indices
    block: Indices
    position: Indices
    weight: Floats
    score: Floats

    def only(self, chosen: Flags) -> "BlockScores":
        if chosen.all():
            return self
        return BlockScores(*(getattr(self, field.name)[chosen] for field in fields(self)))


def position_anova(scores: BlockScores) -> Anova | None:
    """Weighted least squares of score on person + block + position, and the F test of position.

    The covariance is the sandwich over persons (Liang and Zeger 1986) times G / (G − K), for G
    persons and K block and position parameters, and F has G − K error degrees of freedom. None
    if the design confounds position with block, or if there are too few persons.
    """
    scores = scores.only(np.bincount(scores.person)[scores.person] > 1)
    if not len(scores.person):
        return None
    person, blocks, positions = map(_dummies, (scores.person, scores.block, scores.position))
    design = sparse.hstack([blocks, positions, scores.score[:, None]], format="csr")
    weighted = sparse.diags_array(scores.weight) @ design
    totals = (person.T @ weighted).tocsr()
    means = sparse.diags_array(1 / (person.T @ scores.weight)) @ totals
    products = (design.T @ weighted - totals.T @ means).tocsc()
    together = totals[:, : blocks.shape[1]].T @ (person.T @ blocks)
    freed, block_df = _without_blocks(products, together)
    reduced = freed.T @ (products @ freed)
    values, vectors = np.linalg.eigh(reduced[:-1, :-1])
    estimable = values > 1e-9 * scores.weight.sum()
    values, contrasts, df = values[estimable], vectors[:, estimable], int(estimable.sum())
    persons = person.shape[1]
    df_error = persons - block_df - df
    if df == 0 or df_error < 2:
        return None

    def within_persons(combination: Floats) -> Floats:
        return design @ combination - person @ (means @ combination)

    explained = contrasts.T @ reduced[:-1, -1]
    effects = contrasts @ (explained / values)
    errors = scores.weight * within_persons(freed @ np.append(-effects, 1))
    slopes = np.stack(
        [person.T @ (errors * within_persons(freed[:, :-1] @ c)) for c in contrasts.T]
    )
    covariance = slopes @ slopes.T * persons / df_error
    if np.linalg.eigvalsh(covariance)[0] <= 1e-14 * values[-1]:
        return None
    F = explained @ np.linalg.solve(covariance, explained) / df
    early, late = sorted([effects.argmin(), effects.argmax()])
    gap = effects[late] - effects[early]
    places = np.unique(scores.position).tolist()
    by_position = dict(zip(places, (effects - effects[0]).tolist(), strict=True))
    return Anova(
        F=F,
        df=df,
        df_error=df_error,
        p=fdtrc(df, df_error, F),
        gap=gap,
        effects=by_position if df == len(places) - 1 else None,
    )


def _dummies(labels: Indices) -> sparse.csr_array:
    level = np.cumsum(np.bincount(labels) > 0)[labels] - 1
    return sparse.csr_array((np.ones(len(labels)), level, np.arange(len(labels) + 1)))


def _without_blocks(products: sparse.csc_array, together: sparse.sparray) -> tuple[Floats, int]:
    """The combinations of the design's columns that free each later column of the blocks.

    One block of each set that persons connect is the baseline. Also gives the number of others.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import splu

    blocks = together.shape[0]
    _, sets = connected_components(together, directed=False)
    others = np.setdiff1d(np.arange(blocks), np.unique(sets, return_index=True)[1])
    freed = np.eye(products.shape[0], products.shape[0] - blocks, -blocks)
    rows = products[others]
    freed[others] = -splu(rows[:, others]).solve(rows[:, blocks:].toarray())
    return freed, len(others)
