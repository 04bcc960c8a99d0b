"""API keys and the audit log."""

from fastapi import APIRouter, Response

from anchorline.console.rendering import go_to
from anchorline.console.visits import Paged, Posted, SignedIn
from anchorline.operations import audit, keys

router = APIRouter()


@router.get("/keys")
def list_keys(visit: SignedIn, paging: Paged) -> Response:
    listed = keys.list_keys(*visit.acting, paging)
    return visit.page("keys.html", keys=listed, model=keys.KeyRequest)


@router.post("/keys")
def create_key(visit: SignedIn, form: Posted) -> Response:
    made = keys.create_key(*visit.acting, form.options(keys.KeyRequest))
    return visit.page("secret.html", what=f"key “{made.name}”", secret=made.key, back="keys")


@router.post("/keys/{key_id}/revoke")
def revoke_key(visit: SignedIn, _: Posted, key_id: str) -> Response:
    keys.revoke_key(*visit.acting, key_id)
    return go_to("keys")


@router.get("/audit")
def audit_log(visit: SignedIn, paging: Paged) -> Response:
    return visit.page("audit.html", entries=audit.list_audit(*visit.acting, paging))
