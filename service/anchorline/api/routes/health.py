"""Probes and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from anchorline.api.inputs import Ctx
from anchorline.api.observer import render_metrics
from anchorline.schema import Document
from anchorline.store.database import unreachable

router = APIRouter(tags=["Service"])
OPEN_PATHS = ("/healthz", "/readyz")


class Health(Document):
    status: str = "ok"


@router.get("/", include_in_schema=False)
async def home() -> Response:
    return RedirectResponse("/console")


@router.get("/healthz")
async def alive() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
def ready(context: Ctx) -> Health:
    """The process can score. `degraded`: from memory only, as the database does not answer."""
    directory = context.directory
    directory.catch_up()
    if not directory.cut_off:
        return Health()
    if not directory.usable(context.settings.stale_active_seconds):
        raise unreachable()
    return Health(status="degraded")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(context: Ctx) -> Response:
    """Prometheus metrics, summed over this server's API processes. Any key may read them."""
    return Response(render_metrics(context), media_type=CONTENT_TYPE_PLAIN_0_0_4)
