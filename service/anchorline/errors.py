"""The errors that users see, whichever interface they call."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

MAX_FAULTS = 50


@dataclass(frozen=True)
class Fault:
    """One thing wrong with an input, and where it is. Rows count from 1, as in a spreadsheet."""

    code: str
    detail: str
    row: int | None = None
    column: str | None = None
    item: str | None = None
    booklet: str | None = None
    person: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class AnchorlineError(Exception):
    """A refusal with a stable `code` for programs and a `detail` that names the cause."""

    status = 400

    def __init__(self, code: str, detail: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(code, detail, faults)
        self.code = code
        self.detail = detail
        self.faults = tuple(faults[:MAX_FAULTS])

    def __str__(self) -> str:
        return self.detail

    def as_dict(self) -> dict[str, Any]:
        described: dict[str, Any] = {"code": self.code, "detail": self.detail}
        if self.faults:
            described["faults"] = [fault.as_dict() for fault in self.faults]
        return described


class Unauthorized(AnchorlineError):
    status = 401


class Forbidden(AnchorlineError):
    status = 403


class NotFound(AnchorlineError):
    status = 404


class Conflict(AnchorlineError):
    status = 409


class TooLarge(AnchorlineError):
    status = 413


class Invalid(AnchorlineError):
    status = 422

    @classmethod
    def of(cls, faults: Sequence[Fault]) -> Invalid:
        """The error for one or more faults, led by the first."""
        more = " Further faults are listed under 'faults'." if len(faults) > 1 else ""
        return cls(faults[0].code, faults[0].detail + more, faults)


class Unavailable(AnchorlineError):
    status = 503


def quoted(names: Iterable[str], most: int = 10) -> str:
    """Names for a message, as in `'a', 'b' and 3 more`."""
    listed = list(names)
    shown = ", ".join(repr(name[:80]) for name in listed[:most])
    return f"{shown} and {len(listed) - most} more" if len(listed) > most else shown
