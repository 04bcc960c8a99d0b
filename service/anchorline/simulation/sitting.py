"""Gives a bank's booklets to simulated persons."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from anchorline.bank.blanks import BLANK
from anchorline.bank.document import Bank
from anchorline.bank.layout import BookletLayout, Layout
from anchorline.irt.arrays import Codes, Floats, Indices, members
from anchorline.irt.simulate import draw_scores
from anchorline.responses.raw import Responses


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    bank: Bank
    """As an admin would post it: only the anchors have parameters."""
    truth: Bank
    """The same bank with the parameters that the responses were drawn from."""
    theta: Mapping[str, Floats]
    """Each person's true ability, by scale."""
    responses: Responses
    drifted: tuple[str, ...] = ()
    """The anchors whose true difficulty is not the bank's."""

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The responses as a file would hold them: `person`, `booklet`, and a column an item."""
        responses = self.responses
        ids = {"person": responses.persons}
        if self.bank.booklets:
            ids["booklet"] = responses.booklets
        scores = pl.from_numpy(responses.codes, schema=responses.items, orient="row")
        scores = scores.select(pl.when(pl.all() >= 0).then(pl.all()))
        return pl.DataFrame(ids).hstack(responses.columns.get_columns() + scores.get_columns())


def sit(
    truth: Bank,
    theta: Mapping[str, Floats],
    booklet: Indices,
    rng: np.random.Generator,
    ended_early: float = 0.0,
    omitted: float = 0.0,
) -> Responses:
    """The item scores of persons who each take the booklet with the given index.

    A share `ended_early` of the blocks taken break off in their second half, whatever the
    person's ability, and a share `omitted` of the wrong answers are left blank instead.
    """
    layout = Layout(truth)
    codes = np.full((len(booklet), len(truth.items)), BLANK, np.int8)
    for b, rows in members(booklet):
        form = layout.booklets[b]
        scores = _draw_booklet(truth, form, {name: t[rows] for name, t in theta.items()}, rng)
        start = 0
        for end in form.block_ends:
            _leave_blanks(scores[:, start:end], rng, ended_early, omitted)
            start = end
        codes[rows[:, None], form.items] = scores
    numbers = pl.int_range(1, len(booklet) + 1, eager=True).cast(pl.String)
    return Responses(
        persons="p" + numbers.str.zfill(len(str(len(booklet)))),
        booklets=pl.Series([form.id for form in layout.booklets], dtype=pl.String).gather(booklet),
        items=tuple(item.id for item in truth.items),
        codes=codes,
        answers=tuple(tuple(map(str, range(item.max_score + 1))) for item in truth.items),
        columns=pl.DataFrame(),
        scored=True,
    )


def _draw_booklet(
    truth: Bank, form: BookletLayout, theta: Mapping[str, Floats], rng: np.random.Generator
) -> Codes:
    items = [truth.items[j] for j in form.items]
    scores = np.empty((len(next(iter(theta.values()))), len(items)), np.int8)
    for scale in truth.scales:
        if positions := [p for p, item in enumerate(items) if item.scale == scale.id]:
            models = [items[p].item_model(scale.D) for p in positions]
            scores[:, positions] = draw_scores(models, theta[scale.id], rng)
    return scores


def _leave_blanks(
    block: Codes, rng: np.random.Generator, ended_early: float, omitted: float
) -> None:
    persons, length = block.shape
    reached = np.full(persons, length)
    early = np.flatnonzero(rng.random(persons) < ended_early)
    reached[early] = rng.integers(length // 2, length, len(early))
    remaining = reached[:, None] - np.arange(length)
    block[remaining <= 0] = BLANK
    if omitted:
        # Never the last item reached, where a blank would read as not reached.
        block[(block == 0) & (remaining > 1) & (rng.random(block.shape) < omitted)] = BLANK
