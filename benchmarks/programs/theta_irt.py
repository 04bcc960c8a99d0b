"""The `theta-irt` package on PyPI. Each task runs once before it is timed, to compile it."""

import numpy as np
import theta
from theta.score import score as score_responses

from benchmarks.programs.protocol import parameters, serve


def fit(problem):
    responses = np.where(problem.codes < 0, np.nan, problem.codes)
    priors = theta.Priors(c_a=problem.guess_prior[0], c_b=problem.guess_prior[1])

    def run(**limits):
        model = theta.fit(responses, problem.items[0]["model"].upper(), priors=priors, **limits)
        return model, model.standard_errors(responses)["a"] if problem.standard_errors else []

    def describe(outcome):
        model, errors = outcome
        items = zip(model.a, model.b, model.c, strict=True)
        return {
            "items": [{"slope": a, "thresholds": [b], "guess": c} for a, b, c in items],
            "normals": [[0, 1]],
            "slope_errors": errors,
        }

    run(max_iter=2)
    return run, describe


def score(problem):
    responses = np.where(problem.codes < 0, np.nan, problem.codes)
    a, thresholds, c = parameters(problem)

    def run():
        return score_responses(responses, a, thresholds[:, 0], c, 0 * a + 1, method=problem.method)

    run()
    return run, lambda found: {"theta": found[0]}


if __name__ == "__main__":
    serve({"fit": fit, "score": score})
