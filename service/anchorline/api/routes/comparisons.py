"""Two calibrations of one dataset, side by side."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from anchorline.api.inputs import Ctx, Key
from anchorline.calibration.comparison import Comparison
from anchorline.operations.comparisons import compare_calibrations
from anchorline.report.comparison import render_comparison

router = APIRouter(prefix="/v1/calibrations/{calibration}/comparison", tags=["Calibrations"])


@router.get("/{other}")
def get_comparison(context: Ctx, key: Key, calibration: str, other: str) -> Comparison:
    """The parameters under both, and each one's abilities against the mean score."""
    return compare_calibrations(context, key, calibration, other)


@router.get("/{other}/report", response_class=HTMLResponse)
def get_comparison_report(context: Ctx, key: Key, calibration: str, other: str) -> str:
    """The comparison as one self-contained page, with its table and two plots."""
    return render_comparison(compare_calibrations(context, key, calibration, other))
