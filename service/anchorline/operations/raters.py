"""Agreement between raters, and attaching it to a calibration."""

from sqlalchemy import Connection

from anchorline.bank.document import Bank
from anchorline.errors import Invalid, NotFound
from anchorline.evidence.raters import RaterAgreement, rater_agreement
from anchorline.evidence.ratings import RatingOptions, read_ratings
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.banks import get_bank, lock_bank
from anchorline.operations.calibrations import get_calibration
from anchorline.operations.context import Context
from anchorline.operations.offload import offload, presumed_size
from anchorline.store.blobs import delete_blob, get_blob, put_blob

_BLOB = "raters"


class RaterAnswer(RaterAgreement):
    warnings: list[str]


def compare_raters(
    context: Context,
    actor: Actor,
    bank_id: str,
    data: bytes,
    options: RatingOptions,
    calibration_id: str | None = None,
) -> RaterAnswer:
    """With a calibration, the statistics replace any that it had. The ratings are never stored."""
    bank, _ = get_bank(context, actor, bank_id)
    if (
        calibration_id is not None
        and get_calibration(context, actor, calibration_id).bank != bank_id
    ):
        raise Invalid("wrong_bank", f"Calibration {calibration_id!r} belongs to another bank.")
    found, warnings = offload(_compare, presumed_size(data), context, bank, data, options)
    if calibration_id is not None:
        with context.write() as transaction:
            lock_bank(transaction, bank_id)
            delete_blob(transaction.connection, calibration_id, _BLOB)
            put_blob(
                transaction.connection, calibration_id, _BLOB, found.model_dump_json().encode()
            )
            record(transaction, actor, "raters.attached", bank_id, calibration=calibration_id)
    return RaterAnswer(**dict(found), warnings=warnings)


def get_raters(context: Context, actor: Actor, calibration_id: str) -> RaterAgreement:
    get_calibration(context, actor, calibration_id)
    with context.read() as connection:
        found = attached_raters(connection, calibration_id)
    if found is None:
        raise NotFound("no_rater_agreement", "No rater agreement is attached to this calibration.")
    return found


def attached_raters(connection: Connection, calibration_id: str) -> RaterAgreement | None:
    stored = get_blob(connection, calibration_id, _BLOB)
    return RaterAgreement.model_validate_json(stored) if stored else None


def _compare(
    _context: Context, bank: Bank, data: bytes, options: RatingOptions
) -> tuple[RaterAgreement, list[str]]:
    ratings, warnings = read_ratings(data, bank, options)
    return rater_agreement(bank, ratings), warnings
