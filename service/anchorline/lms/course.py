"""One course on a platform: its roster (NRPS 2.0) and its gradebook (AGS 2.0)."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import httpx

from anchorline.errors import AnchorlineError
from anchorline.lms.addresses import Networks, check_same_site
from anchorline.lms.keys import SigningKey
from anchorline.lms.messages import LineItem, Member, Membership, Result, parse
from anchorline.lms.registration import Registration, for_course
from anchorline.lms.site import MAX_ANSWER_BYTES, Answer, Refused, Site
from anchorline.lms.tokens import Tokens

# Moodle compares these exactly, so no charset may follow.
SCORE = "application/vnd.ims.lis.v1.score+json"
LINE_ITEM = "application/vnd.ims.lis.v2.lineitem+json"
LINE_ITEMS = "application/vnd.ims.lis.v2.lineitemcontainer+json"
RESULTS = "application/vnd.ims.lis.v2.resultcontainer+json"
MEMBERS = "application/vnd.ims.lti-nrps.v2.membershipcontainer+json"

MAX_PAGES = 10_000
MAX_LIST_BYTES = 4 * MAX_ANSWER_BYTES
SAME_GRADE = 0.005  # Grades have two decimals.

_ABOUT_ONE_SCORE = (400, 403, 409, 422)

Posted = Literal["delivered", "superseded", "refused"]


@dataclass(frozen=True)
class Score:
    user_id: str
    grade: float
    points: float
    timestamp: datetime
    """The same at every try, so that a repeat cannot replace anything newer."""


class Course:
    def __init__(
        self, platform: Registration, course: str, key: SigningKey, allowed: Networks
    ) -> None:
        self._tokens = Tokens(platform, key, allowed)
        self._gradebook = Site(for_course(platform.lineitems_url, course), allowed)
        self._roster = Site(for_course(platform.memberships_url, course), allowed)
        self._results: dict[str, dict[str, Result]] = {}

    def close(self) -> None:
        self._gradebook.close()
        self._roster.close()

    def members(self) -> list[Member]:
        with _doing("Reading the roster"):
            pages = self._pages(self._roster, self._roster.url, MEMBERS)
            return [one for page in pages for one in parse(Membership, page, "roster").members]

    def column(self, resource_id: str, label: str, points: float) -> str:
        """The address of the column, which is made if the course lacks it."""
        site = self._gradebook
        with _doing("Finding or making the column"):
            search = site.url.copy_set_param("resource_id", resource_id)
            for page in self._pages(site, search, LINE_ITEMS):
                for found in parse(list[LineItem], page, "list of columns"):
                    if found.resource_id == resource_id:
                        return found.id
            new = {"label": label, "scoreMaximum": points, "resourceId": resource_id}
            answer = self._post(site.url, LINE_ITEM, new | {"tag": "anchorline"})
            return parse(LineItem, answer.body, "new column").id

    def post_score(self, column: str, score: Score) -> tuple[Posted, str | None]:
        """What became of the score, and the platform's words if it was not taken."""
        with _doing("Posting a score"):
            try:
                self._post(self._below(column, "scores"), SCORE, _score_message(score))
            except Refused as refusal:
                if refusal.answer.status not in _ABOUT_ONE_SCORE:
                    raise
                return self._after_refusal(column, score, refusal.answer)
        return "delivered", None

    def _after_refusal(
        self, column: str, score: Score, answer: Answer
    ) -> tuple[Posted, str | None]:
        """A conflict of timestamps is this score, posted before a crash, or a newer one.

        Where the gradebook shows neither, the student has no grade, and that must be seen.
        """
        conflict = answer.status == 409 or "timestamp" in answer.said.lower()
        held = self._result(column, score.user_id) if conflict else None
        if held is None or held.score is None:
            return "refused", answer.said
        if abs(held.score / (held.maximum or 1) * score.points - score.grade) < SAME_GRADE:
            return "delivered", None
        return "superseded", answer.said

    def _result(self, column: str, user_id: str) -> Result | None:
        if column not in self._results:
            # All at once, since not every Canvas release can filter by an LTI user id.
            pages = self._pages(self._gradebook, self._below(column, "results"), RESULTS)
            results = (one for page in pages for one in parse(list[Result], page, "results"))
            self._results[column] = {result.user_id: result for result in results}
        return self._results[column].get(user_id)

    def _below(self, column: str, name: str) -> httpx.URL:
        """A column's scores or results. Its query stays, since Moodle names the tool there."""
        url = check_same_site(column, self._gradebook.url)
        path, mark, query = url.raw_path.decode().partition("?")
        return url.copy_with(raw_path=f"{path.rstrip('/')}/{name}{mark}{query}".encode())

    def _pages(self, site: Site, url: httpx.URL, media_type: str) -> Iterator[bytes]:
        seen, size = {url}, 0
        while len(seen) <= MAX_PAGES and size <= MAX_LIST_BYTES:
            answer = self._call(site, "GET", url, {"Accept": media_type})
            yield answer.body
            if not answer.next_page:
                return
            url = check_same_site(answer.next_page, site.url)
            if url in seen:
                break
            seen.add(url)
            size += len(answer.body)
        raise AnchorlineError("answer_too_large", "The platform's pages do not come to an end.")

    def _post(self, url: httpx.URL, media_type: str, message: dict[str, Any]) -> Answer:
        headers = {"Content-Type": media_type}
        return self._call(self._gradebook, "POST", url, headers, json.dumps(message))

    def _call(
        self, site: Site, method: str, url: httpx.URL, headers: dict[str, str], content: str = ""
    ) -> Answer:
        def send(renew: bool) -> Answer:
            signed = headers | self._tokens.authorization(renew)
            return site.call(method, str(url), signed, content=content)

        try:
            return send(renew=False)
        except Refused as refusal:
            if refusal.answer.status != 401:
                raise
        return send(renew=True)


@contextmanager
def _doing(step: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        detail = f"{step}: {refusal.detail} Check that the course is open and has this tool."
        raise AnchorlineError("platform_refused", detail) from None


def _score_message(score: Score) -> dict[str, Any]:
    return {
        "userId": score.user_id,
        "scoreGiven": score.grade,
        "scoreMaximum": score.points,
        "activityProgress": "Completed",
        "gradingProgress": "FullyGraded",
        "timestamp": score.timestamp.isoformat(timespec="milliseconds"),
        # Or Canvas would use up one of the student's attempts. Other platforms ignore it.
        "https://canvas.instructure.com/lti/submission": {"new_submission": False},
    }
