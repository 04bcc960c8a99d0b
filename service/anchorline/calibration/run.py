"""A whole calibration: the design check, each scale's fit, and the evidence."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from anchorline.bank.document import Bank
from anchorline.calibration.columns import effective_weights
from anchorline.calibration.design import check_design
from anchorline.calibration.item_findings import WITHHOLDING
from anchorline.calibration.methods import METHODS
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.publishing import propose
from anchorline.calibration.result import CalibrationResult
from anchorline.calibration.scale_run import ScaleRun, run_scale
from anchorline.calibration.study import Study, assemble
from anchorline.evidence.gather import gather_evidence
from anchorline.irt.arrays import Progress, no_progress, stage
from anchorline.irt.threads import working_on_tiles
from anchorline.responses.raw import Responses

_FITTING = 0.85  # The share of the progress bar before the evidence.


@dataclass(frozen=True)
class Calibration:
    result: CalibrationResult
    attachments: dict[str, bytes]
    """Parquet tables: `abilities` by person and scale, and under MCMC the `draws`."""


def prepare(
    bank: Bank,
    datasets: Sequence[Responses],
    options: CalibrationOptions,
    names: Sequence[str] = (),
) -> Study:
    """Raises Invalid for what is refused at submission. `names` are the datasets' ids."""
    names = names or [str(number + 1) for number in range(len(datasets))]
    study = assemble(bank, datasets, options, names)
    METHODS[options.method].check(study)
    return study


def calibrate(study: Study, progress: Progress = no_progress) -> Calibration:
    """Raises an AnchorlineError when the responses cannot calibrate a scale."""
    with working_on_tiles():
        parts = [check_design(study, scale) for scale in study.scales]
        share = _FITTING / len(parts)
        runs = {
            part.scale.id: run_scale(study, part, stage(progress, k * share, (k + 1) * share))
            for k, part in enumerate(parts)
        }
        result = _with_evidence(study, runs, stage(progress, _FITTING, 1))
    tables = {
        "abilities": [run.abilities for run in runs.values()],
        "draws": [
            run.draws.select(pl.lit(name).alias("scale"), pl.all())
            for name, run in runs.items()
            if run.draws is not None
        ],
    }
    attachments = {name: _parquet(frames) for name, frames in tables.items() if frames}
    return Calibration(result, attachments)


def _with_evidence(
    study: Study, runs: dict[str, ScaleRun], progress: Progress
) -> CalibrationResult:
    result = CalibrationResult(
        bank=study.bank.id,
        options=study.options,
        persons=int((study.weights > 0).sum()),
        findings=[],
        scales={name: run.result for name, run in runs.items()},
    )
    evidence = gather_evidence(
        propose(study.bank, result, WITHHOLDING).bank,
        study.layout,
        study.datasets,
        study.scored,
        effective_weights(study.weights, study.group),
        {name: run.fitted for name, run in runs.items()},
        study.options.position_effect.alpha,
        study.options.position_effect.size,
        progress,
    )
    fitting = [finding for run in runs.values() for finding in run.findings]
    findings = study.findings + fitting + evidence.findings
    findings.sort(key=lambda finding: not finding.blocks_publishing)
    scales = {
        name: scale.model_copy(
            update={"warnings": [f.message for f in findings if f.scale in (name, None)]}
        )
        for name, scale in result.scales.items()
    }
    return result.model_copy(update={"findings": findings, "scales": scales, "evidence": evidence})


def _parquet(frames: list[pl.DataFrame]) -> bytes:
    buffer = io.BytesIO()
    pl.concat(frames, how="diagonal").write_parquet(buffer)
    return buffer.getvalue()
