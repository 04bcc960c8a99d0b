"""One item as the numerics see it."""

from dataclasses import dataclass
from typing import Literal

ModelName = Literal["2pl", "3pl", "rasch", "pcm", "rsm", "gpcm", "grm"]

MAX_SCORE = 100

# The Rasch family: the slope is the scale's D and is never estimated.
EQUAL_SLOPE_MODELS = frozenset({"rasch", "pcm", "rsm"})


@dataclass(frozen=True)
class ItemModel:
    model: ModelName
    max_score: int = 1
    slope: float = 1.0
    """D·a."""
    thresholds: tuple[float, ...] | None = None
    """On the θ scale, one for each score above 0 (b alone for two categories); None if unknown."""
    guess: float = 0.0
    """The lower asymptote c of a 3PL item."""
