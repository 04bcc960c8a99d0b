"""Datasets of responses."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from anchorline.api.inputs import BankPath, Ctx, File, IdempotencyKey, Key, Paged, part_of
from anchorline.api.openapi import FILE_CONTENT, body_of
from anchorline.api.outputs import CsvResponse, csv_file, json_answer
from anchorline.files.options import ReadOptions
from anchorline.files.responses import UploadSummary
from anchorline.operations import datasets
from anchorline.operations.datasets import DatasetInfo
from anchorline.operations.paging import Page
from anchorline.schema import Name

router = APIRouter(prefix="/v1", tags=["Datasets"])


class UploadQuery(ReadOptions):
    name: Name | None = None
    """What to call the dataset in lists."""
    dry_run: bool = False
    """Check the file and say what was understood, but store nothing."""


@router.post(
    "/banks/{bank}/datasets",
    status_code=201,
    response_model=DatasetInfo,
    responses={200: {"model": UploadSummary, "description": "A dry run."}},
    openapi_extra=body_of(FILE_CONTENT),
)
def upload_dataset(
    context: Ctx,
    key: Key,
    bank: BankPath,
    query: Annotated[UploadQuery, Query()],
    data: File,
    retry: IdempotencyKey = None,
) -> Response | DatasetInfo:
    """Upload a file of responses, as the body or as the multipart field `file`."""
    options = part_of(query, ReadOptions)
    if query.dry_run:
        summary = datasets.check_file(context, key, bank, data, options)
        return json_answer(summary.model_dump(mode="json"))
    return datasets.upload_dataset(context, key, bank, data, options, query.name, retry)


@router.get("/banks/{bank}/datasets")
def list_datasets(context: Ctx, key: Key, bank: BankPath, paging: Paged) -> Page[DatasetInfo]:
    return datasets.list_datasets(context, key, bank, paging)


@router.get("/datasets/{dataset}")
def get_dataset(context: Ctx, key: Key, dataset: str) -> DatasetInfo:
    return datasets.get_dataset(context, key, dataset)


@router.get("/datasets/{dataset}/responses", response_class=CsvResponse)
def download_dataset(context: Ctx, key: Key, dataset: str) -> Response:
    """The responses as CSV, one row a person."""
    return csv_file(datasets.dataset_table(context, key, dataset), dataset)


@router.delete("/datasets/{dataset}", status_code=204)
def delete_dataset(context: Ctx, key: Key, dataset: str) -> None:
    """Remove the responses and person-level results, and cancel jobs that still need them."""
    datasets.delete_dataset(context, key, dataset)
