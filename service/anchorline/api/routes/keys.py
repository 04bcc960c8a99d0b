"""API keys and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Body, Query

from anchorline.api import examples
from anchorline.api.inputs import Ctx, Key, Paged
from anchorline.bank.document import BankId
from anchorline.operations import audit, keys
from anchorline.operations.audit import AuditEntry
from anchorline.operations.keys import KeyInfo, KeyRequest, NewKey
from anchorline.operations.paging import Page, Paging

router = APIRouter(prefix="/v1", tags=["Access"])


class AuditQuery(Paging):
    bank: BankId | None = None


@router.post("/keys", status_code=201)
def create_key(
    context: Ctx, key: Key, request: Annotated[KeyRequest, Body(examples=[examples.KEY])]
) -> NewKey:
    """Make a key. Its secret is in this answer and nowhere else."""
    return keys.create_key(context, key, request)


@router.get("/keys")
def list_keys(context: Ctx, key: Key, paging: Paged) -> Page[KeyInfo]:
    return keys.list_keys(context, key, paging)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(context: Ctx, key: Key, key_id: str) -> None:
    """Every API process refuses the key within a second."""
    keys.revoke_key(context, key, key_id)


@router.get("/audit")
def list_audit(context: Ctx, key: Key, query: Annotated[AuditQuery, Query()]) -> Page[AuditEntry]:
    """Who changed, published or overruled what, newest first."""
    return audit.list_audit(context, key, query, query.bank)
