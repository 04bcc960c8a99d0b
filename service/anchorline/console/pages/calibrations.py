"""Starting and following a calibration, reading its result, and publishing it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from anchorline.console.rendering import document, download, go_to
from anchorline.console.visits import Paged, Posted, SignedIn, Visit
from anchorline.errors import NotFound
from anchorline.files.output import to_csv
from anchorline.operations import calibrations, publishing
from anchorline.operations.banks import get_bank
from anchorline.operations.calibrations import CalibrationInfo, CalibrationRequest
from anchorline.operations.comparisons import compare_calibrations
from anchorline.operations.datasets import DatasetInfo, get_dataset
from anchorline.operations.paging import Paging
from anchorline.operations.publishing import Codes, PublishRequest
from anchorline.operations.publishing_impact import impact_query
from anchorline.operations.reports import get_report
from anchorline.operations.score_studies import DatasetImpact, get_impact
from anchorline.report.comparison import render_comparison
from anchorline.report.tables import item_table

router = APIRouter()


@router.get("/banks/{bank_id}/calibrations")
def list_calibrations(visit: SignedIn, bank_id: str, paging: Paged) -> Response:
    listed = calibrations.list_calibrations(*visit.acting, bank_id, paging)
    bank, version = get_bank(*visit.acting, bank_id)
    return visit.page("calibrations.html", bank=bank, version=version, calibrations=listed)


@router.post("/banks/{bank_id}/calibrations")
def start(visit: SignedIn, form: Posted, bank_id: str) -> Response:
    request = form.options(CalibrationRequest, dataset=form.texts("with"))
    return go_to(
        "calibrations", calibrations.submit_calibration(*visit.acting, bank_id, request).id
    )


@router.get("/calibrations/{job_id}")
def show_calibration(visit: SignedIn, job_id: str) -> Response:
    job = calibrations.get_calibration(*visit.acting, job_id)
    bank, version = get_bank(*visit.acting, job.bank)
    about = {
        "bank": bank,
        "version": version,
        "job": job,
        "datasets": list(_datasets(visit, job)),
    }
    if job.status != "succeeded":
        return visit.page("calibration.html", result=None, **about)
    started, result = calibrations.get_bank_and_result(*visit.acting, job_id)
    siblings = [
        other
        for other in calibrations.list_calibrations(*visit.acting, bank.id, Paging()).items
        if other.status == "succeeded" and other.id != job.id and other.datasets == job.datasets
    ]
    return visit.page(
        "calibration.html",
        result=result,
        scales={scale.id: scale for scale in started.scales},
        siblings=siblings,
        **about,
    )


def _datasets(visit: Visit, job: CalibrationInfo) -> Iterator[DatasetInfo]:
    for dataset_id in job.datasets:
        with suppress(NotFound):  # The dataset has been deleted.
            yield get_dataset(*visit.acting, dataset_id)


@router.post("/calibrations/{job_id}/cancel")
def cancel(visit: SignedIn, _: Posted, job_id: str) -> Response:
    calibrations.cancel_calibration(*visit.acting, job_id)
    return go_to("calibrations", job_id)


@router.get("/calibrations/{job_id}/report")
def report(visit: SignedIn, job_id: str) -> Response:
    return document(get_report(*visit.acting, job_id))


@router.get("/calibrations/{job_id}/comparison/{other_id}")
def comparison(visit: SignedIn, job_id: str, other_id: str) -> Response:
    return document(render_comparison(compare_calibrations(*visit.acting, job_id, other_id)))


@router.get("/calibrations/{job_id}/items")
def download_items(visit: SignedIn, job_id: str) -> Response:
    table = item_table(*calibrations.get_bank_and_result(*visit.acting, job_id))
    return download(to_csv(table), f"{job_id}-items.csv")


@router.get("/calibrations/{job_id}/tables/{name}")
def download_table(visit: SignedIn, job_id: str, name: Literal["abilities", "draws"]) -> Response:
    table = calibrations.get_attachment(*visit.acting, job_id, name)
    return download(to_csv(table), f"{job_id}-{name}.csv")


@router.get("/calibrations/{job_id}/publish")
def preview(
    visit: SignedIn, job_id: str, accept: Annotated[Codes, Query(default_factory=list)]
) -> Response:
    job = calibrations.get_calibration(*visit.acting, job_id)
    bank, version = get_bank(*visit.acting, job.bank)
    plain = publishing.preview(*visit.acting, job_id, [])
    findings = {(f.code, f.message): f for f in [*plain.withheld, *plain.obstacles]}
    return visit.page(
        "publish.html",
        bank=bank,
        version=version,
        job=job,
        accept=accept,
        findings=list(findings.values()),
        preview=publishing.preview(*visit.acting, job_id, accept) if accept else plain,
        impacts=list(_impacts(visit, job, accept)),
    )


def _impacts(
    visit: Visit, job: CalibrationInfo, accept: list[str]
) -> Iterator[tuple[str, DatasetImpact]]:
    for dataset in _datasets(visit, job):
        query = impact_query(job, dataset, accept)
        yield dataset.name or dataset.id, get_impact(*visit.acting, dataset.id, query)


@router.post("/calibrations/{job_id}/publish")
def publish(visit: SignedIn, form: Posted, job_id: str) -> Response:
    request = form.options(PublishRequest, accept=form.texts("accept"))
    publishing.publish(*visit.acting, job_id, request)
    return go_to("calibrations", job_id)
