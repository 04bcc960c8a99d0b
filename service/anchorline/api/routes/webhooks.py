"""Webhooks."""

from typing import Annotated

from fastapi import APIRouter, Body

from anchorline.api.inputs import Ctx, Key, Paged
from anchorline.operations import webhooks
from anchorline.operations.deliveries import Delivery
from anchorline.operations.paging import Page
from anchorline.operations.webhooks import NewWebhook, Subscription, Webhook

router = APIRouter(prefix="/v1/webhooks", tags=["Webhooks"])

_EXAMPLE = {"url": "https://tests.example.edu/hooks/anchorline", "events": ["bank.published"]}


@router.post("", status_code=201)
def create_webhook(
    context: Ctx, key: Key, subscription: Annotated[Subscription, Body(examples=[_EXAMPLE])]
) -> NewWebhook:
    """Have an address told of events. Its secret is in this answer and in no other."""
    return webhooks.create_webhook(context, key, subscription)


@router.get("")
def list_webhooks(context: Ctx, key: Key, paging: Paged) -> Page[Webhook]:
    return webhooks.list_webhooks(context, key, paging)


@router.get("/{webhook}")
def get_webhook(context: Ctx, key: Key, webhook: str) -> Webhook:
    return webhooks.get_webhook(context, key, webhook)


@router.post("/{webhook}/ping", status_code=202)
def ping_webhook(context: Ctx, key: Key, webhook: str) -> Delivery:
    """Send a signed message of the type `webhook.ping`."""
    return webhooks.ping_webhook(context, key, webhook)


@router.delete("/{webhook}", status_code=204)
def delete_webhook(context: Ctx, key: Key, webhook: str) -> None:
    """Its unfinished deliveries are cancelled."""
    webhooks.delete_webhook(context, key, webhook)
