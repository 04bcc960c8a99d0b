"""Agreement between raters."""

from typing import Annotated

from fastapi import APIRouter, Query

from anchorline.api.inputs import BankPath, Ctx, File, Key, part_of
from anchorline.api.openapi import FILE_CONTENT, body_of
from anchorline.evidence.raters import RaterAgreement
from anchorline.evidence.ratings import RatingOptions
from anchorline.operations import raters
from anchorline.operations.raters import RaterAnswer
from anchorline.schema import Name

router = APIRouter(prefix="/v1", tags=["Evidence"])


class RatingQuery(RatingOptions):
    calibration: Name | None = None
    """A calibration of this bank, in whose report the statistics are to appear."""


@router.post("/banks/{bank}/rater-agreement", openapi_extra=body_of(FILE_CONTENT))
def compare_raters(
    context: Ctx, key: Key, bank: BankPath, query: Annotated[RatingQuery, Query()], data: File
) -> RaterAnswer:
    """Agreement and kappa from rescored responses (person, item, rater, score): a file or JSON."""
    options = part_of(query, RatingOptions)
    return raters.compare_raters(context, key, bank, data, options, query.calibration)


@router.get("/calibrations/{calibration}/rater-agreement")
def get_rater_agreement(context: Ctx, key: Key, calibration: str) -> RaterAgreement:
    """The statistics that were last attached to the calibration."""
    return raters.get_raters(context, key, calibration)
