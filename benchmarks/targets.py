"""The speed and memory targets."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from statistics import median

import polars as pl

from anchorline.simulation import studies
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks import services
from benchmarks.agreement import THETA_GAP, effective_draws
from benchmarks.contest import Contest, Outcome, hold
from benchmarks.measure import once, timed, watching_memory
from benchmarks.peers import ERM, JAGS, PSYCHOTOOLS, PYPI_MIRT, R_MIRT, TAM, TAMS, THETA_IRT
from benchmarks.problem import Problem
from benchmarks.tables import (
    Cells,
    Disagreement,
    Run,
    Table,
    against,
    duration,
    megabytes,
    standings,
    times,
    verdict,
)
from benchmarks.traffic import Call, one_person, peak_rate, reference_routes
from benchmarks.versus import FREE_2PL, HEADINGS, contest_line, race

NATIONAL = 100_000


@cache
def _towes_fit(run: Run) -> Contest:
    return hold(Problem.of("fit", studies.towes(run.seed)), (R_MIRT, *TAMS, PYPI_MIRT))


@cache
def _national_fit(run: Run) -> Contest:
    study = studies.national(run.seed, run.persons(NATIONAL))
    return hold(Problem.of("fit", study), (PYPI_MIRT, R_MIRT, *TAMS))


def _mcmc(run: Run) -> list[Cells]:
    def seconds_a_draw(outcome: Outcome) -> float:
        return outcome.seconds / effective_draws(outcome.answer["draws"]).min()

    study = studies.pcm(run.seed, 100 if run.quick else 500)
    contest = hold(Problem.of("mcmc", study), (JAGS,))
    label = "`pcm-small`, MCMC, least effective draws a second"
    return [contest_line(label, contest, 500, seconds_a_draw, lambda cost: f"{1 / cost:,.1f}")]


def _scoring_route(run: Run) -> list[Cells]:
    label, rounds = "One 60-item score over HTTP, requests a second", 1 if run.quick else 5
    if not shutil.which("wrk"):
        return [[label, "not run: wrk is not installed"]]
    study = studies.national(run.seed, 200)
    with ExitStack() as stack:
        calls = [services.scoring_call(stack.enter_context(services.embedded()), study)]
        pythons = {"empty": sys.executable}
        if PYPI_MIRT.installation:
            pythons["mirt"] = PYPI_MIRT.installation[0]
        for path, python in pythons.items():
            url = stack.enter_context(reference_routes(python, study.truth))
            calls.append(Call(f"{url}/{path}", one_person(study)))
        own, _, *answers = (call.answer() for call in calls)
        # In turns, so that a slow spell of the machine falls on all alike.
        rates = [[peak_rate(call, 2) for call in calls] for _ in range(rounds)]
    ours, empty, *others = map(median, zip(*rates, strict=True))
    peer = f"FastAPI route that only validates the body: {empty:,.0f}"
    lines = [[label, f"{ours:,.0f}", peer, *against(ours / empty, 0.75)]]
    for mirt, answer in zip(others, answers, strict=True):
        gap = abs(answer["theta"] - own["scores"]["ability"]["theta"])
        if gap > THETA_GAP:
            raise Disagreement(f"θ differs by {gap:.3f}")
        peer = f"FastAPI route with PyPI mirt inside: {mirt:,.0f} (θ within {gap:.4f})"
        lines.append(["The same", f"{ours:,.0f}", peer, *against(ours / mirt, 4)])
    return lines


def _national_service(run: Run) -> list[Cells]:
    study = studies.national(run.seed, run.persons(NATIONAL))
    bank, data = study.bank.id, services.csv_of(study)
    with services.embedded() as service:
        service.client.create_bank(study.bank)
        ours = timed(
            lambda: services.job(service.client, bank, service.client.upload(bank, data).id)
        )
    _, fastest = standings(_national_fit(run))
    peer = f"The fastest bare fit: {duration(fastest)}" if fastest else "none installed"
    label = "`national` through HTTP: upload, job with default options, result"
    return [[label, duration(ours), peer, *against(fastest and fastest / ours, 5)]]


def _towes_service(run: Run) -> list[Cells]:
    study = studies.towes(run.seed)
    with services.embedded() as service:
        dataset = services.load(service.client, study)
        ours = timed(lambda: services.job(service.client, study.bank.id, dataset))
    mirt = [o.seconds for o, agreed in _towes_fit(run).peers if o.name == R_MIRT.name and agreed]
    peer = f"R mirt's bare fit of one scale: {duration(mirt[0])}" if mirt else "none"
    label = "`towes` through HTTP: three scales, default options, evidence, result"
    return [[label, duration(ours), peer, *against(mirt[0] / ours if mirt else None, 1)]]


def _upload(run: Run) -> list[Cells]:
    study = studies.national(run.seed, run.persons(NATIONAL))
    data = services.csv_of(study)
    with services.embedded() as service:
        service.client.create_bank(study.bank)
        jobs = partial(service.client.upload, study.bank.id, data), partial(pl.read_csv, data)
        ours, polars = map(
            median, zip(*([once(job) for job in jobs] for _ in range(7)), strict=True)
        )
    label, peer = "`national` as CSV: sent, checked and stored", "Polars, only reading it"
    return [[label, duration(ours), f"{peer}: {duration(polars)}", *against(polars / ours, 0.5)]]


TARGETS = Table(
    "targets",
    HEADINGS,
    {
        "towes": lambda run: [contest_line("`towes`, anchored, normal", _towes_fit(run), 50)],
        "towes-histogram": race(
            "`towes`, anchored, histogram",
            *("fit", studies.towes, 2689, (R_MIRT,), 40),
            population="histogram",
        ),
        "national": lambda run: [
            contest_line("`national`, anchored, normal", _national_fit(run), 30)
        ],
        "dense": race("`dense`", "fit", studies.dense, 50_000, FREE_2PL, 10),
        "mcmc": _mcmc,
        "cml": race(
            "`pcm-large`, CML with standard errors",
            *("cml", partial(studies.pcm, items=20), 5000, (PSYCHOTOOLS, ERM), 10),
        ),
        "eap": race(
            "EAP of `national`", "score", studies.national, NATIONAL, (PYPI_MIRT, THETA_IRT), 4
        ),
        "wle": race(
            "WLE of `national`",
            *("score", studies.national, NATIONAL, (PYPI_MIRT, TAM), 20),
            method="wle",
        ),
        "route": _scoring_route,
        "national-service": _national_service,
        "towes-service": _towes_service,
        "upload": _upload,
    },
)


def _growth_line(label: str, small: tuple[float, int], large: tuple[float, int]) -> Cells:
    """From seconds and peak bytes at both sizes."""
    growth = large[0] / small[0]
    return [
        label,
        f"{duration(small[0])}, {megabytes(small[1])}",
        f"{duration(large[0])}, {megabytes(large[1])}",
        times(growth),
        verdict("12× the time", growth <= 12),
        verdict("500 MB and 3 GB", small[1] < 500e6 and large[1] < 3e9),
    ]


def _sizes(run: Run) -> Iterator[SimulatedStudy]:
    return (studies.national(run.seed, run.persons(NATIONAL) * factor) for factor in (1, 10))


def _fit_growth(run: Run) -> list[Cells]:
    fits = [hold(Problem.of("fit", study), ()).ours for study in _sizes(run)]
    return [_growth_line("The bare fit", *((fit.seconds, fit.peak_bytes) for fit in fits))]


def _through_service(study: SimulatedStudy) -> list[tuple[float, int]]:
    """The upload and the job, each with the highest peak so far in any process."""
    bank, data = study.bank.id, services.csv_of(study)
    with services.embedded() as service, watching_memory(service.pid) as peak:
        client = service.client
        client.create_bank(study.bank)
        upload = median(once(lambda: client.upload(bank, data)) for _ in range(3)), peak()
        dataset = client.datasets(bank)[0].id
        return [upload, (once(lambda: services.job(client, bank, dataset)), peak())]


def _service_growth(run: Run) -> list[Cells]:
    small, large = map(_through_service, _sizes(run))
    return list(
        map(_growth_line, ("The upload", "The job with its result"), small, large, strict=True)
    )


GROWTH = Table(
    "growth",
    ("`national`", "100,000 persons", "1,000,000 persons", "Growth", "Time", "Peak memory"),
    {"fit-growth": _fit_growth, "service-growth": _service_growth},
)
