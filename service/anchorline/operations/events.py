"""Where operations say what happened, inside the transaction that makes it so."""

from typing import Any

from anchorline.operations.context import Transaction


def announce(transaction: Transaction, event: str, bank: str | None, data: dict[str, Any]) -> None:
    """`event` is `bank.published`, or a job's kind and end, as in `calibration.succeeded`."""
    # Jobs announce their ends, and a message to a webhook is a job: the import would be circular.
    from anchorline.operations.webhooks import tell_subscribers

    tell_subscribers(transaction, event, bank, data)
