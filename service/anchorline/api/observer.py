"""Request ids, request logs and metrics."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from http import HTTPMethod

import structlog
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from anchorline.api.gate import header
from anchorline.api.problems import problem
from anchorline.errors import Unavailable
from anchorline.operations import jobs
from anchorline.operations.context import Context

_REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_METHODS = frozenset(HTTPMethod)
_QUIET_ROUTES = frozenset(
    {"/v1/banks/{bank}/scores", "/v1/calibrations/{calibration}", "/healthz", "/readyz", "/metrics"}
)
_DURATIONS = Histogram(
    "anchorline_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30),
    registry=None,
)
_durations = cache(_DURATIONS.labels)

log = structlog.get_logger()
_LOGGER = logging.getLogger(__name__)  # The one under `log`, and much quicker to ask.


class Observer:
    """Logs a route's pattern and never its query or body, which may name persons."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        request_id = header(scope, b"x-request-id")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = os.urandom(8).hex()
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            status = 499
        except Exception as error:
            log.error("request_error", request_id=request_id, exc_info=error)
            if not status:
                detail = f"The service failed. Its log has details, under request {request_id}."
                await problem(500, "internal_error", detail)(scope, receive, send_with_id)
        _record(scope, request_id, status, time.perf_counter() - started)


def _record(scope: Scope, request_id: str, status: int, seconds: float) -> None:
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    _durations(method, route, status).observe(seconds)
    level = logging.DEBUG if status == 200 and route in _QUIET_ROUTES else logging.INFO
    if not _LOGGER.isEnabledFor(level):
        return
    log.log(
        level,
        "request",
        request_id=request_id,
        method=method,
        route=route,
        status=status,
        milliseconds=round(1000 * seconds, 1),
        key_id=getattr(scope.get("actor"), "id", None),
    )


class _Jobs(Collector):
    """Read from the database at each scrape, and so the same from every process."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        up = False
        with suppress(Unavailable):
            counts, wait = jobs.census(self._context)
            up = True
            family = GaugeMetricFamily("anchorline_jobs", "Jobs.", labels=["kind", "status"])
            for labels, count in counts.items():
                family.add_metric(labels, count)
            yield family
            yield GaugeMetricFamily("anchorline_job_wait_seconds", "The longest wait now.", wait)
        yield GaugeMetricFamily("anchorline_database_up", "Whether the database answers.", up)


def render_metrics(context: Context) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_DURATIONS)
    registry.register(_Jobs(context))
    return generate_latest(registry)
