"""Turning a calibration into the next version of its bank."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection, update

from anchorline.bank.document import Bank
from anchorline.bank.items import Item, Parameters
from anchorline.bank.scales import Prior
from anchorline.calibration.publishing import Proposal, changed_since, propose
from anchorline.calibration.result import CalibrationResult
from anchorline.errors import Conflict, Fault, quoted
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import active_version, load_version, lock_bank, store_version
from anchorline.operations.calibrations import get_bank_and_result, load_calibration
from anchorline.operations.context import Context
from anchorline.operations.events import announce
from anchorline.operations.idempotency import Receipt
from anchorline.schema import Document, Finding, Name
from anchorline.store.tables.core import calibrations

Codes = Annotated[list[Name], Field(max_length=100)]


class PublishRequest(Document):
    activate: bool = True
    """False stores the version without making it the active one."""
    accept: Codes = Field(default_factory=list)
    """The codes of findings to overrule. The audit log records them."""


class Published(Document):
    bank: str
    version: int
    active: bool
    overruled: list[Finding]
    withheld: list[Finding]
    """The items whose new parameters were left out of the bank."""


class ItemChange(Document):
    item: str
    scale: str
    before: dict[str, Any] | None
    """The item's parameters, with those for groups. Null where it has none."""
    after: dict[str, Any] | None


class Preview(Document):
    bank: str
    base_version: int
    """The active version, which the changes apply to."""
    publishable: bool
    obstacles: list[Finding]
    withheld: list[Finding]
    changes: list[ItemChange]
    priors: dict[str, Prior]
    """The scales that would take the fitted population as their scoring prior."""


def preview(context: Context, actor: Actor, calibration_id: str, accept: list[str]) -> Preview:
    """What publishing would change now, and what would stop it."""
    started, result = get_bank_and_result(context, actor, calibration_id)
    with context.read() as connection:
        version = active_version(connection, started.id)
        active = load_version(connection, started.id, version)
        stale = _staleness(connection, calibration_id, started, active, version, result)
    proposal = _propose(active, result, stale, accept)
    changes = [
        ItemChange(item=old.id, scale=old.scale, before=_parameters(old), after=_parameters(new))
        for old, new in zip(active.items, proposal.bank.items, strict=True)
        if _parameters(old) != _parameters(new)
    ]
    scales = zip(active.scales, proposal.bank.scales, strict=True)
    return Preview(
        bank=active.id,
        base_version=version,
        publishable=not proposal.obstacles,
        obstacles=proposal.obstacles,
        withheld=proposal.withheld,
        changes=changes,
        priors={new.id: new.prior for old, new in scales if old.prior != new.prior},
    )


def publish(
    context: Context,
    actor: Actor,
    calibration_id: str,
    request: PublishRequest,
    idempotency_key: str | None = None,
) -> Published:
    started, result = get_bank_and_result(context, actor, calibration_id)
    receipt = Receipt(
        actor, idempotency_key, Published, (calibration_id, request.model_dump_json())
    )

    def act() -> Published:
        with context.write() as transaction:
            connection = transaction.connection
            base = lock_bank(transaction, started.id)
            active = load_version(connection, started.id, base)
            stale = _staleness(connection, calibration_id, started, active, base, result)
            proposal = _propose(active, result, stale, request.accept)
            if proposal.obstacles:
                raise _refusal(proposal.obstacles)
            plain = _propose(active, result, stale, []) if request.accept else proposal
            raised = {(f.code, f.scale, f.message): f for f in [*plain.obstacles, *plain.withheld]}
            overruled = [finding for finding in raised.values() if finding.code in request.accept]
            version = store_version(
                transaction, actor, proposal.bank, request.activate, calibration_id
            )
            connection.execute(
                update(calibrations).filter_by(id=calibration_id).values(published_version=version)
            )
            facts = {"calibration": calibration_id, "version": version, "active": request.activate}
            waived = [f.model_dump(include={"code", "scale", "items"}) for f in overruled]
            record(transaction, actor, "bank.published", active.id, **facts, overruled=waived)
            announce(transaction, "bank.published", active.id, facts)
            published = Published(
                bank=active.id,
                version=version,
                active=request.activate,
                overruled=overruled,
                withheld=proposal.withheld,
            )
            return receipt.keep(transaction, calibration_id, published)

    return receipt.once(context, act)


def _staleness(
    connection: Connection,
    calibration_id: str,
    started: Bank,
    active: Bank,
    version: int,
    result: CalibrationResult,
) -> list[Finding]:
    """The obstacles that have come up since the job started."""
    found = [changed] if (changed := changed_since(started, active, result)) else []
    if load_calibration(connection, calibration_id).published_version == version:
        message = f"This calibration is already published, as the active version {version}."
        found.append(Finding(code="already_published", message=message, blocks_publishing=True))
    return found


def _propose(
    active: Bank, result: CalibrationResult, stale: list[Finding], accept: list[str]
) -> Proposal:
    proposal = propose(active, result, accept)
    standing = [finding for finding in stale if finding.code not in accept]
    return replace(proposal, obstacles=[*standing, *proposal.obstacles])


def _refusal(obstacles: list[Finding]) -> Conflict:
    codes = dict.fromkeys(finding.code for finding in obstacles)
    detail = f"{obstacles[0].message} To publish regardless, list {quoted(codes)} under 'accept'."
    return Conflict(obstacles[0].code, detail, [Fault(f.code, f.message) for f in obstacles])


def _parameters(item: Item) -> dict[str, Any] | None:
    return item.model_dump(include={*Parameters.model_fields, "groups"}, exclude_none=True) or None
