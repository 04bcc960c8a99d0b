"""A bank's items, their curves, and the booklet design."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response

from anchorline.bank.document import Bank
from anchorline.bank.items import Item
from anchorline.bank.scales import Scale
from anchorline.console.visits import SignedIn
from anchorline.errors import NotFound, quoted
from anchorline.irt.item_set import ItemSet
from anchorline.operations.banks import get_bank
from anchorline.report.svg import SERIES, Plot

router = APIRouter(prefix="/banks/{bank_id}")

ITEMS_A_PAGE = 100
GRID_SIDE = 100
Start = Annotated[int, Query(ge=0, le=10**6)]


@router.get("/items")
def list_items(visit: SignedIn, bank_id: str, find: str = "", start: Start = 0) -> Response:
    bank, version = get_bank(*visit.acting, bank_id)
    words = find.casefold().split()
    found = [item for item in bank.items if all(word in _searched(item) for word in words)]
    return visit.page(
        "items.html",
        bank=bank,
        version=version,
        find=find,
        start=start,
        step=ITEMS_A_PAGE,
        total=len(found),
        shown=found[start : start + ITEMS_A_PAGE],
    )


def _searched(item: Item) -> str:
    state = item.use if item.calibrated else f"{item.use} awaits calibration"
    return f"{item.id} {item.scale} {item.model} {item.label or ''} {state}".casefold()


@router.get("/item")
def show_item(visit: SignedIn, bank_id: str, id: str) -> Response:
    bank, version = get_bank(*visit.acting, bank_id)
    item = next((item for item in bank.items if item.id == id), None)
    if item is None:
        raise NotFound("item_not_found", f"The active version has no item {quoted([id])}.")
    scale = next(scale for scale in bank.scales if scale.id == item.scale)
    blocks = [block.id for block in bank.blocks if id in block.items]
    curves = _curves(item, scale) if item.calibrated else []
    return visit.page(
        "item.html",
        bank=bank,
        version=version,
        item=item,
        scale=scale,
        blocks=blocks,
        curves=curves,
    )


def _curves(item: Item, scale: Scale) -> list[Plot]:
    theta = scale.prior.mean + scale.prior.sd * np.linspace(-4, 4, 81)
    scores = (scale.slope * theta + scale.intercept).tolist()
    across, items = (scores[0], scores[-1]), ItemSet.of([item.item_model(scale.D)])
    chances = Plot("Chance of each score", across, (0, 1), "Reported score", "Probability")
    for score, p in enumerate(np.exp(items.log_probabilities(theta))):
        chances.line(scores, p.tolist(), f"s{score % SERIES}")
        chances.legend.append((f"Score {score}", f"s{score % SERIES}"))
    values = items.information(theta)[0]
    top = max(1.1 * values.max(), 0.01)
    information = Plot("Information", across, (0, top), "Reported score", "Information about θ")
    information.line(scores, values.tolist())
    return [chances, information]


@dataclass(frozen=True)
class GridColumn:
    """Items that are always given together."""

    name: str
    items: int
    known: int
    """How many have parameters, and so can anchor a calibration."""
    places: dict[str, int | None]
    """By booklet: the block's position, or None where that is not known."""


@router.get("/design")
def show_design(visit: SignedIn, bank_id: str, start: Start = 0) -> Response:
    bank, version = get_bank(*visit.acting, bank_id)
    booklets = bank.booklets[start : start + GRID_SIDE]
    columns = _grid_columns(bank.model_copy(update={"booklets": booklets}))
    return visit.page(
        "design.html",
        bank=bank,
        version=version,
        booklets=booklets,
        columns=columns[: 2 * GRID_SIDE],
        hidden=len(columns[2 * GRID_SIDE :]),
        start=start,
        step=GRID_SIDE,
    )


def _grid_columns(bank: Bank) -> list[GridColumn]:
    """The blocks in use; then, of booklets that list items, the sets that they share."""
    calibrated = {item.id for item in bank.items if item.calibrated}
    places: dict[str, dict[str, int | None]] = {}
    holders: dict[str, list[str]] = {}
    for booklet in bank.booklets:
        for position, block in enumerate(booklet.blocks or [], 1):
            places.setdefault(block, {})[booklet.id] = position if booklet.ordered else None
        for item in booklet.items or []:
            holders.setdefault(item, []).append(booklet.id)
    together: dict[tuple[str, ...], list[str]] = {}
    for item, booklets in holders.items():
        together.setdefault(tuple(booklets), []).append(item)
    runs = [(b.id, b.items, places[b.id]) for b in bank.blocks if b.id in places]
    runs += [(f"{items[0]} …", items, dict.fromkeys(held)) for held, items in together.items()]
    return [
        GridColumn(name, len(items), len(calibrated.intersection(items)), held)
        for name, items, held in runs
    ]
