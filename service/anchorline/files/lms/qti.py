"""QTI 2.1, 2.2 and 3.0 results: one `assessmentResult`, or a zip archive of them."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from anchorline.errors import Invalid, TooLarge, quoted
from anchorline.files.lms.attempts import AttemptRule, attempt_required, read_times
from anchorline.files.lms.quiz import Answer, Attempt, Mark, NoMark, Question, Quiz, check_size

MAX_FILES = 100_000
MAX_FILE_BYTES = 20 * 2**20
MAX_ARCHIVE_BYTES = 2**30

_ROOT = re.compile(r"\{.*/imsqti_result_v(2p1|2p2|3p0)\}assessmentResult")
_BUILT_IN = ("numAttempts", "duration")


@dataclass(frozen=True)
class _Try:
    mark: Mark
    maximum: float | None
    when: str


def read_qti(data: bytes, rule: AttemptRule | None) -> Quiz:
    maxima: dict[str, float | None] = {}
    sessions: list[tuple[str, PurePosixPath, str, dict[str, Mark]]] = []
    skipped = []
    for name, content in _files(data):
        root = _parse(name, content)
        if not _ROOT.fullmatch(root.tag):
            skipped.append(name)
            continue
        tries = _tries(name, root)
        for item, own in tries.items():
            _note_maximum(maxima, item, own, name)
        context = root.find("{*}context")
        person = "" if context is None else context.get("sourcedId", "").strip()
        when = max((one.when for own in tries.values() for one in own), default="")
        marks = {item: _counted(own, rule, item, name) for item, own in tries.items()}
        sessions.append((person, PurePosixPath(name), when, marks))
        check_size(len(sessions), len(maxima))
    if not maxima:
        detail = "There is no itemResult of a QTI 2.1, 2.2 or 3.0 assessmentResult in this file."
        raise Invalid("unknown_export", detail)
    # A result without a sourcedId goes by its file's name, and by its folder if that is shared.
    stems = Counter(path.stem for _, path, _, _ in sessions)
    attempts = [
        Attempt(
            row,
            person or (path.stem if stems[path.stem] == 1 else str(path.with_suffix(""))),
            {},
            [marks.get(item, NoMark.NOT_PRESENTED) for item in maxima],
            when,
        )
        for row, (person, path, when, marks) in enumerate(sessions, 1)
    ]
    warnings = [f"Files that hold no result were skipped: {quoted(skipped)}."] if skipped else []
    return Quiz([Question(*pair) for pair in maxima.items()], attempts, read_times, warnings)


def _files(data: bytes) -> Iterator[tuple[str, bytes]]:
    if not data.startswith(b"PK"):
        yield "candidate.xml", data
        return
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        entries = [
            entry
            for entry in archive.infolist()
            if entry.filename.lower().endswith(".xml") and "__MACOSX/" not in entry.filename
        ]
        if len(entries) > MAX_FILES or sum(e.file_size for e in entries) > MAX_ARCHIVE_BYTES:
            detail = f"An archive may hold {MAX_FILES:,} results and 1 GiB of XML at most."
            raise TooLarge("file_too_large", detail)
        for entry in sorted(entries, key=lambda entry: entry.filename):
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("it uses a compression other than deflate")
            with archive.open(entry) as member:
                yield entry.filename, member.read(MAX_FILE_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Invalid("unreadable_file", f"The zip archive cannot be read: {error}.") from None


def _parse(name: str, content: bytes) -> Element:
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge("file_too_large", f"The result {quoted([name])} is larger than 20 MiB.")
    try:
        return fromstring(content, forbid_dtd=True)
    except DefusedXmlException:
        detail = f"The result {quoted([name])} has a DTD or entities, which are not accepted."
    except (ParseError, LookupError, ValueError) as error:
        detail = f"The result {quoted([name])} is not well-formed XML: {error}."
    raise Invalid("unreadable_file", detail)


def _tries(name: str, root: Element) -> dict[str, list[_Try]]:
    tries: dict[str, list[_Try]] = {}
    for result in root.iterfind("{*}itemResult"):
        item = result.get("identifier", "").strip()
        try:
            tries.setdefault(item, []).append(_try(result))
        except ValueError as error:
            detail = f"In {quoted([name])}, the result of item {quoted([item])}: {error}."
            raise Invalid("invalid_mark", detail) from None
    return tries


def _try(result: Element) -> _Try:
    outcomes = {one.get("identifier"): one for one in result.iterfind("{*}outcomeVariable")}
    values = {name: one.findtext("{*}value", "").strip() for name, one in outcomes.items()}
    declared = outcomes["SCORE"].get("normalMaximum") if "SCORE" in outcomes else None
    maximum = _number(values.get("MAXSCORE") or declared)
    score = _number(values.get("SCORE"))
    responses = [
        one
        for one in result.iterfind("{*}responseVariable")
        if one.get("identifier") not in _BUILT_IN
    ]
    given = (v.text for one in responses for v in one.iterfind("{*}candidateResponse/{*}value"))
    answer = " ".join(text.strip() for text in given if text and text.strip())
    mark: Mark
    if result.get("sessionStatus", "final") != "final":
        mark = NoMark.UNGRADED
    elif score is None and answer:
        mark = Answer(answer)
    elif responses and not answer and not score:
        mark = NoMark.OMITTED
    else:
        mark = NoMark.UNGRADED if score is None else score
    return _Try(mark, maximum, result.get("datestamp", ""))


def _number(text: str | None) -> float | None:
    if text and not 0 <= round(abs(float(text)), 6) < 1e12:
        raise ValueError(f"{quoted([text])} is not a mark")
    return round(float(text), 6) if text else None


def _note_maximum(
    maxima: dict[str, float | None], item: str, tries: Sequence[_Try], name: str
) -> None:
    stated = {maxima.get(item), *(one.maximum for one in tries)} - {None}
    if len(stated) > 1:
        detail = f"In {quoted([name])}, item {quoted([item])} has another MAXSCORE than before."
        raise Invalid("invalid_mark", detail)
    maxima[item] = stated.pop() if stated else None


def _counted(tries: Sequence[_Try], rule: AttemptRule | None, item: str, name: str) -> Mark:
    """The mark that counts among the tries at one item in one session."""
    if len({one.mark for one in tries}) == 1:
        return tries[0].mark
    if rule is None:
        raise attempt_required(f"In {quoted([name])}, item {quoted([item])} has several results.")
    scores = [one.mark for one in tries if isinstance(one.mark, float)]
    if rule == "best" and scores:
        return max(scores)
    clocks = read_times({one.when for one in tries})
    if len(clocks) != 1:
        detail = f"In {quoted([name])}, the datestamps of item {quoted([item])} are not ISO 8601."
        raise Invalid("unreadable_date", detail)
    in_order = sorted(tries, key=lambda one: clocks[0][one.when])
    return in_order[0 if rule == "first" else -1].mark
