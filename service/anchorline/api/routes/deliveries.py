"""What was sent to platforms and webhooks, and what became of it."""

from typing import Annotated

from fastapi import APIRouter, Query

from anchorline.api.inputs import Ctx, Key
from anchorline.operations import deliveries, passbacks
from anchorline.operations.deliveries import Delivery, DeliveryQuery
from anchorline.operations.paging import Page
from anchorline.operations.passbacks import OutcomeQuery, PersonOutcome

router = APIRouter(prefix="/v1/deliveries", tags=["Deliveries"])


@router.get("")
def list_deliveries(
    context: Ctx, key: Key, query: Annotated[DeliveryQuery, Query()]
) -> Page[Delivery]:
    """Passbacks and webhook messages, newest first."""
    return deliveries.list_deliveries(context, key, query)


@router.get("/{delivery}")
def get_delivery(context: Ctx, key: Key, delivery: str) -> Delivery:
    return deliveries.get_delivery(context, key, delivery)


@router.get("/{delivery}/persons")
def list_outcomes(
    context: Ctx, key: Key, delivery: str, query: Annotated[OutcomeQuery, Query()]
) -> Page[PersonOutcome]:
    """Each person's grade and what became of it, in the dataset's order."""
    return passbacks.list_outcomes(context, key, delivery, query)


@router.post("/{delivery}/retry", status_code=202)
def retry_delivery(context: Ctx, key: Key, delivery: str) -> Delivery:
    """Try again at once. Grades that were delivered are not sent again."""
    return deliveries.retry_delivery(context, key, delivery)


@router.post("/{delivery}/cancel")
def cancel_delivery(context: Ctx, key: Key, delivery: str) -> Delivery:
    return deliveries.cancel_delivery(context, key, delivery)


@router.delete("/{delivery}", status_code=204)
def delete_delivery(context: Ctx, key: Key, delivery: str) -> None:
    """Stop it, and remove it with its persons. What the other side has received stays there."""
    deliveries.delete_delivery(context, key, delivery)
