"""Standard errors, from the observed information and the priors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from anchorline.irt.arrays import Floats, Indices, chunks
from anchorline.irt.em.information import Tilts
from anchorline.irt.em.item_step import FreeItems, free_items
from anchorline.irt.em.state import Fit
from anchorline.irt.threads import working_on_matrix
from anchorline.irt.tiles import Matrix

_STRIP_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Uncertainty:
    fit: Fit
    information: Floats
    covariance: Floats
    """Laid out as `information`; 0 for what is fixed."""
    definite: bool
    """False when the data say nothing about some direction, whose variance is then huge."""

    @classmethod
    def of(cls, fit: Fit, information: Floats) -> Uncertainty:
        batches = free_items(fit.items, fit.specification)
        basis = _free_directions(fit, batches)
        curvature = _projected(basis.T.tocsr(), information)
        priors = (basis.T @ _prior_curvature(fit, batches, len(information)) @ basis).tocoo()
        curvature[priors.row, priors.col] += priors.data
        with working_on_matrix(len(curvature)):
            inverse, definite = _inverse(curvature)
        return cls(fit, information, _projected(basis, inverse), definite)

    def item_errors(self) -> list[Floats]:
        """By item, the standard errors of (slope, thresholds…, guess), by the delta method."""
        items = self.fit.items
        errors: dict[int, Floats] = {}
        for batch in items.batches:
            jacobian = batch.family.unpack_jacobian(items.parameters[batch.slots])
            blocks = self.covariance[batch.slots[:, :, None], batch.slots[:, None, :]]
            variances = ((jacobian @ blocks) * jacobian).sum(axis=2)
            errors.update(zip(batch.items.tolist(), np.sqrt(np.abs(variances)), strict=True))
        return [errors[j] for j in range(len(items))]

    def mean_gradient(self) -> Floats:
        """The derivative of the pooled mean in every parameter."""
        return np.pad(_moment_gradients(self.fit, self.fit.sample.persons)[0], (self._slots, 0))

    def moment_errors(self, shares: Indices) -> Floats:
        """The standard errors of the mean and the SD of the groups mixed in these proportions."""
        gradients = _moment_gradients(self.fit, shares)
        tilts = self.covariance[self._slots :, self._slots :]
        return np.sqrt(np.abs(((gradients @ tilts) * gradients).sum(axis=1)))

    @property
    def _slots(self) -> int:
        return len(self.fit.items.parameters)


def _moment_gradients(fit: Fit, proportions: Indices) -> Floats:
    shares = proportions / proportions.sum()
    first, second = np.hstack(list(shares[:, None, None] * Tilts.of(fit.population).effects))
    means, sds = fit.population.moments.T
    mean = shares @ means
    sd = np.sqrt(shares @ (sds**2 + (means - mean) ** 2))
    return np.array([first, (second - 2 * mean * first) / (2 * sd)])


def _free_directions(fit: Fit, batches: list[FreeItems]) -> Matrix:
    """Parameters × the directions that the fit estimates."""
    slots = len(fit.items.parameters)
    columns = [sparse.coo_array((slots, 0))]
    for batch in batches:
        item, direction = np.nonzero(batch.directions.any(axis=1))
        values = batch.directions[item, :, direction]
        places = batch.slots[item].ravel(), np.repeat(np.arange(len(item)), values.shape[1])
        columns.append(sparse.coo_array((values.ravel(), places), shape=(slots, len(item))))
        if batch.sharing.any():
            shared = np.zeros((slots, batch.shared_directions.shape[1]))
            shared[batch.slots[batch.sharing]] = batch.shared_directions
            columns.append(sparse.coo_array(shared))
    pooled = _moment_gradients(fit, fit.sample.persons)
    if fit.specification.population == "fixed":
        tilts = np.empty((pooled.shape[1], 0))
    elif fit.specification.floating:
        tilts = linalg.null_space(pooled[fit.population.held.any(axis=0)])
    else:
        tilts = np.eye(pooled.shape[1])
    basis = sparse.block_diag([sparse.hstack(columns), sparse.coo_array(tilts)], format="csr")
    basis.eliminate_zeros()
    return basis


def _prior_curvature(fit: Fit, batches: list[FreeItems], size: int) -> Matrix:
    total = sparse.csr_array((size, size))
    for batch in batches:
        _, _, blocks = batch.prior(fit.items.parameters[batch.slots])
        rows, columns = np.broadcast_arrays(batch.slots[:, :, None], batch.slots[:, None, :])
        total += sparse.coo_array((blocks.ravel(), (rows.ravel(), columns.ravel())), total.shape)
    return total


def _projected(basis: Matrix, matrix: Floats) -> Floats:
    """basis · matrix · basisᵀ, in strips: transposing a large matrix whole is slow."""
    projected = np.empty((basis.shape[0],) * 2)
    for rows in chunks(len(projected), len(matrix), _STRIP_CELLS):
        projected[rows] = (basis @ (basis[rows] @ matrix).T).T
    return projected


def _inverse(matrix: Floats) -> tuple[Floats, bool]:
    """Of a symmetric matrix, which is overwritten, and whether that is positive definite."""
    if not len(matrix):
        return matrix, True
    scale = 1 / np.sqrt(np.maximum(np.diag(matrix), 1e-12))
    matrix *= scale
    matrix *= scale[:, None]
    factor, failed = linalg.lapack.dpotrf(matrix.T)
    if failed:
        values, vectors = np.linalg.eigh(matrix)
        inverse = (vectors / np.maximum(values, 1e-10)) @ vectors.T
    else:
        triangle = linalg.lapack.dpotri(factor, overwrite_c=True)[0]
        inverse = np.add(triangle, triangle.T, out=matrix)
        np.fill_diagonal(inverse, triangle.diagonal())
    inverse *= scale
    inverse *= scale[:, None]
    return inverse, not failed
