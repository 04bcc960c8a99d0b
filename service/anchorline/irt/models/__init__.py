"""The item models, each a `Family` of the same few operations."""

from anchorline.irt.item import ModelName
from anchorline.irt.models.family import Family
from anchorline.irt.models.graded import Graded
from anchorline.irt.models.guessing import Guessing
from anchorline.irt.models.partial_credit import PartialCredit

_PARTIAL_CREDIT = PartialCredit()

FAMILIES: dict[ModelName, Family] = {
    "2pl": _PARTIAL_CREDIT,
    "rasch": _PARTIAL_CREDIT,
    "pcm": _PARTIAL_CREDIT,
    "rsm": _PARTIAL_CREDIT,
    "gpcm": _PARTIAL_CREDIT,
    "3pl": Guessing(),
    "grm": Graded(),
}
