"""Real services for the benchmarks, started as the tests start them, and the calls made on them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from anchorline.calibration.options import CalibrationOptions
from anchorline.client import Client
from anchorline.files.options import ReadOptions
from anchorline.simulation import studies
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks.traffic import Call, one_person
from tests.support.servers import Postgres, Redis
from tests.support.service import Process, Service


@dataclass(frozen=True)
class Running:
    client: Client
    key: str
    pid: int


@contextmanager
def _serving(folder: Path, *arguments: object, **settings: object) -> Iterator[Running]:
    with Service(folder, *arguments, **settings) as service:
        if "broker_url" not in settings:
            service.wait_event("worker_ready")
        with Client(service.url, service.key) as client:
            yield Running(client, service.key, service.popen.pid)


@contextmanager
def embedded(api_processes: int = 1, warm: bool = True) -> Iterator[Running]:
    """SQLite and a local worker."""
    with (
        TemporaryDirectory() as folder,
        _serving(Path(folder), "--workers", api_processes) as running,
    ):
        yield _warmed(running) if warm else running


@contextmanager
def deployed(workers: int = 1, warm: bool = True) -> Iterator[Running]:
    """PostgreSQL, Redis and Celery workers, each of which runs one job at a time."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        settings = {
            "database_url": stack.enter_context(Postgres()).new_database(),
            "broker_url": stack.enter_context(Redis()).url,
        }
        running = stack.enter_context(_serving(folder, **settings))
        for _ in range(workers):
            worker = stack.enter_context(Process(folder, "worker", job_processes=1, **settings))
            worker.wait_event("worker_ready")
        yield _warmed(running) if warm else running


def _warmed(running: Running) -> Running:
    """The first upload and the first job wait for processes to start, which has rows of its own."""
    study = studies.pcm(1)
    bank = running.client.create_bank(study.bank.model_copy(update={"id": "warming"})).id
    job(running.client, bank, running.client.upload(bank, csv_of(study)).id)
    large = studies.dense(1, 12_000)  # Only a large file is read in a process of its own.
    running.client.create_bank(large.bank.model_copy(update={"id": "warming-large"}))
    running.client.check_file("warming-large", csv_of(large))
    return running


def csv_of(study: SimulatedStudy) -> bytes:
    return study.frame.write_csv().encode()


def reading(study: SimulatedStudy) -> ReadOptions:
    return ReadOptions(adaptive=study.responses.adaptive)


def load(client: Client, study: SimulatedStudy) -> str:
    """Post the bank and upload the responses. Returns the dataset's id."""
    client.create_bank(study.bank)
    return client.upload(study.bank.id, csv_of(study), reading(study)).id


def job(client: Client, bank: str, dataset: str, **options: object) -> str:
    """From submission to the result. Returns the calibration's id."""
    calibration = client.calibrate(bank, dataset, CalibrationOptions(**options)).id
    if not all(scale.converged for scale in client.wait(calibration).scales.values()):
        raise RuntimeError("the calibration did not converge")
    return calibration


def scoring_call(running: Running, study: SimulatedStudy) -> Call:
    """Post the study's true bank under the id `known`, and give a request that scores with it."""
    running.client.create_bank(study.truth.model_copy(update={"id": "known"}))
    return Call(f"{running.client.url}/v1/banks/known/scores", one_person(study), running.key)
