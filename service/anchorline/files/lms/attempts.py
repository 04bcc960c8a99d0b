"""Which of a person's attempts counts."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

lazy import dateparser

from anchorline.errors import Fault, Invalid, quoted
from anchorline.files.lms.quiz import Attempt, Quiz, about

AttemptRule = Literal["first", "last", "best", "all"]

MAX_HOURS = 10_000  # Distinct hours in written-out dates: over a year of them.

_ALL_DIGITS = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d\d),? +(.+)")
_MINUTES = re.compile(r"(?<=\d):([0-5]\d)(?::([0-5]\d))?")


def choose(quiz: Quiz, rule: AttemptRule | None) -> list[Attempt]:
    """One attempt a person, in the file's order; under `all`, each as a person of its own."""
    by_person: dict[str, list[Attempt]] = {}
    for attempt in quiz.attempts:
        by_person.setdefault(attempt.person, []).append(attempt)
    several = {person: own for person, own in by_person.items() if len(own) > 1}
    if several and rule is None:
        raise attempt_required(f"Persons with several attempts: {about(list(several))}.")
    if rule == "all":
        chosen = [
            replace(attempt, person=f"{person}#{n}" if person in several else person)
            for person, own in by_person.items()
            for n, attempt in enumerate(own, 1)
        ]
    elif rule == "best":
        chosen = [max(own, key=lambda attempt: attempt.total) for own in by_person.values()]
    else:
        clocks = quiz.clocks({attempt.when for own in several.values() for attempt in own})
        chosen = [_by_time(own, clocks, 0 if rule == "first" else -1) for own in by_person.values()]
    return sorted(chosen, key=lambda attempt: attempt.row)


def attempt_required(cause: str) -> Invalid:
    detail = f"{cause} Say which counts, with the option 'attempt': first, last or best."
    return Invalid("attempt_required", detail)


def _by_time(own: Sequence[Attempt], clocks: Sequence[Mapping[str, Any]], place: int) -> Attempt:
    if len(own) == 1:
        return own[0]
    found = [sorted(own, key=lambda attempt: clock[attempt.when])[place] for clock in clocks]
    if len({attempt.row for attempt in found}) != 1:
        detail = (
            f"The dates of the attempts of {quoted([own[0].person])}, such as "
            f"{quoted([own[0].when])}, do not tell their order: day and month could be either "
            "way round. Upload the file as the LMS wrote it, or use attempt=best."
        )
        raise Invalid.of([Fault("unreadable_date", detail, own[0].row, person=own[0].person)])
    return found[0]


def read_times(texts: set[str]) -> list[Mapping[str, Any]]:
    """Dates in any language. Those all in digits are read day first and month first."""
    if not texts:
        return []
    reader = _TimeReader()
    if not any(_ALL_DIGITS.fullmatch(text) for text in texts):
        return [{text: reader.read(text) for text in sorted(texts)}]
    clocks: list[Mapping[str, Any]] = []
    for day_first in (True, False):
        with suppress(ValueError):
            clocks.append({text: reader.read(_spelled(text, day_first)) for text in texts})
    return clocks


def _spelled(text: str, day_first: bool) -> str:
    if not (found := _ALL_DIGITS.fullmatch(text)):
        return text
    day, month = (found[1], found[2]) if day_first else (found[2], found[1])
    date = datetime(2000 + int(found[3]) % 100, int(month), int(day))
    return f"{date:%d %B %Y} {found[4]}"


class _TimeReader:
    def __init__(self) -> None:
        self._hours: dict[str, datetime | None] = {}

    def read(self, text: str) -> datetime:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            time = self._written_out(text)
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    def _written_out(self, text: str) -> datetime:
        """Parsing takes milliseconds, so it is done once for each hour."""
        hour = _MINUTES.sub(":00", text, count=1)
        if hour not in self._hours and len(self._hours) < MAX_HOURS and len(text) < 100:
            self._hours[hour] = dateparser.parse(
                hour, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
            )
        if (time := self._hours.get(hour)) is None:
            detail = (
                f"The date {quoted([text])} cannot be read, so the order of attempts is unknown. "
                "Export in English, export one attempt a person, or use attempt=best."
            )
            raise Invalid("unreadable_date", detail)
        minutes, seconds = found.groups("0") if (found := _MINUTES.search(text)) else ("0", "0")
        return time + timedelta(minutes=int(minutes), seconds=int(seconds))
