"""Further calibration and scoring paths on arrays, each beside the peers that offer it."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from anchorline.simulation import studies
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks import workloads
from benchmarks.contest import Contest, Outcome, hold
from benchmarks.peers import PYPI_MIRT, R_MIRT, SQUAREM, TAM, TAMS, THETA_IRT, Program
from benchmarks.problem import Problem, Task
from benchmarks.tables import Cells, Run, Table, against, duration, standings

HEADINGS = ("Job", "Anchorline", "Peers", "Ratio to the fastest", "Target")


def contest_line(
    label: str,
    contest: Contest,
    target: float,
    cost: Callable[[Outcome], float] = attrgetter("seconds"),
    show: Callable[[float], str] = duration,
) -> Cells:
    ours, (described, least) = cost(contest.ours), standings(contest, cost, show)
    return [label, show(ours), described, *against(least and least / ours, target)]


def race(
    label: str,
    task: Task,
    study: Callable[..., SimulatedStudy],
    persons: int,
    peers: Sequence[Program],
    target: float = 2,
    **options,
) -> Callable[[Run], list[Cells]]:
    """The row for one job. `options` are those of a `Problem`."""

    def measure(run: Run) -> list[Cells]:
        contest = hold(Problem.of(task, study(run.seed, run.persons(persons)), **options), peers)
        return [contest_line(label, contest, target)]

    return measure


def _test_of(items: int, *models: str) -> Callable[..., SimulatedStudy]:
    return partial(studies.dense, items=items, models=models)


FREE_2PL = (SQUAREM, PYPI_MIRT, THETA_IRT, *TAMS, R_MIRT)
EAP = (PYPI_MIRT, THETA_IRT)

VERSUS = Table(
    "versus",
    HEADINGS,
    {
        "small": race("2PL, 300 × 5", "fit", _test_of(5, "2pl"), 300, FREE_2PL),
        "short": race("2PL, 100,000 × 8", "fit", _test_of(8, "2pl"), 100_000, FREE_2PL),
        "class": race("2PL, 1,000 × 20", "fit", _test_of(20, "2pl"), 1000, FREE_2PL),
        "errors": race(
            "2PL with standard errors, 10,000 × 50",
            *("fit", _test_of(50, "2pl"), 10_000, FREE_2PL),
            standard_errors=True,
        ),
        "3pl": race(
            "3PL, 10,000 × 30",
            "fit",
            _test_of(30, "3pl"),
            10_000,
            (SQUAREM, PYPI_MIRT, THETA_IRT, R_MIRT),
        ),
        "graded": race(
            "Graded, 10,000 × 30", "fit", _test_of(30, "grm"), 10_000, (SQUAREM, PYPI_MIRT, R_MIRT)
        ),
        "partial-credit": race(
            "Partial credit by EM, 10,000 × 30",
            *("fit", partial(studies.pcm, items=30), 10_000, (*TAMS, R_MIRT)),
        ),
        "mixed": race(
            "2PL, GPCM and graded mixed, 10,000 × 30",
            *("fit", _test_of(30, "2pl", "gpcm", "grm"), 10_000, (PYPI_MIRT, R_MIRT)),
        ),
        "groups": race(
            "2PL in 30 groups, 15,000 × 30",
            *("fit", workloads.groups, 15_000, (TAM, PYPI_MIRT, R_MIRT)),
        ),
        "adaptive": race(
            "Anchored 2PL, adaptive, 10,000 × 30 of 200",
            *("fit", workloads.adaptive, 10_000, (PYPI_MIRT, R_MIRT, TAM)),
        ),
        "small-eap": race("EAP, 30 × 5", "score", _test_of(5, "2pl"), 30, EAP),
        "short-eap": race("EAP, 100,000 × 8", "score", _test_of(8, "2pl"), 100_000, EAP),
        "complete-eap": race("EAP, 10,000 × 30", "score", _test_of(30, "2pl"), 10_000, EAP),
        "3pl-eap": race("EAP, 3PL, 50,000 × 30", "score", _test_of(30, "3pl"), 50_000, EAP),
        "graded-eap": race(
            "EAP, graded, 50,000 × 30", "score", _test_of(30, "grm"), 50_000, (PYPI_MIRT,)
        ),
        "adaptive-eap": race(
            "EAP, adaptive, 50,000 × 30 of 200", "score", workloads.adaptive, 50_000, EAP
        ),
        "map": race(
            "MAP of `national`",
            *("score", studies.national, 100_000, (PYPI_MIRT, THETA_IRT)),
            method="map",
        ),
        # The peers' EAP grids are too coarse to agree on a test this long.
        "long-wle": race(
            "WLE, 2,000 × 2,000",
            *("score", _test_of(2000, "2pl"), 2000, (PYPI_MIRT, TAM)),
            method="wle",
        ),
    },
)
