"""Times programs on one problem, one at a time.

A program loads the problem and prints `@ready`. For each line that it then reads it does the job,
writes `answer.json` and prints `@` and the seconds that the job alone took.
"""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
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
        with _started(OURS, folder) as own:
            ours = _time(own, LONGEST)
            if ours.answer is None:
                raise RuntimeError(ours.failure or f"no answer within {LONGEST:.0f} s")
            entries, fastest = [], inf
            for peer in filter(attrgetter("installation"), peers):
                beside: list[float] = []
                with _started(peer, folder) as other:
                    limit = min(LONGEST, max(QUICK, SLOWER * fastest))
                    outcome = _time(other, limit, partial(_our_turn, own, beside))
                agreement = outcome.answer and compare(problem, ours.answer, outcome.answer)
                entries.append((outcome, agreement))
                if agreement and agreement.same and outcome.seconds < fastest:
                    while wants_more(beside):
                        _our_turn(own, beside)
                    ours, fastest = replace(ours, seconds=median(beside)), outcome.seconds
        return Contest(ours, entries)


@dataclass(frozen=True)
class _Running:
    name: str
    process: subprocess.Popen
    folder: Path

    @property
    def failure(self) -> str:
        return (self.folder / f"{self.name}.log").read_text()[-1500:] or "it was killed"

    def turn(self, limit: float) -> list[float]:
        times: list[float] = []
        while sum(times) < TURN:
            print(file=self.process.stdin, flush=True)
            times.append(float(_await_mark(self.process, limit)))
        return times


@contextmanager
def _started(program: Program, folder: Path) -> Iterator[_Running]:
    with (
        (folder / f"{program.name}.log").open("w") as errors,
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
            yield _Running(program.name, process, folder)
        finally:
            _kill(process)


def _time(program: _Running, limit: float, between: Callable[[], None] = lambda: None) -> Outcome:
    try:
        times: list[float] = []
        _await_mark(program.process, LONGEST)
        while wants_more(times):
            times += program.turn(LONGEST if times else limit)
            answer = json.loads((program.folder / "answer.json").read_text())
            between()
        return Outcome(program.name, median(times), answer, peak_memory(program.process.pid))
    except TimeoutError:
        return Outcome(program.name, limit)
    except ChildProcessError:
        return Outcome(program.name, limit, failure=program.failure)


def _our_turn(ours: _Running, times: list[float]) -> None:
    try:
        times += ours.turn(LONGEST)
    except (TimeoutError, ChildProcessError) as error:
        raise RuntimeError(ours.failure) from error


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
