"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011)."""

from collections import deque

import numpy as np

from anchorline.irt.arrays import Floats

_MEMORY = 20


class Anderson:
    def __init__(self) -> None:
        self._history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY + 1)

    def __len__(self) -> int:
        return len(self._history)

    def forget(self) -> None:
        self._history.clear()

    def extrapolate(self, point: Floats, image: Floats, scale: Floats) -> Floats:
        """The mix of recent images whose residuals, multiplied by `scale`, best cancel."""
        self._history.append((image, image - point))
        if len(self._history) < 2:
            return image
        images, residuals = np.diff(np.array(self._history), axis=0).swapaxes(0, 1)
        residuals = residuals * scale
        norms = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-150
        residuals /= norms
        gram = residuals @ residuals.T + 1e-9 * np.eye(len(residuals))
        return image - np.linalg.solve(gram, residuals @ ((image - point) * scale)) @ (
            images / norms
        )
