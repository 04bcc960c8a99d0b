"""A request that is retried with the same Idempotency-Key makes one object."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import timedelta

from pydantic import BaseModel
from sqlalchemy import delete, exc, insert, select

from anchorline.errors import Conflict, Invalid
from anchorline.operations.access import Actor
from anchorline.operations.context import Context, Transaction
from anchorline.store.columns import now
from anchorline.store.tables.core import receipts

KEPT_FOR = timedelta(days=7)


class Receipt[Answer: BaseModel]:
    """The answer to one request, kept in the transaction that carries the request out."""

    def __init__(
        self, actor: Actor, key: str | None, answer: type[Answer], request: Sequence[str | bytes]
    ) -> None:
        self._answer = answer
        self._identity = None if key is None else {"key_id": actor.id, "idempotency_key": key}
        self._fingerprint = "" if key is None else _fingerprint([answer.__name__, *request])

    def once(self, context: Context, act: Callable[[], Answer]) -> Answer:
        """The earlier answer if there is one. Otherwise `act`, which must call `keep`."""
        if earlier := self._find(context):
            return earlier
        try:
            return act()
        except exc.IntegrityError, Conflict:
            # The same request may have been running beside this one, and committed first.
            if earlier := self._find(context):
                return earlier
            raise

    def keep(self, transaction: Transaction, subject: str, answer: Answer) -> Answer:
        if self._identity:
            connection = transaction.connection
            connection.execute(delete(receipts).where(receipts.c.created_at < now() - KEPT_FOR))
            connection.execute(
                insert(receipts).values(
                    **self._identity,
                    fingerprint=self._fingerprint,
                    subject=subject,
                    answer=answer.model_dump_json(),
                    created_at=now(),
                )
            )
        return answer

    def _find(self, context: Context) -> Answer | None:
        if not self._identity:
            return None
        with context.read() as connection:
            row = connection.execute(select(receipts).filter_by(**self._identity)).first()
        if row and row.fingerprint != self._fingerprint:
            raise Invalid(
                "idempotency_key_reused", "This Idempotency-Key was used for a different request."
            )
        return self._answer.model_validate_json(row.answer) if row else None


def forget_receipts(transaction: Transaction, subject: str) -> None:
    transaction.connection.execute(delete(receipts).filter_by(subject=subject))


def _fingerprint(parts: Sequence[str | bytes]) -> str:
    digests = [hashlib.sha256(p.encode() if isinstance(p, str) else p).digest() for p in parts]
    return hashlib.sha256(b"".join(digests)).hexdigest()
