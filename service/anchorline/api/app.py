"""The application: every module of `routes`, behind the gate."""

import importlib
import pkgutil
import re
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from anchorline import console
from anchorline.api import routes
from anchorline.api.gate import Gate
from anchorline.api.inputs import check_query
from anchorline.api.observer import Observer
from anchorline.api.openapi import complete_schema
from anchorline.api.problems import install_handlers
from anchorline.api.single import ShortCut, single_score_route
from anchorline.headers import WARNINGS
from anchorline.operations.context import Context
from anchorline.settings import Settings

_OPEN_PATHS = ("/docs", "/openapi.json", "/console")  # The console has a sign-in of its own.


def create_app(settings: Settings) -> FastAPI:
    """The app on a migrated database.

    A module of `routes` has a `router`, and lists in `OPEN_PATHS` any prefix that needs no key.
    """
    app = FastAPIOffline(
        title="Anchorline",
        summary="Item banks, anchored calibration and scoring by item response theory.",
        version=version("anchorline"),
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=_lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
        strict_content_type=False,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context = Context(settings)
    app.router.routes.append(single := single_score_route())
    open_paths = list(_OPEN_PATHS)
    for found in pkgutil.iter_modules(routes.__path__):
        module = importlib.import_module(f"{routes.__name__}.{found.name}")
        app.include_router(module.router, dependencies=[Depends(check_query)])
        open_paths += getattr(module, "OPEN_PATHS", ())
    install_handlers(app)
    console.install(app)
    is_open = _under_any(open_paths)

    def guarded(inner: ASGIApp) -> ASGIApp:
        inner = Gate(inner, context, is_open)
        if settings.cors_origins:
            inner = CORSMiddleware(
                inner,
                allow_origins=settings.cors_origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=[WARNINGS],
            )
        return Observer(inner)

    app.add_middleware(guarded)
    app.middleware_stack = ShortCut(app.build_middleware_stack(), single, guarded)
    app.openapi = partial(complete_schema, app, is_open)  # type: ignore[method-assign]
    return app


def _under_any(prefixes: Iterable[str]) -> Callable[[str], bool]:
    pattern = re.compile("/|({})(/.*)?".format("|".join(map(re.escape, prefixes))))
    return lambda path: pattern.fullmatch(path) is not None


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with closing(app.state.context) as context:
        context.directory.catch_up()
        if context.broker:
            context.broker.warm_up()
        stop = threading.Event()
        threading.Thread(target=context.directory.watch, args=[stop], daemon=True).start()
        yield
        stop.set()
