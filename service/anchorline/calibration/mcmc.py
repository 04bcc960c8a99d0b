"""Calibration by MCMC."""

from dataclasses import replace

import numpy as np
import polars as pl

from anchorline.calibration import rasch_family
from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.estimate import Estimate, Moments
from anchorline.calibration.options import CalibrationOptions, Priors
from anchorline.calibration.result import Diagnostics
from anchorline.calibration.study import Study
from anchorline.errors import TooLarge, quoted
from anchorline.irt.arrays import Floats, Progress, chunks
from anchorline.irt.em.fit import fit_population
from anchorline.irt.em.review import Review
from anchorline.irt.mcmc.fit import MAX_RHAT, MIN_ESS, PosteriorFit, Sampling, fit_mcmc
from anchorline.irt.mcmc.hmc import WARM_UP
from anchorline.irt.mcmc.summary import Summary
from anchorline.schema import Finding

MAX_VALUES = 40_000_000  # Chains × draws × parameters, over all scales.
MAX_WORK = 260_000_000  # Forms × chains × transitions, on one scale: by default, 50,000 forms.
_GOOD_RHAT, _GOOD_ESS = 1.01, 400
_TRACES, _TRACE_LENGTH, _TRACE_CHAINS = 4, 250, 8


def check(study: Study) -> None:
    options = study.options
    rasch_family.check_models(study)
    if isinstance(options.priors, Priors) and (options.priors.a or options.priors.c):
        raise rasch_family.unused_option(options, "priors", "its items have no 'a' or 'c'")
    rasch_family.require_default(options, "max_iterations", "'draws' sets the chains' length")
    _check_draws(study)
    _check_forms(study)


def _check_draws(study: Study) -> None:
    options = study.options
    populations = len(study.scales) * max(1, len(study.group_names))
    parameters = 2 * populations + sum(
        item.max_score for item in rasch_family.answered_items(study)
    )
    if options.chains * options.draws * parameters > MAX_VALUES:
        raise TooLarge(
            "too_many_draws",
            f"With {parameters:,} parameters, 'chains' times 'draws' can be at most "
            f"{MAX_VALUES // parameters:,}.",
        )


def _check_forms(study: Study) -> None:
    """Every transition visits every form, and in adaptive data each person has their own."""
    options, rows = study.options, np.flatnonzero(study.weights > 0)
    most = MAX_WORK // (options.chains * (WARM_UP + options.draws))
    if len(rows) <= most:
        return
    used = {item.id: item.scale for item in rasch_family.answered_items(study)}
    for scale in study.scales:
        columns = np.packbits([used.get(item.id) == scale.id for item in study.bank.items])
        forms: set[tuple[int, bytes]] = set()
        for part in chunks(len(rows), len(study.bank.items)):
            masks = np.packbits(study.scored.codes[rows[part]] >= 0, axis=1) & columns
            forms.update(zip(study.group[rows[part]].tolist(), map(bytes, masks), strict=True))
            if len(forms) > most:
                raise TooLarge(
                    "too_many_forms",
                    f"On scale {scale.id!r}, persons answered over {most:,} different sets of "
                    "items, which is the most that 'mcmc' takes with these 'chains' and 'draws'. "
                    "Lower those, or use 'em'.",
                )


def estimate(
    study: ScaleStudy, options: CalibrationOptions, reviewed: Review, progress: Progress
) -> Estimate:
    start = reviewed.assessment.fit
    sampling = Sampling(options.seed, options.draws, options.chains, options.sigma_max)
    if isinstance(options.priors, Priors) and (prior := options.priors.b):
        sampling = replace(sampling, threshold_prior=(prior.mean, prior.sd))
    codes, models = rasch_family.codes_by_item(study, start), start.items.item_models()
    found = fit_mcmc(
        codes, models, start.specification.fixed, sampling, study.weights, study.group, progress
    )
    fit = fit_population(start, found.items, lambda: progress(0.95))
    thresholds, persons = Summary.of(found.thresholds), found.abilities
    ends = (
        rasch_family.by_item(fit, study.scale.D, end)
        for end in (thresholds.lower, thresholds.upper)
    )
    draws = _named_draws(study, found)
    shares = fit.sample.persons / len(codes)
    return Estimate(
        fit=fit,
        errors=rasch_family.by_item(fit, 0.0, thresholds.sd),
        converged=found.converged,
        iterations=options.draws,
        log_likelihood=found.log_likelihood * len(codes) / study.weights.sum(),
        pooled=_moments(found, shares),
        groups=[_moments(found, alone) for alone in np.eye(len(shares))],
        intervals=[np.array(pair) for pair in zip(*ends, strict=True)],
        diagnostics=_diagnostics(found, draws),
        findings=[
            *_mixing_findings(study, found, list(draws)),
            *_bound_findings(study, found, options.sigma_max),
            *rasch_family.unbounded_findings(study, fit, found.unbounded),
        ],
        abilities=pl.DataFrame(
            {
                "theta": persons.mean,
                "theta_se": persons.sd,
                "lower": persons.lower,
                "upper": persons.upper,
            }
        ),
        draws=_draws_table(draws, options),
    )


