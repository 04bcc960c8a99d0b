"""LTI platforms, and grades sent to them."""

from typing import Annotated

from fastapi import APIRouter, Body

from anchorline.api.inputs import Ctx, IdempotencyKey, Key, Paged
from anchorline.lms.registration import Registration
from anchorline.operations import passbacks, platforms
from anchorline.operations.deliveries import Delivery
from anchorline.operations.paging import Page
from anchorline.operations.passbacks import PassbackRequest
from anchorline.operations.platforms import KeySet, Platform

router = APIRouter(tags=["LTI"])

KEY_SET_PATH = "/.well-known/jwks.json"
OPEN_PATHS = (KEY_SET_PATH,)

_CANVAS = {
    "name": "Canvas",
    "client_id": "10000000000042",
    "token_url": "https://canvas.example.edu/login/oauth2/token",
    "lineitems_url": "https://canvas.example.edu/api/lti/courses/{course}/line_items",
    "memberships_url": "https://canvas.example.edu/api/lti/courses/{course}/names_and_roles",
}
_PASSBACK = {"platform": "the id of a platform", "course": "42"}

RegistrationBody = Annotated[Registration, Body(examples=[_CANVAS])]


@router.get(KEY_SET_PATH)
def get_key_set(context: Ctx) -> KeySet:
    """The public key with which a platform checks this service's requests for tokens."""
    return platforms.get_key_set(context)


@router.post("/v1/lti/key", status_code=201)
def replace_lti_key(context: Ctx, key: Key) -> KeySet:
    """Make a new signing key and withdraw the old one. The private half is never shown."""
    return platforms.replace_key(context, key)


@router.post("/v1/lti/platforms", status_code=201)
def register_platform(context: Ctx, key: Key, registration: RegistrationBody) -> Platform:
    return platforms.register_platform(context, key, registration)


@router.get("/v1/lti/platforms")
def list_platforms(context: Ctx, key: Key, paging: Paged) -> Page[Platform]:
    return platforms.list_platforms(context, key, paging)


@router.get("/v1/lti/platforms/{platform}")
def get_platform(context: Ctx, key: Key, platform: str) -> Platform:
    return platforms.get_platform(context, key, platform)


@router.put("/v1/lti/platforms/{platform}")
def replace_platform(
    context: Ctx, key: Key, platform: str, registration: RegistrationBody
) -> Platform:
    """Correct a registration. Deliveries use it from their next try."""
    return platforms.replace_platform(context, key, platform, registration)


@router.delete("/v1/lti/platforms/{platform}", status_code=204)
def delete_platform(context: Ctx, key: Key, platform: str) -> None:
    """Its unfinished deliveries are cancelled."""
    platforms.delete_platform(context, key, platform)


@router.post("/v1/datasets/{dataset}/passbacks", status_code=202)
def submit_passback(
    context: Ctx,
    key: Key,
    dataset: str,
    request: Annotated[PassbackRequest, Body(examples=[_PASSBACK])],
    retry: IdempotencyKey = None,
) -> Delivery:
    """Score the dataset, and queue its grades for a column of the course's gradebook."""
    return passbacks.submit_passback(context, key, dataset, request, retry)
