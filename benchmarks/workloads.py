"""Simulated studies beyond those of `anchorline.simulation.studies`."""

from dataclasses import replace

import numpy as np
import polars as pl

from anchorline.bank.blanks import BLANK
from anchorline.irt.arrays import chunks
from anchorline.simulation import studies
from anchorline.simulation.items import with_anchors
from anchorline.simulation.sitting import SimulatedStudy, sit


def groups(seed: int, persons: int, count: int = 30, items: int = 30) -> SimulatedStudy:
    """One test, taken by groups whose means differ. The column `group` names them."""
    study, rng = studies.dense(seed, 1, items=items), np.random.default_rng([seed, 1])
    group = np.arange(persons) % count
    theta = {studies.ABILITY.id: rng.normal(rng.normal(0, 0.4, count)[group], 1)}
    responses = sit(study.truth, theta, np.zeros(persons, np.intp), rng)
    columns = pl.DataFrame({"group": [f"g{g:02}" for g in group]})
    return replace(study, theta=theta, responses=replace(responses, columns=columns))


def adaptive(seed: int, persons: int, items: int = 200, length: int = 30) -> SimulatedStudy:
    """Everyone has another set of items: five routing items, then some near their routing score."""
    study, rng = studies.dense(seed, persons, items=items), np.random.default_rng([seed, 1])
    codes, difficulty = study.responses.codes, np.array([item.b for item in study.truth.items])
    for rows in chunks(persons, items):
        aim = 0.5 * (codes[rows, :5].sum(axis=1, keepdims=True) - 2.5)
        distance = np.abs(difficulty - aim) + rng.gumbel(size=codes[rows].shape)
        distance[:, :5] = -np.inf
        codes[rows][distance.argsort(axis=1).argsort(axis=1) >= length] = BLANK
    bank = with_anchors(study.truth, {item.id for item in study.truth.items[::4]})
    return replace(study, bank=bank, responses=replace(study.responses, adaptive=True))
