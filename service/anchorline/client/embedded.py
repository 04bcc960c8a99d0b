"""The embedded service on this machine: finding a running one, and starting one for a while."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from anchorline.errors import Unavailable

_START_SECONDS = 60


@dataclass(frozen=True)
class Service:
    url: str
    pid: int
    key: str | None = field(repr=False)
    """The first admin key, where it is known."""


def default_data_dir() -> Path:
    return Path(os.environ.get("ANCHORLINE_DATA_DIR") or "anchorline-data")


def find_service(data_dir: Path) -> Service | None:
    """The service that uses this data directory, if it is running."""
    try:
        announced = json.loads((data_dir / "server.json").read_text())
        # A killed service leaves its file behind, and another program may have its port by now.
        os.kill(announced["pid"], 0)
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return None
    saved = data_dir / "admin.key"
    key = saved.read_text().strip() if saved.exists() else os.environ.get("ANCHORLINE_ADMIN_KEY")
    return Service(announced["url"], announced["pid"], key)


@contextmanager
def serving(data_dir: Path, *options: str) -> Iterator[Service]:
    """Run `anchorline serve` on a free port, with its own SQLite database and worker."""
    elsewhere = ("ANCHORLINE_DATABASE_URL", "ANCHORLINE_BROKER_URL")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    command = [sys.executable, "-P", "-m", "anchorline", "serve", "--port", "0", *options]
    command += ["--data-dir", str(data_dir)]
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=log
        ) as process,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (service := find_service(data_dir)) or service.pid != process.pid:
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise Unavailable("service_not_started", f"The service did not start. {said}")
                time.sleep(0.02)
            yield service
        finally:
            process.terminate()
