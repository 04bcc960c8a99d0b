"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011)."""

import numpy as np
from scipy.linalg.lapack import dposv

from anchorline.irt.arrays import Floats

_MEMORY = 20


class Anderson:
    def __init__(self, size: int) -> None:
        self._last = np.zeros(size), np.zeros(size)
        self._images, self._residuals = np.empty((2, _MEMORY, size))  # Changes from step to step.
        self._seen = 0

    def __len__(self) -> int:
        return self._seen

    def forget(self) -> None:
        self._seen = 0

    def extrapolate(self, point: Floats, image: Floats, scale: Floats) -> Floats:
        """The mix of recent images whose residuals, multiplied by `scale`, best cancel."""
        residual, place = image - point, (self._seen - 1) % _MEMORY
        np.subtract(image, self._last[0], out=self._images[place])
        np.subtract(residual, self._last[1], out=self._residuals[place])
        known, self._last, self._seen = self._seen, (image, residual), self._seen + 1
        if not known:
            return image
        changes = self._residuals[:known] * scale
        gram = changes @ changes.T
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal += 1e-9 * diagonal + 1e-300
        mix = dposv(gram, changes @ (residual * scale))[1]
        return image - mix @ self._images[:known]
