"""The service under test: as real processes, or inside the test's own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count

import httpx
import psutil

from tests.support.servers import wait_for

ADMIN_KEY = "the-admin-key-of-the-tests"
ANCHORLINE = (sys.executable, "-m", "anchorline")
_numbers = count(1)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def environment(**settings):
    """This process's environment with only the given settings, as in `lease_seconds=2`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ANCHORLINE_")}
    return kept | {f"ANCHORLINE_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """An `anchorline` command, run in `folder` and logging to a file there."""

    def __init__(self, folder, *arguments, program=ANCHORLINE, **settings):
        self.log = folder / f"{arguments[0]}-{next(_numbers)}.log"
        with self.log.open("w") as log:
            self.popen = psutil.Popen(
                [*program, *map(str, arguments)],
                cwd=folder,
                env=environment(**settings),
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()

    def events(self, name, **fields):
        lines = self.log.read_text().splitlines()
        found = [json.loads(line) for line in lines if line[:1] == "{" and line[-1:] == "}"]
        return [event for event in found if (fields | {"event": name}).items() <= event.items()]

    def wait_event(self, name, **fields):
        def found():
            alive = self.popen.poll() is None
            events = self.events(name, **fields)
            assert events or alive, self.log.read_text()
            return events

        return wait_for(found, pause=0.005)[-1]

    def family(self):
        """The process and its descendants."""
        with suppress(psutil.NoSuchProcess):
            return [self.popen, *self.popen.children(recursive=True)]
        return []

    def kill_all(self):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.popen.wait()


class Service(Process):
    """`anchorline serve` on a free port. Inside `with`, `.http` is a client with the admin key.

    With `admin_key=""` the service makes its own key, as when nothing is configured.
    """

    def __init__(self, folder, *arguments, admin_key=ADMIN_KEY, **settings):
        self.data_dir = folder / "anchorline-data"
        self.key = admin_key
        super().__init__(folder, "serve", "--port", 0, *arguments, admin_key=admin_key, **settings)

    def __enter__(self):
        try:
            self.url = self.wait_event("listening")["url"]
            self.key = self.key or (self.data_dir / "admin.key").read_text().strip()
            self.http = httpx.Client(base_url=self.url, headers=bearer(self.key), timeout=60)
            ok(self.http.get("/readyz"))
        except BaseException as error:
            self.kill_all()
            error.add_note(self.log.read_text())
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill_all()


@contextmanager
def local_service(folder, **settings):
    """A test client with the admin key, on an app in this process. `run_jobs` is its worker."""
    from starlette.testclient import TestClient

    from anchorline.api.app import create_app
    from anchorline.operations.keys import install_first_key
    from anchorline.settings import Settings
    from anchorline.store.migrate import migrate

    chosen = {"admin_key": ADMIN_KEY, "database_url": None, "broker_url": None} | settings
    app = create_app(Settings(data_dir=folder, **chosen))
    migrate(app.state.context.database)
    install_first_key(app.state.context)
    with TestClient(app, headers=bearer(ADMIN_KEY)) as client:
        yield client


def run_jobs(client):
    """Run every due job of a `local_service`, here and now."""
    from anchorline.operations import jobs
    from anchorline.operations.handlers import find_handlers
    from anchorline_workers.attempt import execute

    context = client.app.state.context
    while job_id := jobs.next_due(context):
        job = jobs.claim(context, job_id)
        execute(context, job, find_handlers()[job.kind], lambda _: None)


@contextmanager
def running_job(worker, job, attempt=1):
    """Hold a job in mid-run by stopping its process, which uses no CPU meanwhile."""
    process = psutil.Process(worker.wait_event("job_started", job=job, attempt=attempt)["pid"])
    process.suspend()
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def ok(response, status=None):
    """The JSON of an answer that must have succeeded."""
    assert response.status_code == status if status else response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status, code=None):
    """The problem document of an answer that must have been refused."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert code in (None, problem["code"]), problem
    return problem


def post_study(http, study, bank_id):
    """Post a simulated study's bank under a new id, upload its responses, and give the dataset."""
    ok(http.post("/v1/banks", json=study.bank.model_dump(mode="json") | {"id": bank_id}), 201)
    upload = http.post(f"/v1/banks/{bank_id}/datasets", content=study.frame.write_csv())
    return ok(upload, 201)["id"]


def submit(http, bank_id, dataset, **options):
    answer = http.post(f"/v1/banks/{bank_id}/calibrations", json={"dataset": dataset, **options})
    return ok(answer, 202)["id"]


def finished(http, job):
    """A calibration's state, once a worker has brought it to an end."""

    def ended():
        state = ok(http.get(f"/v1/calibrations/{job}"))
        return state["status"] not in ("queued", "running") and state

    return wait_for(ended, pause=0.05)
