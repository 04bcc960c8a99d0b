"""Estimates that solve an equation: ML, MAP and Warm's (1989) weighted likelihood.

Each is a root of d log L / dθ + a correction: none, the prior's slope, or J / 2I with
I = Σ P'²/P and J = Σ P'P''/P. The equation is evaluated on a grid, and every fall through zero is
solved on its panel's interpolating polynomial. Of several roots, the one where the equation's
integral is highest wins.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial import chebyshev

from anchorline.irt.ability.grid import DEGREE, UNIT_NODES, UNIT_WEIGHTS, Grid, roughness
from anchorline.irt.ability.patterns import Patterns, Table
from anchorline.irt.arrays import Flags, Floats, Indices
from anchorline.irt.item_set import ItemSet

_TOLERANCE = 1e-10
_FLAT_LOGIT = 30.0  # This far from its thresholds, an item's curves have levelled off.
_TIE = 1e-9  # Maxima closer than this in height are equally high.
_LEAST_INFORMATION = 1e-250
_LEAST_CURVATURE = 1e-20
_PLACES = np.arange(DEGREE + 1)
# Polynomials are Chebyshev series. With powers of x, rounding would move a root by 1e-10.
_TO_POLYNOMIAL = np.linalg.inv(chebyshev.chebvander(UNIT_NODES, DEGREE))
_DERIVATIVE = chebyshev.chebder(np.eye(DEGREE + 1)).astype(float)
_TO_PANEL_END = -chebyshev.chebint(_TO_POLYNOMIAL, lbnd=1)


@dataclass(frozen=True, eq=False)
class Modes:
    grid: Grid
    first: Table
    information: Floats
    """Items × nodes: I."""
    skew: Floats
    """Items × nodes: J."""
    mean: float
    sd: float

    @classmethod
    def of(cls, items: ItemSet, mean: float, sd: float) -> Modes:
        def strain(nodes: Floats) -> float:
            return roughness(items, nodes, items.theta_derivatives(nodes)[0], _TOLERANCE)

        low, high = _span(items)
        grid = Grid.across(min(low, mean - sd), max(high, mean + sd), strain, items)
        first, second = items.theta_derivatives(grid.nodes)
        p_slope = np.exp(items.log_probabilities(grid.nodes)) * first
        return cls(
            grid,
            Table(first, np.ones(len(grid.nodes))),
            items.by_item(p_slope * first),
            items.by_item(p_slope * (second + first**2)),
            mean,
            sd,
        )

    def estimate(
        self, patterns: Patterns, method: Literal["map", "wle", "ml"]
    ) -> tuple[Floats, Floats]:
        """θ, and its standard error from the curvature there; NaN without a finite maximum."""
        if method == "wle":
            information = patterns.by_form(self.information) + _LEAST_INFORMATION
            correction = patterns.by_form(self.skew) / (2 * information)
        else:
            correction = (self.mean - self.grid.nodes) * (self.sd**-2 if method == "map" else 0)
        equation = patterns.by_person(self.first, correction)

        rising = equation > 0
        falls = np.flatnonzero(rising[:, :-1] > rising[:, 1:])
        person, node = np.divmod(falls, equation.shape[1] - 1)
        panel, place = np.divmod(node, DEGREE)
        values = _on_panels(equation, person, panel)
        if method == "wle":
            # J / 2I can turn sharply between items, where I times the equation stays smooth.
            weights = _on_panels(information, patterns.form[person], panel)
            x, slope = _solve(values * weights, place)
            at_root = _evaluate(_TO_POLYNOMIAL @ weights, _terms(x))
            slope /= np.maximum(at_root, weights.min(axis=0) / 2)
        else:
            x, slope = _solve(values, place)

        half = np.diff(self.grid.edges)[panel] / 2
        curvature = np.maximum(-slope / half, _LEAST_CURVATURE)
        roots = np.array([self.grid.edges[panel] + half * (x + 1), curvature**-0.5])
        chosen = self._highest(equation, person, panel, x, open_ended=method == "ml")
        found = np.full((2, len(equation)), np.nan)
        found[:, person[chosen]] = roots[:, chosen]
        return found[0], found[1]

    def _highest(
        self, equation: Floats, person: Indices, panel: Indices, x: Floats, open_ended: bool
    ) -> Flags:
        """Which roots are their person's global maximum; the lowest θ among equals.

        If `open_ended`, a root must also stand above both ends of the axis.
        """
        doubtful = np.bincount(person, minlength=len(equation)) > 1
        if open_ended:
            doubtful |= (equation[:, 0] < _TIE) | (equation[:, -1] > -_TIE)
        chosen = ~doubtful[person]
        if chosen.all():
            return chosen
        roots = np.flatnonzero(~chosen)
        persons, starts, owner = np.unique(person[roots], return_index=True, return_inverse=True)
        height, at_end = self._integrals(equation[persons], owner, panel[roots], x[roots])
        best = np.maximum.reduceat(height, starts)
        ranks = np.where(height >= best[owner] - _TIE, np.arange(len(roots)), len(roots))
        winners = roots[np.minimum.reduceat(ranks, starts)]
        chosen[winners] = best > np.maximum(at_end, 0) + _TIE if open_ended else True
        return chosen

    def _integrals(
        self, equation: Floats, row: Indices, panel: Indices, x: Floats
    ) -> tuple[Floats, Floats]:
        """Rows of `equation`, integrated from the grid's start: to each root, and to the end."""
        half = np.diff(self.grid.edges) / 2
        inner = equation[:, :-1].reshape(len(equation), -1, DEGREE) @ UNIT_WEIGHTS[:-1]
        to_end = ((inner + equation[:, DEGREE::DEGREE] * UNIT_WEIGHTS[-1]) * half).cumsum(axis=1)
        beyond = chebyshev.chebval(x, _TO_PANEL_END @ _on_panels(equation, row, panel), False)
        return to_end[row, panel] - beyond * half[panel], to_end[:, -1]


