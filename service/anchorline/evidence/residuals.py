"""Correlations between the residuals of item pairs, under any design."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from anchorline.evidence.fitted import FittedScale
from anchorline.evidence.sittings import Singles
from anchorline.irt.arrays import Floats, Indices, chunks
from anchorline.irt.item_set import ItemSet
from anchorline.irt.threads import each_tile
from anchorline.irt.tiles import Matrix, Tile, make_tiles

MAX_ITEMS = 2500
FEWEST_PERSONS = 20
_NODES = 400
_MOST_SHARED = 0.4  # Of an item's residual variance.


@dataclass(frozen=True, eq=False)
class ResidualPairs:
    """Items × items, with 0 on the diagonal and for pairs that share too few persons.

    A residual is the score less its expectation at the person's EAP. Because that EAP comes from
    the same answers, the residuals of items j and k covary by −v·g_j·g_k under the model, for the
    posterior variance v and the slopes g of the expected scores. This holds for adaptive data too.
    """

    items: Indices
    """Indices into the scale's items: all, or the MAX_ITEMS most often given."""
    takers: Floats
    """The summed weight of each item's takers."""
    persons: Singles
    q3: Singles
    """Yen's (1984) Q3."""
    adjusted: Singles
    """Q3 less its expectation under the model."""
    z: Singles
    """`adjusted` over its standard error."""
    excess: Singles
    """The sum over persons of the covariance that the model does not explain."""
    shared: Singles
    """The sum over persons of v·g_j·g_k."""


def residual_pairs(scale: FittedScale, weights: Floats) -> ResidualPairs:
    """`weights` has one entry for each row of the scale."""
    items, codes = np.arange(len(scale.models)), scale.codes
    if len(items) > MAX_ITEMS:
        given = sum((codes[part] >= 0).sum(axis=0) for part in chunks(*codes.shape))
        items = np.sort(np.argsort(-given, kind="stable")[:MAX_ITEMS])
        codes = codes.take(items, axis=1)
    grid = np.linspace(scale.theta.min(), scale.theta.max() + 1e-6, _NODES)
    node = np.rint((scale.theta - grid[0]) / (grid[1] - grid[0])).astype(np.intp)
    typical_se = max(float(np.median(scale.theta_se)), 1e-4)
    curves = _curves(ItemSet.of([scale.models[j] for j in items.tolist()]), grid, typical_se)

    def of_tile(tile: Tile) -> tuple[Indices, list[Matrix]]:
        rows = tile.persons
        given, residual, spread = _tile_terms(tile, curves, node[rows], scale.theta_se[rows])
        root = np.sqrt(weights[rows, None]).astype(np.float32)
        linear = residual * root
        given, spread, square = given * root, spread * root, linear * linear
        factors = [(given, given), (linear, given), (linear * residual, given)]
        factors += [(linear, linear), (spread, spread), (square, square)]
        return tile.items, [left.T @ right for left, right in factors]

    sums = np.zeros((6, len(items), len(items)), np.float32)
    for found in each_tile(of_tile, make_tiles(codes, np.flatnonzero(weights > 0)), len(codes)):
        _accumulate(sums, *found)
    return _correlate(items, sums)


def _curves(items: ItemSet, grid: Floats, se: float) -> Singles:
    """2 × nodes × items: the expected score, and its mean slope over a posterior of SD `se`."""
    step = np.sqrt(3) * se  # The outer nodes of three-point Gauss-Hermite quadrature.
    below, expected, above = (items.expected_scores(grid + k * step).T for k in (-1, 0, 1))
    return np.stack([expected, (above - below) / (2 * step)]).astype(np.float32, order="C")


def _tile_terms(tile: Tile, curves: Singles, node: Indices, se: Floats) -> list[Matrix]:
    """Persons × items, 0 where not given: 1, the residual, and g·√v."""
    given, spread = tile.codes >= 0, se.astype(np.float32)
    if not sparse.issparse(tile.given):
        expected, slope = curves.take(tile.items, axis=2).take(node, axis=1)
        ones = given.astype(np.float32)
        return [ones, (tile.codes - expected) * ones, slope * ones * spread[:, None]]
    cells = row, column = np.divmod(np.flatnonzero(given), given.shape[1])
    expected, slope = curves[:, node[row], tile.items[column]]
    values = (np.ones_like(slope), tile.codes[cells] - expected, slope * spread[row])
    return [sparse.csr_array((value, cells), given.shape) for value in values]


def _accumulate(sums: Singles, items: Indices, products: list[Matrix]) -> None:
    for total, product in zip(sums, products, strict=True):
        if sparse.issparse(product):
            cells = product.tocoo()
            np.add.at(total.ravel(), items[cells.row] * len(total) + items[cells.col], cells.data)
        else:
            total[np.ix_(items, items)] += product


def _correlate(items: Indices, sums: Singles) -> ResidualPairs:
    """Works in place, because the matrices of a large bank are many megabytes each."""
    persons, linear, variance, excess, shared, noise = sums
    takers = persons.diagonal().astype(float)
    count = np.maximum(persons, 1e-6)
    # A very sharp item cuts the posterior off, so v·g² overstates what the EAP takes from it.
    trust = np.minimum(1, _MOST_SHARED * excess.diagonal() / np.maximum(shared.diagonal(), 1e-30))
    shared *= np.outer(np.sqrt(trust), np.sqrt(trust))
    excess -= linear * linear.T / count
    variance -= linear**2 / count
    usable = (persons >= FEWEST_PERSONS - 0.01) & (np.minimum(variance, variance.T) > 1e-4)
    np.fill_diagonal(usable, False)
    for matrix in (persons, excess, shared):
        matrix *= usable
    q3 = excess / np.sqrt(np.where(usable, variance * variance.T, 1))
    # Who takes both items can depend on their answers, which shifts the pair's mean residuals.
    # The model's expectation holds about each item's mean over all its takers.
    shift = linear / count
    shift -= shift.diagonal()[:, None].copy()
    excess += shared + persons * shift * shift.T
    variance += persons * shift**2
    norm = np.sqrt(np.where(usable, variance * variance.T, 1), out=shift)
    adjusted = np.clip(excess / norm, -1, 1, out=variance)
    # Products of residuals have heavy tails: one person who misses two easy items can make Q3
    # near 1. The larger of their observed variance and that of independent residuals allows for it.
    z = np.divide(excess, np.sqrt(np.maximum(noise, norm**2 / count)), out=noise)
    return ResidualPairs(items, takers, persons, q3, adjusted, z, excess, shared)
