"""Requests to the service, with its problem documents raised as the product's own errors."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from anchorline.client.embedded import default_data_dir, find_service
from anchorline.errors import AnchorlineError, Fault, Invalid, Unauthorized, Unavailable, quoted

_ERRORS = {kind.status: kind for kind in AnchorlineError.__subclasses__()}
_TIMEOUT = httpx.Timeout(900, connect=10)  # A file of a million persons takes a while to read.


def route(*steps: str) -> str:
    """A path under /v1. Whatever an id holds, it stays one step."""
    return "/v1/" + "/".join(quote(step or " ", safe="").replace(".", "%2E") for step in steps)


def chosen(options: BaseModel | None) -> dict[str, Any]:
    """The options that the caller set, so that the service's defaults hold for the rest."""
    return options.model_dump(mode="json", exclude_unset=True) if options else {}


def error_of(document: Mapping[str, Any], status: int) -> AnchorlineError:
    names = [field.name for field in fields(Fault)]
    faults = [Fault(*map(fault.get, names)) for fault in document.get("faults", [])]
    error = _ERRORS.get(status, AnchorlineError)(document["code"], document["detail"], faults)
    error.status = status
    return error


class Transport:
    def __init__(self, url: str, key: str) -> None:
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Invalid("invalid_url", f"{quoted([url])} is not an http:// or https:// address.")
        if not (key.isascii() and key.isprintable() and key.strip()):
            raise Unauthorized("invalid_key", "A key is one line of printable ASCII.")
        self.url = url
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=_TIMEOUT,
            # A proxy from the environment would see the key of a service on this machine.
            trust_env=base.host not in ("127.0.0.1", "::1", "localhost"),
        )

    @classmethod
    def connect(cls, url: str | None = None, data_dir: Path | None = None) -> Self:
        """The service at `url` or of `data_dir`; else at ANCHORLINE_URL; else the embedded one.

        The key is ANCHORLINE_KEY. Failing that, the embedded service alone gets its own admin key.
        """
        if not (url or data_dir):
            url = os.environ.get("ANCHORLINE_URL")
        data_dir, key = data_dir or default_data_dir(), os.environ.get("ANCHORLINE_KEY")
        local = None if url and key else find_service(data_dir)
        if local and (url or local.url).rstrip("/") == local.url:
            url, key = local.url, key or local.key
        if not url:
            raise Unavailable(
                "no_service",
                f"No service is running on the data directory {quoted([str(data_dir)])}. Start one "
                "with 'anchorline serve', or name one with ANCHORLINE_URL and ANCHORLINE_KEY.",
            )
        if not key:
            raise Unauthorized("key_required", f"Set ANCHORLINE_KEY to a key of {quoted([url])}.")
        return cls(url, key)

    def request(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, **body: Any
    ) -> httpx.Response:
        """Any route. `body` is httpx's `json`, `content`, `files` or `headers`."""
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            answer = self._http.request(method, path, params=params, **body)
        except httpx.TransportError as error:
            detail = f"The service at {quoted([self.url])} does not answer: {error}"
            raise Unavailable("unreachable", detail) from error
        if answer.is_success:
            return answer
        if answer.headers.get("content-type") == "application/problem+json":
            raise error_of(answer.json(), answer.status_code)
        detail = f"{quoted([self.url])} answered {answer.status_code} {answer.reason_phrase}."
        raise error_of({"code": "unexpected_answer", "detail": detail}, answer.status_code)

    def _ask[Model: BaseModel](
        self,
        model: type[Model],
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        **body: Any,
    ) -> Model:
        # A newer service may answer with more fields.
        answer = self.request(method, path, query, **body)
        return model.model_validate_json(answer.content, extra="ignore")

    def _all[Model: BaseModel](
        self, model: type[Model], path: str, **query: Any
    ) -> Iterator[Model]:
        """The entries of every page of a list."""
        while True:
            page = self.request("GET", path, query).json()
            yield from (model.model_validate(entry, extra="ignore") for entry in page["items"])
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
