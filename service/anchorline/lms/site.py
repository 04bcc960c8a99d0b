"""HTTPS calls to one registered host, within the address rules."""

import re
import socket
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

import httpx

from anchorline.errors import AnchorlineError
from anchorline.lms.addresses import Networks, check_ip, check_same_site, parse_url

CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 30.0
MAX_ANSWER_BYTES = 32 * 2**20

# Canvas refuses calls without a User-Agent. An uncompressed answer is as large as it looks.
_HEADERS = {"User-Agent": f"Anchorline/{version('anchorline')}", "Accept-Encoding": "identity"}


class TryLater(AnchorlineError):
    """A failure that may pass."""

    def __init__(self, code: str, detail: str, retry_after: float = 0) -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after


class Refused(AnchorlineError):
    """An answer that says no. What it `said` may name a person, so it is not in the detail."""

    def __init__(self, host: str, answer: Answer) -> None:
        hint = " Redirects are not followed." if 300 <= answer.status < 400 else ""
        super().__init__("refused", f"{host} answered {answer.status}.{hint}")
        self.answer = answer


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    reason: str = ""
    next_page: str | None = None
    retry_after: float = 0

    @property
    def said(self) -> str:
        """The start of the explanation, which Moodle puts in the status line."""
        text = f"{self.status} {self.reason} {self.body[:300].decode(errors='replace')}"
        return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]


class Site:
    """Connects to the very IP address that was checked, and verifies the host's certificate."""

    def __init__(self, url: str, allowed: Networks) -> None:
        self.url = parse_url(url)
        self._allowed = allowed
        # With a transport of its own, a client ignores proxy settings.
        self._client = httpx.Client(
            transport=httpx.HTTPTransport(),
            headers=_HEADERS,
            timeout=httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS),
        )

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, url: str, headers: dict[str, str], **body: Any) -> Answer:
        """A 2xx answer. Raises TryLater, Refused, or Invalid for an address against the rules."""
        target, host = check_same_site(url, self.url), self.url.host
        try:
            with closing(self._send(method, target, headers, body)) as response:
                answer = _read(response, host)
        except (httpx.TransportError, socket.gaierror) as error:
            raise TryLater("unreachable", f"{host} {_trouble(error)}.") from None
        throttled = answer.status == 403 and "rate limit" in answer.said.lower()  # Canvas.
        if answer.status >= 500 or answer.status in (408, 425, 429) or throttled:
            raise TryLater("unavailable", f"{host} answered {answer.status}.", answer.retry_after)
        if answer.status >= 300:
            raise Refused(host, answer)
        return answer

    @cached_property
    def _ips(self) -> list[str]:
        found = socket.getaddrinfo(self.url.raw_host.decode(), None, type=socket.SOCK_STREAM)
        ips = [str(address[0]) for *_, address in found]
        for ip in ips:
            check_ip(self.url.host, ip, self._allowed)
        return ips

    def _send(
        self, method: str, url: httpx.URL, headers: dict[str, str], body: dict[str, Any]
    ) -> httpx.Response:
        while True:
            request = self._client.build_request(
                method,
                url.copy_with(host=self._ips[0]),
                headers=headers | {"Host": url.netloc.decode()},
                extensions={"sni_hostname": url.raw_host.decode()},
                **body,
            )
            try:
                return self._client.send(request, stream=True)
            except httpx.ConnectError, httpx.ConnectTimeout:
                if len(self._ips) == 1:
                    raise
                del self._ips[0]


def seconds_to_wait(retry_after: str) -> float:
    """The Retry-After header, which is a number of seconds or a date. 0 if it is neither."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    return 0


def _read(response: httpx.Response, host: str) -> Answer:
    deadline = time.monotonic() + ANSWER_SECONDS
    body = bytearray()
    for piece in response.iter_raw():
        body += piece
        if len(body) > MAX_ANSWER_BYTES:
            detail = f"{host} answered with more than {MAX_ANSWER_BYTES // 2**20} MiB."
            raise AnchorlineError("answer_too_large", detail)
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("The answer is too slow.")
    return Answer(
        response.status_code,
        bytes(body),
        response.reason_phrase,
        response.links.get("next", {}).get("url"),
        seconds_to_wait(response.headers.get("Retry-After", "")),
    )


def _trouble(error: Exception) -> str:
    """In our own words, since a library's message may quote a header."""
    if isinstance(error, socket.gaierror):
        return "was not found in the DNS"
    if isinstance(error, httpx.TimeoutException):
        return "did not answer in time"
    if reason := re.search(r"certificate verify failed: (.+?)\.? \(_ssl", str(error)):
        return f"has a certificate that is not trusted ({reason[1]})"
    return "could not be reached, or broke off"
