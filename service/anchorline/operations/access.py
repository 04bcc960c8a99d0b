"""Who is acting, and what they may do."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, true

from anchorline.errors import Forbidden, quoted

Role = Literal["score", "admin"]


@dataclass(frozen=True)
class Actor:
    """The key behind a request."""

    id: str
    name: str
    role: Role
    banks: frozenset[str] | None = None
    """None for a key that is not limited to banks."""

    def require_bank(self, bank: str) -> None:
        if self.banks is not None and bank not in self.banks:
            raise Forbidden("bank_forbidden", f"This key is not for bank {quoted([bank])}.")

    def require_admin(self, bank: str | None = None) -> None:
        if self.role != "admin":
            raise Forbidden("admin_required", "This key can only score. Use an admin key.")
        if bank is not None:
            self.require_bank(bank)

    def require_full_admin(self) -> None:
        self.require_admin()
        if self.banks is not None:
            raise Forbidden("bank_forbidden", "This needs an admin key that has no bank limit.")

    def administers(self, bank: ColumnElement[Any]) -> ColumnElement[bool]:
        """The condition that keeps a list to this admin's banks."""
        self.require_admin()
        return true() if self.banks is None else bank.in_(self.banks)


def digest_of(secret: str) -> str:
    """Keys are 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()
