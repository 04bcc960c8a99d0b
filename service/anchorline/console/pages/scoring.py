"""Scoring a file, or trying one person."""

from fastapi import APIRouter, Response

from anchorline.bank.layout import Layout
from anchorline.console.rendering import download
from anchorline.console.visits import Posted, SignedIn, validated
from anchorline.files.options import ReadOptions
from anchorline.files.output import to_csv
from anchorline.operations.banks import get_bank
from anchorline.operations.scoring import get_scorer, score_file
from anchorline.scoring.requests import ScoreRequest, ScoringOptions
from anchorline.scoring.sheet import ScoreSheet

router = APIRouter(prefix="/banks/{bank_id}")


@router.get("/score")
def score_page(visit: SignedIn, bank_id: str, booklet: str | None = None) -> Response:
    bank, version = get_bank(*visit.acting, bank_id)
    layout = Layout(bank)
    chosen = layout.booklets[layout.find(booklet) if booklet else 0]
    return visit.page(
        "score.html",
        bank=bank,
        version=version,
        booklet=chosen.id,
        given=[bank.items[j] for j in chosen.items],
        reading=ReadOptions,
        scoring=ScoringOptions,
    )


@router.post("/score-file")
def score_upload(visit: SignedIn, form: Posted, bank_id: str) -> Response:
    options = form.options(ReadOptions), form.options(ScoringOptions)
    sheet = score_file(*visit.acting, bank_id, form.file(), *options)
    warnings = [*_unscored(sheet), *sheet.warnings]
    return download(to_csv(sheet.to_frame()), f"{sheet.bank}-scores.csv", warnings)


def _unscored(sheet: ScoreSheet) -> list[str]:
    if not sheet.faults:
        return []
    first = sheet.faults[min(sheet.faults)].detail[:200]
    return [
        f"Persons who could not be scored: {len(sheet.faults):,} of {len(sheet):,}. "
        f"The column error_detail says why. The first: {first}"
    ]


@router.post("/score-person")
def score_person(visit: SignedIn, form: Posted, bank_id: str) -> Response:
    options = {name: form.text(name) or None for name in ("booklet", "method", "group", "version")}
    request = validated(ScoreRequest, options | {"responses": form.texts("answer")})
    answer = get_scorer(*visit.acting, bank_id, request.version).score(request)
    return visit.page("person.html", answer=answer)
