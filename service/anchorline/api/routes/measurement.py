"""A bank's item map and information."""

from typing import Annotated

from fastapi import APIRouter, Query

from anchorline.api.inputs import BankPath, Ctx, Key
from anchorline.operations import measurement
from anchorline.operations.banks import VersionNumber
from anchorline.operations.measurement import BankInformation, BankItemMap

router = APIRouter(prefix="/v1/banks", tags=["Evidence"])


@router.get("/{bank}/item-map")
def get_item_map(
    context: Ctx,
    key: Key,
    bank: BankPath,
    version: VersionNumber | None = None,
    response_probability: Annotated[
        float | None, Query(gt=0, lt=1, description="By default each scale's own.")
    ] = None,
) -> BankItemMap:
    """Each item's place on the reported scale."""
    return measurement.get_item_map(context, key, bank, version, response_probability)


@router.get("/{bank}/information")
def get_information(
    context: Ctx, key: Key, bank: BankPath, version: VersionNumber | None = None
) -> BankInformation:
    """Test information and standard error along the reported scale, also for each booklet."""
    return measurement.get_information(context, key, bank, version)
