"""Anchorline's numerics, from a response matrix in memory."""

from dataclasses import asdict

import numpy as np

from anchorline.irt.ability import estimate_abilities
from anchorline.irt.cml.fit import fit_cml
from anchorline.irt.em import calibrate_items, standard_errors
from anchorline.irt.em.priors import ItemPriors
from anchorline.irt.item import ItemModel
from anchorline.irt.mcmc.fit import Sampling, fit_mcmc
from benchmarks.programs.protocol import serve


def item_models(problem):
    return [
        ItemModel(**item | {"thresholds": item["thresholds"] and tuple(item["thresholds"])})
        for item in problem.items
    ]


def fit(problem):
    models = item_models(problem)
    guessing = any(item.model == "3pl" for item in models)
    priors = ItemPriors(guess=tuple(problem.guess_prior)) if guessing else None

    def run():
        found = calibrate_items(
            models, problem.codes, problem.population, priors, group=problem.group
        )
        return found, standard_errors(found) if problem.standard_errors else []

    def describe(outcome):
        found, errors = outcome
        assert found.converged, "the fit did not converge"
        items = {
            "items": [asdict(item) for item in found.items.item_models()],
            "slope_errors": [of_item[0] for of_item in errors],
        }
        if problem.population == "normal":
            return items | {"normals": found.population.moments}
        return items | {"nodes": found.population.nodes, "weights": found.population.weights}

    return run, describe


def cml(problem):
    models = item_models(problem)

    def run():
        return fit_cml(problem.codes, models, np.zeros(len(models), bool))

    return run, lambda found: {"thresholds": np.ravel([item.thresholds for item in found.items])}


def mcmc(problem):
    models = item_models(problem)

    def run():
        return fit_mcmc(problem.codes, models, np.zeros(len(models), bool), Sampling())

    return run, lambda found: {"draws": np.dstack([found.thresholds, found.sds])}


def score(problem):
    models = item_models(problem)

    def run():
        return estimate_abilities(models, problem.codes, problem.method)

    return run, lambda found: {"theta": found.theta}


if __name__ == "__main__":
    serve({"fit": fit, "cml": cml, "mcmc": mcmc, "score": score})
