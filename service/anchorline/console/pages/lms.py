"""LMS platforms, webhooks, and what has been delivered to them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from anchorline.console.rendering import go_to
from anchorline.console.visits import Paged, Posted, SignedIn
from anchorline.lms.registration import Registration
from anchorline.operations import deliveries, passbacks, platforms, webhooks
from anchorline.operations.paging import Paging

router = APIRouter()

_ALL = Paging(limit=1000)


@router.get("/lms")
def overview(visit: SignedIn, paging: Paged) -> Response:
    unlimited = visit.actor.banks is None
    listed = deliveries.list_deliveries(*visit.acting, deliveries.DeliveryQuery(**dict(paging)))
    known = platforms.list_platforms(*visit.acting, _ALL).items
    hooks = webhooks.list_webhooks(*visit.acting, _ALL).items if unlimited else []
    return visit.page(
        "lms.html",
        unlimited=unlimited,
        deliveries=listed,
        platforms=known,
        webhooks=hooks,
        names={each.id: each.name for each in known} | {each.id: each.url for each in hooks},
        registration=Registration,
        subscription=webhooks.Subscription,
    )


@router.post("/platforms")
def register_platform(visit: SignedIn, form: Posted) -> Response:
    platforms.register_platform(*visit.acting, form.options(Registration))
    return go_to("lms")


@router.post("/platforms/{platform_id}/delete")
def delete_platform(visit: SignedIn, _: Posted, platform_id: str) -> Response:
    platforms.delete_platform(*visit.acting, platform_id)
    return go_to("lms")


@router.post("/webhooks")
def create_webhook(visit: SignedIn, form: Posted) -> Response:
    made = webhooks.create_webhook(*visit.acting, form.options(webhooks.Subscription))
    return visit.page("secret.html", what="signing secret", secret=made.secret, back="lms")


@router.post("/webhooks/{webhook_id}/delete")
def delete_webhook(visit: SignedIn, _: Posted, webhook_id: str) -> Response:
    webhooks.delete_webhook(*visit.acting, webhook_id)
    return go_to("lms")


@router.post("/datasets/{dataset_id}/passback")
def send_grades(visit: SignedIn, form: Posted, dataset_id: str) -> Response:
    request = form.options(passbacks.PassbackRequest)
    return go_to("deliveries", passbacks.submit_passback(*visit.acting, dataset_id, request).id)


@router.get("/deliveries/{delivery_id}")
def show_delivery(
    visit: SignedIn, delivery_id: str, query: Annotated[passbacks.OutcomeQuery, Query()]
) -> Response:
    delivery = deliveries.get_delivery(*visit.acting, delivery_id)
    persons = None
    if delivery.kind == "passback":
        persons = passbacks.list_outcomes(*visit.acting, delivery_id, query)
    return visit.page("delivery.html", delivery=delivery, persons=persons, query=query)


@router.post("/deliveries/{delivery_id}/{step}")
def steer_delivery(
    visit: SignedIn, _: Posted, delivery_id: str, step: Literal["retry", "cancel"]
) -> Response:
    act = deliveries.retry_delivery if step == "retry" else deliveries.cancel_delivery
    act(*visit.acting, delivery_id)
    return go_to("deliveries", delivery_id)
