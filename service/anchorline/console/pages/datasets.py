"""Uploading responses, and what can be done with a dataset."""

from fastapi import APIRouter, Response

from anchorline.calibration.options import CalibrationOptions
from anchorline.console.rendering import download, go_to
from anchorline.console.visits import Paged, Posted, SignedIn
from anchorline.files.lms.gradebook import GradebookOptions
from anchorline.files.options import ReadOptions
from anchorline.files.output import to_csv
from anchorline.operations import datasets
from anchorline.operations.banks import get_bank
from anchorline.operations.gradebooks import dataset_gradebook
from anchorline.operations.paging import Paging
from anchorline.operations.passbacks import PassbackRequest
from anchorline.operations.platforms import list_platforms
from anchorline.scoring.requests import ScoringOptions

router = APIRouter()


@router.get("/banks/{bank_id}/datasets")
def list_datasets(visit: SignedIn, bank_id: str, paging: Paged) -> Response:
    listed = datasets.list_datasets(*visit.acting, bank_id, paging)
    bank, version = get_bank(*visit.acting, bank_id)
    return visit.page(
        "datasets.html", bank=bank, version=version, datasets=listed, model=ReadOptions
    )


@router.post("/banks/{bank_id}/datasets")
def upload(visit: SignedIn, form: Posted, bank_id: str) -> Response:
    data, options = form.file(), form.options(ReadOptions)
    if form.text("dry_run"):
        summary = datasets.check_file(*visit.acting, bank_id, data, options)
        return visit.page("checked.html", summary=summary)
    name = "".join(filter(str.isprintable, form.files()["file"].filename or ""))[:200]
    return go_to(
        "datasets", datasets.upload_dataset(*visit.acting, bank_id, data, options, name).id
    )


@router.get("/datasets/{dataset_id}")
def show_dataset(visit: SignedIn, dataset_id: str) -> Response:
    dataset = datasets.get_dataset(*visit.acting, dataset_id)
    bank, version = get_bank(*visit.acting, dataset.bank)
    listed = datasets.list_datasets(*visit.acting, bank.id, Paging()).items
    return visit.page(
        "dataset.html",
        bank=bank,
        version=version,
        dataset=dataset,
        others=[other for other in listed if other.id != dataset.id],
        platforms=list_platforms(*visit.acting, Paging()).items,
        calibration=CalibrationOptions,
        gradebook=GradebookOptions,
        passback=PassbackRequest,
    )


@router.get("/datasets/{dataset_id}/responses")
def download_responses(visit: SignedIn, dataset_id: str) -> Response:
    return download(to_csv(datasets.dataset_table(*visit.acting, dataset_id)), f"{dataset_id}.csv")


@router.post("/datasets/{dataset_id}/gradebook")
def download_gradebook(visit: SignedIn, form: Posted, dataset_id: str) -> Response:
    options = form.options(GradebookOptions), form.options(ScoringOptions)
    gradebook = dataset_gradebook(*visit.acting, dataset_id, *options)
    warning = f"Persons who have no grade, and so no row: {gradebook.left_out:,}."
    return download(
        gradebook.csv, f"{options[0].format}-grades.csv", [warning] if gradebook.left_out else []
    )


@router.post("/datasets/{dataset_id}/delete")
def delete(visit: SignedIn, _: Posted, dataset_id: str) -> Response:
    bank_id = datasets.get_dataset(*visit.acting, dataset_id).bank
    datasets.delete_dataset(*visit.acting, dataset_id)
    return go_to("banks", bank_id, "datasets")
