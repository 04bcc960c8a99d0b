"""The service as its callers meet it: first requests, small jobs, latency and more processes."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from math import ceil

import numpy as np

from anchorline.simulation import studies
from benchmarks import services
from benchmarks.measure import once, timed
from benchmarks.tables import Cells, Run, Table, duration, times, verdict
from benchmarks.traffic import latencies, peak_rate

_MODES = {"embedded": services.embedded, "Celery": services.deployed}


def _help(run: Run) -> list[Cells]:
    command = [sys.executable, "-m", "anchorline", "--help"]
    seconds = timed(lambda: subprocess.run(command, capture_output=True, check=True))
    return [["`anchorline --help`", duration(seconds), verdict("0.3 s", seconds < 0.3)]]


def _first_requests(run: Run) -> list[Cells]:
    study, start = studies.national(run.seed, 5000), time.perf_counter()
    with services.embedded(warm=False) as service:
        seconds = {"From the command `serve` to a ready worker": time.perf_counter() - start}
        client, call = service.client, services.scoring_call(service, study)
        seconds["The first score after a start"] = once(lambda: client.score("known", call.body))
        seconds["The first upload after a start"] = once(lambda: services.load(client, study))
        client.publish(services.job(client, study.bank.id, client.datasets(study.bank.id)[0].id))
        score = partial(client.score, study.bank.id, call.body)
        seconds["The first score after a publish"] = once(score)
        seconds["A later score, through the Python client"] = timed(score)
    return [[label, duration(value), ""] for label, value in seconds.items()]


def _small_jobs(run: Run) -> list[Cells]:
    study, lines = studies.dense(run.seed, 500, items=20), []
    for mode, start in _MODES.items():
        with start(warm=False) as service:
            dataset = services.load(service.client, study)
            job = partial(services.job, service.client, study.bank.id, dataset)
            for which, seconds in ("the first job", once(job)), ("later jobs", timed(job)):
                label = f"500 × 20 from submission to result, {mode}, {which}"
                lines.append([label, duration(seconds), verdict("1 s", seconds < 1)])
    return lines


WAITS = Table(
    "waits",
    ("Wait", "Time", "Target"),
    {"help": _help, "first-requests": _first_requests, "small-jobs": _small_jobs},
)


def _latency(run: Run) -> list[Cells]:
    study, seconds = studies.national(run.seed, run.persons(100_000)), 1 if run.quick else 10
    bank, data, lines = study.bank.id, services.csv_of(study), []
    with (
        services.embedded() as service,
        ThreadPoolExecutor(2) as pool,
        # In this process it would wait for the interpreter while a job's result is parsed.
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as generator,
    ):
        client, call = service.client, services.scoring_call(service, study)
        dataset, rate = services.load(client, study), peak_rate(call, min(seconds, 5)) / 2
        upload = partial(client.upload, bank, data)
        job = partial(services.job, client, bank, dataset)
        beside = {
            "Alone": [partial(time.sleep, 0.1)],
            "While `national` is uploaded": [upload],
            "While `national` is calibrated": [job],
            "During both": [upload, job],
        }

        def keep_at(work, traffic: Future) -> None:
            while not traffic.done():
                work()

        for label, works in beside.items():
            traffic = generator.submit(latencies, call, rate, seconds)
            busy = [pool.submit(keep_at, work, traffic) for work in works]
            waits = traffic.result()
            for task in busy:
                task.result()
            lines.append([label, f"{rate:,.0f}", *map(duration, np.quantile(waits, [0.5, 0.99]))])
    return lines


LATENCY = Table(
    "latency",
    ("One 60-item score", "Requests a second", "Median", "99th percentile"),
    {"half-peak": _latency},
)


def _scaling_line(label: str, one: float, two: float, loads: tuple[int, ...]) -> Cells:
    def needed(load: int) -> str:
        """Half idle, if each further process adds what the first does; or what the second adds."""
        least = ceil(2 * load / one)
        if least > 1 and two <= one:
            return f"{least} or more"
        most = 1 + ceil((2 * load - one) / (two - one)) if least > 1 else 1
        return f"{least} to {most}" if most > least else str(least)

    sizes = ", ".join(f"{needed(load)} for {load:,}" for load in loads)
    return [label, f"{one:,.0f}", f"{two:,.0f}", times(two / one), sizes]


def _api_processes(run: Run) -> list[Cells]:
    study, rates = studies.national(run.seed, 200), []
    for processes in (1, 2):
        with services.embedded(processes) as service:
            call = services.scoring_call(service, study)
            time.sleep(2 * (processes - 1))  # Until the second process has started too.
            rates.append(peak_rate(call, 1 if run.quick else 5))
    return [_scaling_line("Scores a second, by API processes", *rates, (1000, 10_000, 50_000))]


def _celery_workers(run: Run) -> list[Cells]:
    study, jobs = studies.towes(run.seed), 2 if run.quick else 12

    def an_hour(workers: int) -> float:
        with services.deployed(workers) as service:
            client, dataset = service.client, services.load(service.client, study)

            def batch(count: int) -> None:
                for job in [client.calibrate(study.bank.id, dataset) for _ in range(count)]:
                    client.wait(job.id)

            batch(workers)
            return 3600 * jobs / once(lambda: batch(jobs))

    label = "`towes` jobs an hour, by Celery workers"
    return [_scaling_line(label, an_hour(1), an_hour(2), (1000, 10_000, 50_000))]


SCALING = Table(
    "scaling",
    ("Rate", "One", "Two", "Growth", "Processes needed (calculated)"),
    {"api-processes": _api_processes, "celery-workers": _celery_workers},
)

TABLES = (WAITS, LATENCY, SCALING)
