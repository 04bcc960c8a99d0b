"""Whether two programs gave the same answer. No program's word is taken for its own likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax
lazy from arviz_stats.base import array_stats

from anchorline.irt.arrays import chunks
from benchmarks.problem import GUESS_PRIOR, Problem

# These admit a peer on its coarse default grid, its fastest. The likelihood is the strict check.
CURVE_GAP = 0.04
THETA_GAP = 0.03
ERROR_GAP = 0.1
THRESHOLD_GAP = 0.005
MONTE_CARLO_ERRORS = 5.0
# Histograms on different grids are different models, whose likelihoods differ by chance.
LIKELIHOOD_SLACK = {"normal": 0.05, "histogram": 3.0}

_NODES = np.linspace(-8, 8, 201)


@dataclass(frozen=True)
class Agreement:
    same: bool
    note: str
    ours_worse: bool = False


def compare(problem: Problem, ours: dict, theirs: dict) -> Agreement:
    return {"fit": _fits, "score": _scores, "cml": _thresholds, "mcmc": _draws}[problem.task](
        problem, ours, theirs
    )


def _fits(problem: Problem, ours: dict, theirs: dict) -> Agreement:
    lead = _objective(problem, ours) - _objective(problem, theirs)
    gap = np.sqrt(np.mean((_curves(problem, ours) - _curves(problem, theirs)) ** 2))
    note = f"curves within {gap:.4f}, log-likelihood {-lead:+.2f}"
    same = gap < CURVE_GAP
    if problem.standard_errors:
        gap = np.sqrt(np.mean((np.divide(theirs["slope_errors"], ours["slope_errors"]) - 1) ** 2))
        same, note = same and gap < ERROR_GAP, f"{note}, standard errors within {gap:.1%}"
    return Agreement(same, note, not lead > -LIKELIHOOD_SLACK[problem.population])


def _scores(problem: Problem, ours: dict, theirs: dict) -> Agreement:
    mine, other = np.array(ours["theta"], float), np.array(theirs["theta"], float)
    finite = np.abs(mine) < 5  # The peers cut their estimates off not far beyond.
    gap = np.sqrt(np.mean((mine - other)[finite] ** 2))
    return Agreement(gap < THETA_GAP, f"θ within {gap:.4f}")


def _thresholds(problem: Problem, ours: dict, theirs: dict) -> Agreement:
    difference = np.subtract(ours["thresholds"], theirs["thresholds"])
    gap = np.abs(difference - difference.mean()).max()
    return Agreement(gap < THRESHOLD_GAP, f"thresholds within {gap:.4f}")


def _draws(problem: Problem, ours: dict, theirs: dict) -> Agreement:
    mine, other = np.array(ours["draws"]), np.array(theirs["draws"])
    variance = mine.var(axis=(0, 1)) * (1 / effective_draws(mine) + 1 / effective_draws(other))
    gap = np.max(np.abs(mine.mean(axis=(0, 1)) - other.mean(axis=(0, 1))) / np.sqrt(variance))
    return Agreement(gap < MONTE_CARLO_ERRORS, f"means within {gap:.1f} Monte Carlo errors")


def effective_draws(draws: np.ndarray) -> np.ndarray:
    """The bulk ESS of each parameter, from chains × draws × parameters."""
    return array_stats.ess(np.asarray(draws), chain_axis=0, draw_axis=1, method="bulk")


def _populations(answer: dict) -> tuple[np.ndarray, np.ndarray]:
    """Nodes, and groups × nodes weights."""
    if "nodes" in answer:
        return np.array(answer["nodes"]), np.array(answer["weights"])
    mean, sd = np.array(answer["normals"], float).T[..., None]
    return _NODES, softmax(-0.5 * ((_NODES - mean) / sd) ** 2, axis=1)


def _log_probabilities(model: str, item: dict, theta: np.ndarray) -> np.ndarray:
    """Categories × nodes, by the textbook formulas."""
    logits = item["slope"] * (theta - np.array(item["thresholds"])[:, None])
    if model in ("grm", "3pl"):
        at_least = item["guess"] + (1 - item["guess"]) * expit(logits)
        return np.log(np.maximum(-np.diff(at_least, axis=0, prepend=1, append=0), 1e-300))
    return log_softmax(np.vstack([0 * theta, logits.cumsum(axis=0)]), axis=0)


def _tables(problem: Problem, answer: dict, theta: np.ndarray) -> list[np.ndarray]:
    pairs = zip(problem.items, answer["items"], strict=True)
    return [_log_probabilities(posed.model, found, theta) for posed, found in pairs]


def _objective(problem: Problem, answer: dict) -> float:
    """The marginal log-likelihood, with the prior on guessing that every program is given."""
    nodes, weights = _populations(answer)
    tables = _tables(problem, answer, nodes)
    item = np.concatenate([np.full(len(table), j) for j, table in enumerate(tables)])
    score = np.concatenate([np.arange(len(table), dtype=np.int8) for table in tables])
    table, total = np.vstack(tables), 0.0
    for rows in chunks(len(problem.codes), len(item)):
        by_node = (problem.codes[rows].take(item, axis=1) == score).astype(float) @ table
        total += logsumexp(by_node, b=weights[problem.group[rows]], axis=1).sum()
    pairs = zip(problem.items, answer["items"], strict=True)
    guess = np.array([found["guess"] for posed, found in pairs if posed.model == "3pl"])
    alpha, beta = GUESS_PRIOR
    return total + np.sum((alpha - 1) * np.log(guess) + (beta - 1) * np.log1p(-guess))


def _curves(problem: Problem, answer: dict) -> np.ndarray:
    """Category probabilities near the population. Without anchors, in the population's own SDs."""
    theta = np.linspace(-2, 2, 9)
    if not problem.anchors:
        nodes, weights = _populations(answer)
        pooled = np.bincount(problem.group) @ weights / len(problem.group)
        mean = pooled @ nodes
        theta = mean + theta * np.sqrt(pooled @ (nodes - mean) ** 2)
    return np.exp(np.vstack(_tables(problem, answer, theta)))
