"""How to ask what publishing a calibration would do to the scores of its own responses."""

from collections.abc import Sequence

from anchorline.operations.calibrations import CalibrationInfo
from anchorline.operations.datasets import DatasetInfo
from anchorline.operations.score_studies import ImpactQuery


def impact_query(job: CalibrationInfo, dataset: DatasetInfo, accept: Sequence[str]) -> ImpactQuery:
    """Persons are scored in the groups that they were calibrated in, where a column names them."""
    column = job.options.group if job.options.group in dataset.columns else None
    return ImpactQuery(calibration=job.id, accept=list(accept), group_column=column)
