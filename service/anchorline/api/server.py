"""The processes of `anchorline serve`: the API's and, without a broker, a worker."""

import gc
import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryDirectory

import structlog
import uvicorn
from uvicorn.supervisors import Multiprocess
lazy from fastapi import FastAPI
lazy from threadpoolctl import threadpool_limits

from anchorline.logs import configure_logs
from anchorline.operations.context import Context
from anchorline.operations.keys import install_first_key
from anchorline.settings import Settings
lazy from anchorline.api.app import create_app
lazy from anchorline.operations.offload import start_offloading

WORKER_COMMAND = [sys.executable, "-P", "-m", "anchorline_workers"]
# Started by its script, the service would import the command line again in each process.
_PRELOAD = ["anchorline.operations.preload", "anchorline.api.routes.scores", "anchorline.cli"]

log = structlog.get_logger()


def run_service(settings: Settings, host: str, port: int, processes: int) -> None:
    """Serve from a migrated database until SIGTERM or SIGINT."""
    configure_logs(settings.log_level)
    config = uvicorn.Config(
        f"{__name__}:load_app",
        factory=True,
        workers=processes,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_worker_healthcheck=60,
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises them again after draining.
        signal.signal(number, lambda *_: sys.exit(0))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server((host, port), family=family))
        url = _local_url(listener)
        _show_first_key(settings)
        if not settings.broker_url:
            stack.enter_context(_embedded_worker())
            stack.enter_context(_published_address(settings, url))
        log.info("listening", url=url, console=f"{url}/console", docs=f"{url}/docs")
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(TemporaryDirectory())
            Multiprocess(config, [listener]).run()


def load_app() -> FastAPI:
    """Called by Uvicorn in each API process."""
    gc.disable()
    settings = Settings()
    configure_logs(settings.log_level)
    sys.setswitchinterval(0.0005)  # A score waits this long for each thread that runs Python.
    if parent := multiprocessing.parent_process():

        def stop_with_parent() -> None:
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_with_parent, daemon=True).start()
    app = create_app(settings)
    threadpool_limits(1)  # It reaches only a BLAS that is loaded, as the app's now is.
    start_offloading(app.state.context, _PRELOAD)
    gc.freeze()  # Or every full collection would hold up scores while it walks all that is loaded.
    gc.enable()
    return app


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _show_first_key(settings: Settings) -> None:
    with closing(Context(settings)) as context:
        if secret := install_first_key(context):
            path = settings.data_dir / "admin.key"
            print(f"Admin key (shown once, and kept in {path}): {secret}", flush=True)


@contextmanager
def _published_address(settings: Settings, url: str) -> Iterator[None]:
    """Let the command line find the service."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = settings.data_dir / "server.json"
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps({"url": url, "pid": os.getpid()}))
    draft.replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def _embedded_worker() -> Iterator[None]:
    """Keep a worker running. It stops when its input closes, however this process ends."""
    reader, writer = os.pipe()
    stopping = threading.Event()

    def keep_running() -> None:
        while True:
            code = subprocess.call([*WORKER_COMMAND, "--embedded"], stdin=reader)
            if stopping.wait(1):
                return
            log.warning("worker_restarted", exit_code=code)

    keeper = threading.Thread(target=keep_running)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        os.close(writer)
        keeper.join()
        os.close(reader)
