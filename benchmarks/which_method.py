"""A simulation study of EM, CML and MCMC: bias, RMSE and coverage of partial credit thresholds.

    python benchmarks/which_method.py [--replications 30]

Every method calibrates the same simulated responses through the product's own pipeline, with
default options. Two of ten items are anchors, so all estimates are on the true scale.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from anchorline.bank.document import Bank
from anchorline.calibration.design import check_design
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.run import prepare
from anchorline.calibration.scale_run import run_scale
from anchorline.irt.arrays import Floats, no_progress
from anchorline.irt.simulate import draw_scores
from anchorline.responses.raw import Responses

SIZES = (100, 500, 5000)
THRESHOLDS = np.linspace(-1, 1, 10)[:, None] + [-0.8, 0.0, 0.8]
ANCHORS = (3, 6)
# Each has mean 0 and SD 1.
SHAPES: dict[str, Callable[[np.random.Generator, int], Floats]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: (2 - rng.gamma(2, size=n)) / np.sqrt(2),
    "bimodal": lambda rng, n: rng.choice([-0.9, 0.9], n) + rng.normal(0, np.sqrt(0.19), n),
}
METHODS = {
    "EM, normal": {"method": "em", "population": "normal"},
    "EM, histogram": {"method": "em", "population": "histogram"},
    "CML": {"method": "cml"},
    "MCMC": {"method": "mcmc", "draws": 400},
}
BANK = Bank(
    id="simulated",
    scales=[{"id": "s", "D": 1}],
    blanks="wrong",
    items=[
        {"id": f"i{j}", "scale": "s", "model": "pcm", "max_score": 3, "thresholds": row}
        for j, row in enumerate(THRESHOLDS.tolist())
    ],
)


def respond(theta: Floats, rng: np.random.Generator) -> Responses:
    return Responses(
        persons=pl.Series(np.arange(len(theta))).cast(pl.String),
        booklets=pl.Series([None] * len(theta), dtype=pl.String),
        items=tuple(item.id for item in BANK.items),
        codes=draw_scores([item.item_model(1) for item in BANK.items], theta, rng),
        answers=(("0", "1", "2", "3"),) * len(BANK.items),
        columns=pl.DataFrame(),
    )


def outcomes(responses: Responses, theta: Floats, options: dict) -> Iterator[dict]:
    """A row for each estimated threshold."""
    anchors = [BANK.items[j].id for j in ANCHORS]
    study = prepare(
        BANK, [responses], CalibrationOptions(anchors=anchors, release="none", **options)
    )
    run = run_scale(study, check_design(study, BANK.scales[0]), no_progress)
    misses = run.abilities["theta"].to_numpy() - theta
    for name, item in run.result.items.items():
        if item.status != "estimated":
            continue
        found, truth = np.array(item.thresholds), np.array(item.previous.thresholds)
        lower, upper = found + np.outer([-1.96, 1.96], item.se.thresholds)
        if item.interval:
            lower, upper = item.interval.lower.thresholds, item.interval.upper.thresholds
        for k in range(len(truth)):
            yield {
                "threshold": f"{name}.{k}",
                "error": found[k] - truth[k],
                "covered": bool(lower[k] <= truth[k] <= upper[k]),
                "ability_mse": np.mean(misses**2),
                "converged": run.result.converged,
            }


def simulate(replications: int, seed: int) -> Iterator[dict]:
    rng = np.random.default_rng(seed)
    for shape, draw in SHAPES.items():
        for persons in SIZES:
            for _ in range(replications):
                theta = draw(rng, persons)
                responses = respond(theta, rng)
                for method, options in METHODS.items():
                    condition = {"Population": shape, "Persons": persons, "Method": method}
                    yield from (condition | row for row in outcomes(responses, theta, options))


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """`Bias` is the root mean square of the thresholds' biases, less their Monte Carlo variance."""
    conditions, error = ["Population", "Persons", "Method"], pl.col("error")
    by_threshold = rows.group_by(*conditions, "threshold", maintain_order=True).agg(
        pl.col("covered", "ability_mse", "converged").mean(),
        squared_bias=error.mean() ** 2 - error.var() / pl.len(),
        mse=(error**2).mean(),
    )
    return by_threshold.group_by(conditions, maintain_order=True).agg(
        pl.col("squared_bias").mean().clip(0).sqrt().alias("Bias"),
        pl.col("mse").mean().sqrt().alias("RMSE"),
        pl.col("covered").mean().alias("Coverage"),
        pl.col("ability_mse").mean().sqrt().alias("Ability RMSE"),
        pl.col("converged").mean().alias("Converged"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        table = summarise(pl.DataFrame(simulate(arguments.replications, arguments.seed)))
    print("| " + " | ".join(table.columns) + " |\n" + "|---" * table.width + "|")
    for row in table.iter_rows():
        print("| " + " | ".join(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) + " |")


if __name__ == "__main__":
    main()
