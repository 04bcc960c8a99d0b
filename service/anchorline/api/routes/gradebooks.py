"""Gradebook files."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from anchorline.api.inputs import Ctx, Key, part_of
from anchorline.api.outputs import CsvResponse
from anchorline.files.lms.gradebook import GradebookOptions
from anchorline.operations.gradebooks import dataset_gradebook
from anchorline.scoring.requests import ScoringOptions

router = APIRouter(prefix="/v1", tags=["Datasets"])


class GradebookQuery(GradebookOptions, ScoringOptions):
    pass


@router.get("/datasets/{dataset}/gradebook", response_class=CsvResponse)
def download_gradebook(
    context: Ctx, key: Key, dataset: str, query: Annotated[GradebookQuery, Query()]
) -> Response:
    """Scores as CSV for Moodle or Canvas. `Persons-Left-Out` counts those without a grade."""
    options, scoring = part_of(query, GradebookOptions), part_of(query, ScoringOptions)
    gradebook = dataset_gradebook(context, key, dataset, options, scoring)
    headers = {
        "Content-Disposition": f'attachment; filename="{dataset}-{options.format}.csv"',
        "Persons-Left-Out": str(gradebook.left_out),
    }
    return CsvResponse(gradebook.csv, headers=headers)