def _moments(found: PosteriorFit, shares: Floats) -> Moments:
    """Of the groups mixed in these shares."""
    means = found.means @ shares
    sds = np.sqrt((found.sds**2 + (found.means - means[..., None]) ** 2) @ shares)
    mean, sd = Summary.of(means), Summary.of(sds)
    interval = float(sd.lower), float(sd.upper)
    return Moments(float(mean.mean), float(sd.mean), float(mean.sd), float(sd.sd), interval)


def _named_draws(study: ScaleStudy, found: PosteriorFit) -> dict[str, Floats]:
    """Chains × draws of each sampled parameter, in the order of `found.mixing`."""
    names = [f"threshold[{item.id},{k + 1}]" for item in study.items for k in range(item.max_score)]
    names += [""] * (found.thresholds.shape[2] - len(names))  # Fixed group-specific parameters.
    groups = [f"[{name}]" for name in study.group_names] or [""]
    names += [moment + group for moment in ("mean", "sigma") for group in groups]
    values = np.dstack([found.thresholds, found.means, found.sds])
    return {names[k]: values[..., k] for k in np.flatnonzero(found.sampled)}


def _draws_table(draws: dict[str, Floats], options: CalibrationOptions) -> pl.DataFrame:
    chain, draw = np.indices((options.chains, options.draws)) + 1
    columns = {"chain": chain, "draw": draw, **draws}
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def _diagnostics(found: PosteriorFit, draws: dict[str, Floats]) -> Diagnostics:
    names, groups = list(draws), found.sds.shape[2]
    worst_sigma = len(names) - groups + found.mixing.ess[-groups:].argmin()
    shown = dict.fromkeys([worst_sigma, found.mixing.rhat.argmax(), *found.mixing.ess.argsort()])
    stride = -(-found.sds.shape[1] // _TRACE_LENGTH)
    return Diagnostics(
        max_rhat=found.mixing.rhat.max(),
        min_ess=found.mixing.ess.min(),
        divergences=found.divergences,
        traces={
            names[k]: draws[names[k]][:_TRACE_CHAINS, ::stride].round(4).tolist()
            for k in list(shown)[:_TRACES]
        },
    )


def _mixing_findings(study: ScaleStudy, found: PosteriorFit, names: list[str]) -> list[Finding]:
    rhat, ess = found.mixing.rhat, found.mixing.ess
    if rhat.max() < _GOOD_RHAT and ess.min() >= _GOOD_ESS and not found.divergences:
        return []
    verdict = (
        "The chains have mixed, but the intervals are rough"
        if found.converged
        else f"The chains have not mixed (that needs R-hat under {MAX_RHAT}, {MIN_ESS} effective "
        "draws and few divergences)"
    )
    message = (
        f"{verdict}: R-hat is up to {rhat.max():.3f} ({names[rhat.argmax()]}), the effective "
        f"draws are down to {ess.min():.0f} ({names[ess.argmin()]}), and {found.divergences} "
        "transitions diverged. Raise 'draws'."
    )
    return [
        Finding(
            code="rough_posterior" if found.converged else "not_converged",
            message=message,
            blocks_publishing=not found.converged,
            scale=study.scale.id,
        )
    ]


def _bound_findings(study: ScaleStudy, found: PosteriorFit, sigma_max: float) -> list[Finding]:
    if not found.pressing.any():
        return []
    groups = [name for g, name in enumerate(study.group_names) if found.pressing[g]]
    message = (
        f"The posterior of the population SD (sigma){f' of {quoted(groups)}' if groups else ''} "
        f"presses on its upper bound, 'sigma_max' = {sigma_max:g}, which cuts it off and draws "
        "the thresholds and abilities together. Raise 'sigma_max'."
    )
    return [
        Finding(
            code="sigma_at_bound", message=message, blocks_publishing=True, scale=study.scale.id
        )
    ]
