"""The Python programs' side of the exchange with `benchmarks.contest`. It needs only NumPy."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def serve(tasks):
    """Load the problem, let its task prepare a `run` and a `describe`, and time `run` on demand."""
    folder = Path(sys.argv[1])
    problem = SimpleNamespace(**json.loads((folder / "problem.json").read_text()))
    problem.codes = np.fromfile(folder / "codes.bin", np.int8).reshape(-1, len(problem.items))
    problem.group = np.fromfile(folder / "group.bin", np.int32).astype(np.intp)
    problem.settings = json.loads(sys.argv[2])
    run, describe = tasks[problem.task](problem)
    print("@ready", flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        outcome = run()
        seconds = time.perf_counter() - start
        answer = json.dumps(describe(outcome), default=lambda array: np.asarray(array).tolist())
        (folder / "answer.json").write_text(answer)
        del outcome
        print(f"@{seconds}", flush=True)


def parameters(problem):
    """Slopes, items × thresholds and guesses, for items of one model. Unknown thresholds are 0."""
    rows = [
        (item["slope"], item["thresholds"] or [0] * item["max_score"], item["guess"])
        for item in problem.items
    ]
    return [np.array(values, float) for values in zip(*rows, strict=True)]