def _span(items: ItemSet) -> tuple[float, float]:
    """The θ outside which every item's curves are flat."""
    ends = [
        threshold + side * _FLAT_LOGIT / item.slope
        for item in items.models
        for threshold in item.thresholds or ()
        for side in (-1, 1)
    ]
    return min(ends), max(ends)


def _on_panels(table: Floats, rows: Indices, panels: Indices) -> Floats:
    """A panel's nodes × len(rows): the values of one panel from each of those rows."""
    return table.take(rows * table.shape[1] + panels * DEGREE + _PLACES[:, None])


def _terms(x: Floats) -> Floats:
    """Degrees × x: the Chebyshev polynomials, by T(n + k) = 2·T(n)·T(k) − T(n − k)."""
    terms = np.ones((DEGREE + 1, len(x)))
    terms[1] = x
    for n in (1, 2, 4, 8):
        higher = np.multiply(terms[1 : n + 1], 2 * terms[n], out=terms[n + 1 : 2 * n + 1])
        higher -= terms[n - 1 :: -1]
    return terms


def _evaluate(coefficients: Floats, terms: Floats) -> Floats:
    return np.einsum("kn,kn->n", coefficients, terms)


def _solve(values: Floats, place: Indices) -> tuple[Floats, Floats]:
    """Where each column of `values`, interpolated, falls through zero just after node `place`.

    Gives the roots and the slopes there, by Newton's method, with bisection wherever a step leaves
    the bracket.
    """
    coefficients = _TO_POLYNOMIAL @ values
    derivative: Floats = _DERIVATIVE @ coefficients
    low, high = UNIT_NODES[place], UNIT_NODES[place + 1]
    x = (low + high) / 2
    for _ in range(50):
        terms = _terms(x)
        value, slope = _evaluate(coefficients, terms), _evaluate(derivative, terms[:-1])
        low, high = np.where(value > 0, x, low), np.where(value > 0, high, x)
        step = np.divide(value, slope, out=np.ones_like(x), where=-slope > np.abs(value))
        newton = x - step
        x = np.where((newton > low - 1e-9) & (newton < high + 1e-9), newton, (low + high) / 2)
        if ((np.abs(step) < 1e-8) | (high - low < 1e-11)).all():
            break
    return x, _evaluate(derivative, _terms(x)[:-1])
