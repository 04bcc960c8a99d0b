"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011)."""

import numpy as np

from anchorline.irt.arrays import Floats

_MEMORY = 20


class Anderson:
    def __init__(self, size: int) -> None:
        self._last, self._changes = np.zeros((2, size)), np.empty((2, _MEMORY, size))
        self._seen = 0

    def __len__(self) -> int:
        return self._seen

    def forget(self) -> None:
        self._seen = 0

    def extrapolate(self, point: Floats, image: Floats, scale: Floats) -> Floats:
        """The mix of recent images whose residuals, multiplied by `scale`, best cancel."""
        latest = np.array([image, image - point])
        self._changes[:, (self._seen - 1) % _MEMORY] = latest - self._last
        images, residuals = self._changes[:, : self._seen]
        self._last, self._seen = latest, self._seen + 1
        if not len(images):
            return image
        residuals = residuals * scale
        gram = residuals @ residuals.T
        norms = np.sqrt(gram.diagonal()) + 1e-150
        gram /= norms * norms[:, None]
        gram.flat[:: len(gram) + 1] += 1e-9
        mix = np.linalg.solve(gram, residuals @ (latest[1] * scale) / norms)
        return image - (mix / norms) @ images
