"""Where operations say what happened, inside the transaction that makes it so."""

from typing import Any

from anchorline.operations.context import Transaction

# Lazy, since jobs announce their ends, and a message to a webhook is a job.
lazy from anchorline.operations.webhooks import tell_subscribers


def announce(transaction: Transaction, event: str, bank: str | None, data: dict[str, Any]) -> None:
    """`event` is `bank.published`, or a job's kind and end, as in `calibration.succeeded`."""
    tell_subscribers(transaction, event, bank, data)
