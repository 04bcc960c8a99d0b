"""The analysis of variance of block scores by person, block and position."""

from dataclasses import dataclass, fields
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.special import fdtrc

from anchorline.evidence.levels import levels
from anchorline.irt.arrays import Flags, Floats, Indices, chunks
from anchorline.irt.threads import each_tile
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

    def only(self, chosen: Flags) -> BlockScores:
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
    person, block = levels(scores.person)[1], levels(scores.block)[1]
    places, position = levels(scores.position)
    blocks, persons = int(block.max()) + 1, int(person.max()) + 1
    design = _design(block, blocks + position, scores.score)
    means, between, products = _within_persons(design, person, scores.weight)
    freed, block_df = _without_blocks(products, between[:blocks, :blocks])
    reduced = freed.T @ (products @ freed)
    values, vectors = np.linalg.eigh(reduced[:-1, :-1])
    estimable = values > 1e-9 * scores.weight.sum()
    values, contrasts, df = values[estimable], vectors[:, estimable], int(estimable.sum())
    df_error = persons - block_df - df
    if df == 0 or df_error < 2:
        return None

    def within_persons(combination: Floats) -> Floats:
        return design @ combination - (means @ combination)[person]

    explained = contrasts.T @ reduced[:-1, -1]
    effects = contrasts @ (explained / values)
    errors = scores.weight * within_persons(freed @ np.append(-effects, 1))
    slopes = np.stack(
        [np.bincount(person, errors * within_persons(freed[:, :-1] @ c)) for c in contrasts.T]
    )
    covariance = slopes @ slopes.T * persons / df_error
    if np.linalg.eigvalsh(covariance)[0] <= 1e-14 * values[-1]:
        return None
    F = explained @ np.linalg.solve(covariance, explained) / df
    early, late = sorted([effects.argmin(), effects.argmax()])
    gap = effects[late] - effects[early]
    by_position = dict(zip(places.tolist(), (effects - effects[0]).tolist(), strict=True))
    return Anova(
        F=F,
        df=df,
        df_error=df_error,
        p=fdtrc(df, df_error, F),
        gap=gap,
        effects=by_position if df == len(places) - 1 else None,
    )


def _design(block: Indices, position: Indices, score: Floats) -> sparse.csr_array:
    """A row for each score: a 1 in the column of its block and of its position, and the score."""
    columns = np.full((len(score), 3), position.max() + 1, np.int32)
    columns[:, 0], columns[:, 1] = block, position
    values = np.ones(columns.shape)
    values[:, 2] = score
    starts = np.arange(0, columns.size + 1, 3, dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts))


def _within_persons(
    design: sparse.csr_array, person: Indices, weight: Floats
) -> tuple[sparse.csr_array, sparse.csc_array, sparse.csc_array]:
    """Each person's mean row, and the weighted cross products between and within persons."""
    rows = np.arange(len(person) + 1, dtype=np.int32)
    totals = np.bincount(person, weight).astype(float)
    shares = sparse.csc_array((weight / totals[person], person.astype(np.int32), rows))
    means = shares.tocsr() @ design
    between = _cross_products(means, totals)
    return means, between, _cross_products(design, weight) - between


def _cross_products(table: sparse.csr_array, weight: Floats) -> sparse.csc_array:
    """Tableᵀ · weight · table, from pieces that are small enough to transpose in the cache."""

    def of_rows(rows: slice) -> sparse.csr_array:
        piece = table[rows]
        weighted = piece.T.tocsr()
        weighted.data *= weight[rows][weighted.indices]
        return weighted @ piece

    pieces = chunks(len(weight), table.nnz // len(weight), 1 << 17)
    return reduce(add, each_tile(of_rows, pieces, len(weight))).tocsc()


def _without_blocks(products: sparse.csc_array, together: sparse.sparray) -> tuple[Floats, int]:
    """The combinations of the design's columns that free each later column of the blocks.

    One block of each set that persons connect is the baseline. Also gives the number of others.
    """
    blocks = together.shape[0]
    _, sets = connected_components(together, directed=False)
    others = np.setdiff1d(np.arange(blocks), np.unique(sets, return_index=True)[1])
    freed = np.eye(products.shape[0], products.shape[0] - blocks, -blocks)
    rows = products[others]
    freed[others] = -splu(rows[:, others]).solve(rows[:, blocks:].toarray())
    return freed, len(others)
