"""Where operations say what happened, inside the transaction that makes it so."""

from typing import Any

import structlog

from anchorline.operations.context import Transaction

log = structlog.get_logger()


def announce(transaction: Transaction, event: str, bank: str | None, data: dict[str, Any]) -> None:
    """`event` is `bank.published`, or a job's kind and end, as in `calibration.succeeded`."""
    log.debug("announced", name=event, bank=bank)
