"""Times programs on one problem, one at a time.

A program loads the problem and prints `@ready`. For each line that it then reads it does the job,
writes `answer.json` and prints `@` and the seconds that the job alone took.
"""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from math import inf
from operator import attrgetter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.agreement import Agreement, compare
from benchmarks.measure import peak_memory, wants_more
from benchmarks.peers import OURS, ROOT, Program
from benchmarks.problem import Problem

LONGEST = 120.0
# A peer is stopped when it has taken this much longer than the fastest peer, and is not quick.
SLOWER, QUICK = 1.2, 5.0
TURN = 0.2  # A program runs again and again until its turn has lasted this long.


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float
    """The median of the runs; or the time after which the program was stopped."""
    answer: dict | None = None
    """None if it was stopped or failed."""
    peak_bytes: int = 0
    failure: str | None = None


@dataclass(frozen=True)
class Contest:
    ours: Outcome
    peers: list[tuple[Outcome, Agreement | None]]


def hold(problem: Problem, peers: Sequence[Program]) -> Contest:
    """Ours, then each installed peer. List the peer that is likely to be fastest first.

    A shared machine's speed changes within seconds. Ours therefore takes turns with each peer, and
    its time is that of its turns beside the fastest.
    """
    with TemporaryDirectory() as name:
        folder = Path(name)
        problem.write(folder)
        with _started(OURS, folder) as process:
            ours = _time(OURS, process, folder, LONGEST)[0]
            if ours.answer is None:
                raise RuntimeError(ours.failure or f"no answer within {LONGEST:.0f} s")
            entries, fastest = [], inf
            for peer in filter(attrgetter("installation"), peers):
                limit = min(LONGEST, max(QUICK, SLOWER * fastest))
                with _started(peer, folder) as own:
                    outcome, beside = _time(peer, own, folder, limit, process)
                agreement = outcome.answer and compare(problem, ours.answer, outcome.answer)
                entries.append((outcome, agreement))
                if agreement and agreement.same and outcome.seconds < fastest:
                    ours, fastest = replace(ours, seconds=median(beside)), outcome.seconds
        return Contest(ours, entries)


@contextmanager
def _started(program: Program, folder: Path) -> Iterator[subprocess.Popen]:
    with (
        (folder / "errors.txt").open("w") as errors,
        subprocess.Popen(
            program.command(folder),
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            _kill(process)


def _time(
    program: Program,
    process: subprocess.Popen,
    folder: Path,
    limit: float,
    partner: subprocess.Popen | None = None,
) -> tuple[Outcome, list[float]]:
    """The program's outcome, and the times of the partner's runs between its turns."""
    times: list[float] = []
    beside: list[float] = []
    try:
        _await_mark(process, LONGEST)
        while wants_more(times):
            times += _turn(process, LONGEST if times else limit)
            answer = (folder / "answer.json").read_text()
            if partner:
                beside += _turn(partner, LONGEST)
        memory = peak_memory(process.pid)
        return Outcome(program.name, median(times), json.loads(answer), memory), beside
    except TimeoutError:
        return Outcome(program.name, limit), beside
    except ChildProcessError:
        failure = (folder / "errors.txt").read_text()[-1500:] or "it was killed"
        return Outcome(program.name, limit, failure=failure), beside


def _turn(process: subprocess.Popen, limit: float) -> list[float]:
    times: list[float] = []
    while sum(times) < TURN:
        print(file=process.stdin, flush=True)
        times.append(float(_await_mark(process, limit)))
    return times


def _await_mark(process: subprocess.Popen, seconds: float) -> str:
    expired = threading.Event()
    timer = threading.Timer(seconds, lambda: (expired.set(), _kill(process)))
    timer.start()
    try:
        for line in process.stdout:
            if line.startswith("@"):
                return line[1:]
    finally:
        timer.cancel()
    raise TimeoutError if expired.is_set() else ChildProcessError


def _kill(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
