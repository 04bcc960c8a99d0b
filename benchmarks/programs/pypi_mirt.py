"""The `mirt` package on PyPI."""

import mirt
import numpy as np

from benchmarks.programs.protocol import parameters, serve


def known_model(name, slopes, thresholds, guesses=None):
    items, steps = thresholds.shape
    if name == "grm":
        model, values = mirt.GradedResponseModel(items, steps + 1), {"thresholds": thresholds}
    elif name == "3pl":
        model = mirt.ThreeParameterLogistic(items)
        values = {"difficulty": thresholds[:, 0], "guessing": guesses}
    else:
        model, values = mirt.TwoParameterLogistic(items), {"difficulty": thresholds[:, 0]}
    model.set_parameters(discrimination=slopes, **values)
    model._is_fitted = True  # `fscores` refuses parameters that it did not estimate itself.
    return model


def describe_items(model, problem):
    described = []
    for j, item in enumerate(problem.items):
        values = model.get_item_parameters(j)
        thresholds = next(values[k] for k in ("difficulty", "thresholds", "steps") if k in values)
        described.append(
            {
                "slope": float(np.ravel(values["discrimination"])[0]),
                "thresholds": np.ravel(thresholds)[: item["max_score"]],
                "guess": float(values.get("guessing", 0)),
            }
        )
    return described


def fit(problem):
    if problem.anchors:
        return _anchored(problem)
    if problem.group.any():
        return _groups(problem)
    families = [item["model"].upper() for item in problem.items]
    priors = None
    if "3PL" in families:
        from mirt.estimation.priors import BetaPrior

        priors = {"guessing": BetaPrior(*problem.guess_prior)}

    def run():
        return mirt.fit_mirt(
            problem.codes,
            families,
            priors=priors,
            compute_standard_errors=problem.standard_errors,
            **problem.settings,
        )

    def describe(found):
        answer = {"items": describe_items(found.model, problem), "normals": [[0, 1]]}
        if problem.standard_errors:
            answer["slope_errors"] = found.standard_errors["discrimination"]
        return answer

    return run, describe


def _anchored(problem):
    model = known_model(problem.items[0]["model"], *parameters(problem))

    def run():
        return mirt.fixed_item_calibration(
            problem.codes,
            model,
            problem.anchors,
            compute_standard_errors=problem.standard_errors,
            **problem.settings,
        )

    def describe(found):
        normal = [found.latent_mean[0], np.sqrt(found.latent_cov[0, 0])]
        return {"items": describe_items(found.model, problem), "normals": [normal]}

    return run, describe


def _groups(problem):
    def run():
        return mirt.fit_multigroup(
            problem.codes, problem.group, invariance="scalar", **problem.settings
        )

    def describe(found):
        normals = [[d.mean[0], np.sqrt(d.cov[0, 0])] for d in found.latent_distributions]
        items = describe_items(found.model.get_group_model(0), problem)
        return {"items": items, "normals": normals}

    return run, describe


def score(problem):
    model = known_model(problem.items[0]["model"], *parameters(problem))

    def run():
        return mirt.fscores(model, problem.codes, method=problem.method.upper(), n_jobs=-1)

    return run, lambda found: {"theta": np.ravel(found.theta)}


if __name__ == "__main__":
    serve({"fit": fit, "score": score})
