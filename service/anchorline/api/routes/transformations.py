"""Transformations between separate calibrations."""

from fastapi import APIRouter, Response

from anchorline.api.inputs import BankPath, Ctx, IdempotencyKey, Key
from anchorline.operations import transformations
from anchorline.operations.transformations import TransformationRequest, Transformed

router = APIRouter(prefix="/v1/banks", tags=["Banks"])


@router.post(
    "/{bank}/transformations",
    status_code=201,
    responses={200: {"model": Transformed, "description": "A dry run."}},
)
def transform_bank(
    context: Ctx,
    key: Key,
    bank: BankPath,
    request: TransformationRequest,
    response: Response,
    retry: IdempotencyKey = None,
) -> Transformed:
    """Put a scale on the metric of another bank or version, as the next version."""
    response.status_code = 200 if request.dry_run else 201
    return transformations.transform(context, key, bank, request, retry)
