"""Score without pause while uploads, jobs and publishes go on: `python -m benchmarks.soak`.

It runs on PostgreSQL, Redis, a Celery worker and two API processes, with simulated data, and
fails on any error, any wrong score, or memory that keeps growing.
"""

import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import httpx
import numpy as np
import psutil
from scipy.special import log_expit, softmax

from anchorline.simulation import studies
from benchmarks.measure import occasion
from benchmarks.peers import ROOT
from benchmarks.tables import write_section
from tests.support.flow import sitting
from tests.support.servers import Postgres, Redis
from tests.support.service import Process, Service, bearer, finished, ok, submit

BANK = "/v1/banks/national"
SCORING_CLIENTS = 4
THETA_TOLERANCE = 1e-4
MEMORY_TOLERANCE = 0.05
FULL_SECONDS = 600
WARM_SECONDS = 300  # A shorter run ends while the cache of versions is still filling.


class Soak:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.study = studies.national(1, 20_000, items=120, ended_early=0)
        self.sittings = [sitting(self.study, row) for row in range(50)]
        self.stop = threading.Event()
        self.answers: Counter[tuple[int, int, float]] = Counter()
        self.errors: list[str] = []
        self.rounds = 0
        self._tally = threading.Lock()
        ok(service.http.post("/v1/banks", json=self.study.bank.model_dump(mode="json")))

    def score(self) -> None:
        with httpx.Client(base_url=self.service.url, headers=bearer(self.service.key)) as http:
            for turn in count():
                if self.stop.is_set():
                    return
                person = turn % len(self.sittings)
                try:
                    answer = ok(http.post(f"{BANK}/scores", json=self.sittings[person]))
                except (AssertionError, httpx.HTTPError) as error:
                    self.errors.append(repr(error))
                    continue
                with self._tally:
                    self.answers[
                        answer["version"], person, answer["scores"]["ability"]["theta"]
                    ] += 1

    def recalibrate(self) -> None:
        """Publish new parameters from a new sample, again and again."""
        http = self.service.http
        anchors = [item.id for item in self.study.bank.items if item.calibrated]
        for seed in count():
            if self.stop.is_set():
                return
            try:
                file = self.study.frame.sample(10_000, seed=seed).write_csv()
                dataset = ok(http.post(f"{BANK}/datasets", content=file))["id"]
                job = finished(http, submit(http, "national", dataset, anchors=anchors))["id"]
                ok(http.post(f"/v1/calibrations/{job}/publish"))
                ok(http.delete(f"/v1/datasets/{dataset}"))
                self.rounds += 1
            except (AssertionError, httpx.HTTPError) as error:
                self.errors.append(repr(error))

    def wrong_scores(self) -> int:
        banks = {
            version: ok(self.service.http.get(BANK, params={"version": version}))
            for version in {version for version, _, _ in self.answers}
        }
        return sum(
            times
            for (version, person, theta), times in self.answers.items()
            if abs(theta - _eap(banks[version], self.sittings[person])) > THETA_TOLERANCE
        )


def _eap(bank: dict[str, Any], request: dict[str, Any]) -> float:
    """The posterior mean under 2PL by brute force, from the bank's document alone."""
    (scale,), theta = bank["scales"], np.linspace(-8, 8, 801)
    log_density = -0.5 * ((theta - scale["prior"]["mean"]) / scale["prior"]["sd"]) ** 2
    for item in bank["items"]:
        if "a" in item and item["id"] in request["responses"]:
            sign = 2 * int(request["responses"][item["id"]]) - 1
            log_density += log_expit(sign * scale["D"] * item["a"] * (theta - item["b"]))
    return float(softmax(log_density) @ theta)


def _megabytes(process: Process) -> float:
    """Of a command's lasting processes: those forked for one job or file come and go."""
    total = 0
    for member in process.family():
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss * (member.cmdline() != member.parent().cmdline())
    return total / 2**20


@click.command()
@click.option("--seconds", type=click.IntRange(8), default=FULL_SECONDS, show_default=True)
def main(seconds: int) -> None:
    memory = defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        settings = {
            "database_url": stack.enter_context(Postgres()).new_database(),
            "broker_url": stack.enter_context(Redis()).url,
        }
        api = stack.enter_context(Service(folder, "--workers", 2, **settings))
        worker = stack.enter_context(Process(folder, "worker", **settings))
        worker.wait_event("worker_ready")
        soak = Soak(api)
        with ThreadPoolExecutor(SCORING_CLIENTS + 1) as pool:
            tasks = [pool.submit(f) for f in [soak.recalibrate, *[soak.score] * SCORING_CLIENTS]]
            try:
                end = time.monotonic() + seconds
                while time.monotonic() < end:
                    time.sleep(1)
                    memory["API"].append(_megabytes(api))
                    memory["Worker"].append(_megabytes(worker))
            finally:
                soak.stop.set()
        for task in tasks:
            task.result()
        wrong = soak.wrong_scores()
        if soak.errors:
            click.echo(worker.log.read_text()[-4000:], err=True)

    quarters = {name: list(map(np.median, np.array_split(mb, 4))) for name, mb in memory.items()}
    rows = {
        "Scores": f"{soak.answers.total():,}",
        "Rounds of upload, job and publish": soak.rounds,
        "Errors": len(soak.errors),
        "Wrong scores": wrong,
    }
    for name, medians in quarters.items():
        rows[f"{name} memory by quarter, MB"] = ", ".join(f"{m:.0f}" for m in medians)
    lines = [f"| In {seconds} s | |", "|---|---|", *(f"| {k} | {v} |" for k, v in rows.items())]
    click.echo(text := "\n".join([*lines, "", f"`python -m benchmarks.soak`, {occasion()}."]))
    if seconds == FULL_SECONDS:
        write_section(ROOT / "docs/benchmarks.md", "soak", text)
    growing = any(q[3] > q[2] * (1 + MEMORY_TOLERANCE) for q in quarters.values())
    if soak.errors or wrong or not soak.rounds or (growing and seconds >= WARM_SECONDS):
        raise click.ClickException(" ".join(["The soak failed.", *soak.errors[:3]]))


if __name__ == "__main__":
    main()
