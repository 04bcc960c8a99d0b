"""Linking a bank to a separate calibration, as a new version."""

from anchorline.bank.document import BankId
from anchorline.errors import Conflict, Invalid
from anchorline.evidence.transformation import (
    Method,
    TransformationOptions,
    find_scale,
    linking_constants,
    transform_bank,
)
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import VersionNumber, get_bank, lock_bank, store_version
from anchorline.operations.context import Context
from anchorline.operations.idempotency import Receipt
from anchorline.schema import Document, Name


class Reference(Document):
    """The scale whose metric is to be reached."""

    bank: BankId | None = None
    """By default the same bank."""
    version: VersionNumber | None = None
    """By default the active one."""
    scale: Name | None = None
    """By default the one of the same id, or the bank's only one."""


class TransformationRequest(TransformationOptions):
    reference: Reference
    scale: Name | None = None
    """May be left out if the bank has only one."""
    activate: bool = True
    """False stores the version without making it the active one."""
    dry_run: bool = False
    """Give the constants, but store nothing."""


class Transformed(Document):
    bank: str
    scale: str
    method: Method
    A: float
    """θ on the reference's metric is A·θ + B."""
    B: float
    items: list[str]
    """The common items behind the constants."""
    rmsd: dict[str, float]
    """How far each one's two curves still lie apart. One that stands out has drifted."""
    D: float
    """The scale's D afterwards. It changes only if Rasch-family items are stretched."""
    reference: Reference
    base_version: int
    version: int | None
    """The new version; null after a dry run."""
    active: bool


def transform(
    context: Context,
    actor: Actor,
    bank_id: str,
    request: TransformationRequest,
    idempotency_key: str | None = None,
) -> Transformed:
    """Put a scale of the active version on the reference's metric."""
    bank, base = get_bank(context, actor, bank_id)
    receipt = Receipt(actor, idempotency_key, Transformed, (bank_id, request.model_dump_json()))

    def act() -> Transformed:
        scale, wanted = find_scale(bank, request.scale), request.reference
        other, version = get_bank(context, actor, wanted.bank or bank_id, wanted.version)
        target = find_scale(other, wanted.scale or (scale.id if len(other.scales) > 1 else None))
        itself = (other.id, version, target.id) == (bank_id, base, scale.id)
        if itself and request.method != "distribution":
            detail = "The reference is this very scale. Name another bank or version."
            raise Invalid("same_reference", detail)
        constants, rmsd = linking_constants(bank, scale, other, target, request)
        moved = transform_bank(bank, scale, constants)
        answer = Transformed(
            bank=bank_id,
            scale=scale.id,
            method=request.method,
            A=constants.A,
            B=constants.B,
            items=list(rmsd),
            rmsd=rmsd,
            D=find_scale(moved, scale.id).D,
            reference=Reference(bank=other.id, version=version, scale=target.id),
            base_version=base,
            version=None,
            active=False,
        )
        if request.dry_run:
            return answer
        with context.write() as transaction:
            if (active := lock_bank(transaction, bank_id)) != base:
                raise Conflict("bank_changed", f"The active version is now {active}, not {base}.")
            stored = store_version(transaction, actor, moved, request.activate)
            answer = answer.model_copy(update={"version": stored, "active": request.activate})
            details = answer.model_dump(exclude={"bank", "items", "rmsd"})
            record(transaction, actor, "bank.transformed", bank_id, **details)
            return receipt.keep(transaction, bank_id, answer)

    return receipt.once(context, act)
