"""Times programs on one problem, one after another.

A program loads the problem and prints `@ready`. For each line that it then reads it does the job,
writes `answer.json` and prints `@` and the seconds that the job alone took.
"""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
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
    """Ours, then each installed peer. List the peer that is likely to be fastest first."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        problem.write(folder)
        ours = _time(OURS, folder, LONGEST)
        if ours.answer is None:
            raise RuntimeError(ours.failure or f"no answer within {LONGEST:.0f} s")
        entries, limit = [], LONGEST
        for peer in peers:
            if not peer.installation:
                continue
            outcome = _time(peer, folder, limit)
            agreement = outcome.answer and compare(problem, ours.answer, outcome.answer)
            entries.append((outcome, agreement))
            if agreement and agreement.same:
                limit = min(limit, max(QUICK, SLOWER * outcome.seconds))
        return Contest(ours, entries)


def _time(program: Program, folder: Path, limit: float) -> Outcome:
    log = folder / "errors.txt"
    with (
        log.open("w") as errors,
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
            times: list[float] = []
            _await_mark(process, LONGEST)
            while wants_more(times):
                print(file=process.stdin, flush=True)
                times.append(float(_await_mark(process, LONGEST if times else limit)))
            answer = json.loads((folder / "answer.json").read_text())
            return Outcome(program.name, median(times), answer, peak_memory(process.pid))
        except TimeoutError:
            return Outcome(program.name, limit)
        except ChildProcessError:
            return Outcome(program.name, limit, failure=log.read_text()[-1500:] or "it was killed")
        finally:
            _kill(process)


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
