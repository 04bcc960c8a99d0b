"""Score tables, attainable ranges and impact."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from anchorline.api.inputs import BankPath, Ctx, Key
from anchorline.api.outputs import CsvResponse, csv_file
from anchorline.operations import score_studies
from anchorline.operations.score_studies import (
    AttainableRanges,
    DatasetImpact,
    ImpactQuery,
    TableQuery,
)
from anchorline.scoring.requests import Options
from anchorline.scoring.score_table import ScoreTable

router = APIRouter(prefix="/v1", tags=["Scoring"])

ForTable = Annotated[TableQuery, Query()]
ForImpact = Annotated[ImpactQuery, Query()]


@router.get("/banks/{bank}/score-table")
def get_score_table(context: Ctx, key: Key, bank: BankPath, query: ForTable) -> ScoreTable:
    """A booklet's score for each raw score: exact for the Rasch family, else summed-score EAP."""
    return score_studies.get_score_table(context, key, bank, query)


@router.get("/banks/{bank}/score-table.csv", response_class=CsvResponse)
def get_score_table_csv(context: Ctx, key: Key, bank: BankPath, query: ForTable) -> Response:
    """One row for each scale and raw score."""
    table = score_studies.get_score_table(context, key, bank, query)
    return csv_file(table.to_frame(), f"{table.bank}-{table.version}-score-table")


@router.get("/banks/{bank}/attainable-ranges")
def get_attainable_ranges(
    context: Ctx, key: Key, bank: BankPath, query: Annotated[Options, Query()]
) -> AttainableRanges:
    """Each booklet's lowest and highest score, and the levels that it cannot reach."""
    return score_studies.get_attainable_ranges(context, key, bank, query)


@router.get("/datasets/{dataset}/impact")
def get_impact(context: Ctx, key: Key, dataset: str, query: ForImpact) -> DatasetImpact:
    """The shift in points, and who changes level, between two versions or under a calibration."""
    return score_studies.get_impact(context, key, dataset, query)


@router.get("/datasets/{dataset}/impact.csv", response_class=CsvResponse)
def get_impact_csv(context: Ctx, key: Key, dataset: str, query: ForImpact) -> Response:
    """One row for each scale and person, with the score and level before and after."""
    _, rescoring = score_studies.rescore(context, key, dataset, query)
    return csv_file(rescoring.to_frame(), f"{dataset}-impact")
