"""Abilities by dense grids and finite differences, sharing no code with the product."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

from tests.support.textbook import probabilities


def log_likelihood(items, pattern, theta):
    """By ability. In log space throughout, so that it holds far from the items."""
    total = np.zeros(len(theta))
    for item, score in zip(items, pattern, strict=True):
        if score >= 0:
            total += _log_probability(item, score, theta)
    return total


def _log_probability(item, score, theta):
    z = item.slope * (theta - np.array(item.thresholds)[:, None])
    if item.model == "3pl" and item.guess:
        rest = np.log1p(-item.guess) + log_expit(z[0] if score else -z[0])
        return np.logaddexp(np.log(item.guess), rest) if score else rest
    if item.max_score == 1 or (item.model == "grm" and score in (0, item.max_score)):
        return log_expit(z[-1] if score else -z[0])
    if item.model == "grm":
        side = np.where(z[score] > 0, -1, 1)
        first, second = log_expit(side * z[score - 1]), log_expit(side * z[score])
        return np.maximum(first, second) + np.log(-np.expm1(-np.abs(first - second)))
    logits = np.vstack([0 * theta, z.cumsum(axis=0)])
    return logits[score] - logsumexp(logits, axis=0)


def eap(items, pattern, mean=0.0, sd=1.0, nodes=2001):
    """The posterior mean and SD, on an even grid that closes in on the posterior."""
    low, high = mean - 12 * sd - 50, mean + 12 * sd + 50
    for count in (401, 401, nodes):
        theta = np.linspace(low, high, count)
        log_mass = log_likelihood(items, pattern, theta) - ((theta - mean) / sd) ** 2 / 2
        alive = theta[log_mass > log_mass.max() - 40]
        low, high = alive[0] - (theta[1] - theta[0]), alive[-1] + (theta[1] - theta[0])
    mass = np.exp(log_mass - logsumexp(log_mass))
    centre = mass @ theta
    return centre, np.sqrt(mass @ (theta - centre) ** 2)


def mode(items, pattern, method, mean=0.0, sd=1.0, span=12):
    """The highest root of the estimating equation and its SE; NaN if an end is as high."""

    def equation(theta):
        theta = np.atleast_1d(theta)
        ahead, behind = (log_likelihood(items, pattern, theta + h) for h in (1e-5, -1e-5))
        value = (ahead - behind) / 2e-5
        if method == "wle":
            return value + _warm([m for m, x in zip(items, pattern, strict=True) if x >= 0], theta)
        return value - (method == "map") * (theta - mean) / sd**2

    theta = np.linspace(-span, span, 200 * span + 1)
    values = equation(theta)
    height = np.cumsum(values) if method == "wle" else log_likelihood(items, pattern, theta)
    height -= (method == "map") * ((theta - mean) / sd) ** 2 / 2
    top = height.argmax()
    if method == "ml" and height[top] < max(height[0], height[-1]) + 1e-9:
        return np.nan, np.nan
    root = brentq(lambda t: equation(t)[0], theta[top - 1], theta[top + 1])
    return root, (np.diff(equation(root + np.array([3e-3, -3e-3])))[0] / 6e-3) ** -0.5


def _warm(items, theta, h=2e-4):
    information = skew = 0
    for item in items:
        behind, p, ahead = (
            np.exp([_log_probability(item, x, theta + step) for x in range(item.max_score + 1)])
            for step in (-h, 0, h)
        )
        first, second = (ahead - behind) / (2 * h), (ahead - 2 * p + behind) / h**2
        information += (first**2 / p).sum(axis=0)
        skew += (first * second / p).sum(axis=0)
    return skew / (2 * information)


def summed_score_eap(items, patterns, mean, sd):
    """By raw score, the posterior mean and SD, by adding up every pattern's likelihood."""
    theta = np.linspace(mean - 9 * sd, mean + 9 * sd, 1001)
    curves = [probabilities(item, theta) for item in items]
    mass = np.zeros((sum(item.max_score for item in items) + 1, len(theta)))
    for pattern in patterns:
        mass[sum(pattern)] += np.prod([p[x] for p, x in zip(curves, pattern, strict=True)], axis=0)
    mass *= np.exp(-(((theta - mean) / sd) ** 2) / 2)
    mass /= mass.sum(axis=1, keepdims=True)
    return mass @ theta, np.sqrt(mass @ theta**2 - (mass @ theta) ** 2)
