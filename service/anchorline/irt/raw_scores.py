"""The sufficient statistics of the Rasch family: category counts, and raw scores by form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from anchorline.irt.arrays import Codes, Flags, Floats, Indices, chunks, members
from anchorline.irt.item import ItemModel
from anchorline.irt.steps import Steps
from anchorline.irt.tiles import Matrix, make_tiles

_CELLS = 512  # In a table, so that cells × nodes stays in the processor's cache.


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Forms of one group that have many items in common. A cell is a form with a raw score."""

    group: int
    items: Indices
    given: Floats
    """Forms × items: 1 where the form holds the item."""
    cells: Indices
    """The cells' numbers among those of all tables."""
    form: Indices
    score: Floats
    weight: Floats
    by_form: Matrix
    """Forms × cells: the cell's weight, in the row of its form."""


@dataclass(frozen=True, eq=False)
class RawScores:
    steps: Steps
    tables: tuple[ScoreTable, ...]
    cell: Indices
    """Each person's cell."""
    persons: Indices
    """By group."""
    counts: Floats
    """Items × scores: the weighted number of persons with that score."""

    @classmethod
    def of(
        cls,
        codes: Codes,
        models: Sequence[ItemModel],
        weights: Floats | None = None,
        group: Indices | None = None,
    ) -> RawScores:
        """`group` numbers the groups from 0, leaving none out."""
        weights = np.ones(len(codes)) if weights is None else weights
        group = np.zeros(len(codes), np.intp) if group is None else group
        steps = Steps.of(models)
        counts = np.zeros((len(models), steps.max_scores.max() + 1))
        masks, totals = [], []
        for part in chunks(*codes.shape):
            masks.append(np.packbits(codes[part] >= 0, axis=1))
            totals.append(np.maximum(codes[part], 0).sum(axis=1))
            for score in range(counts.shape[1]):
                counts[:, score] += weights[part] @ (codes[part] == score)
        mask, span = np.concatenate(masks), len(steps) + 1
        _, first, form = np.unique(mask.view(f"V{mask.shape[1]}").ravel(), True, True)
        keys, cell = np.unique(
            (group * len(first) + form) * span + np.concatenate(totals), return_inverse=True
        )
        weight = np.bincount(cell, weights).astype(float)
        tables = _tables(codes[first], keys // span, keys % span, weight)
        return cls(steps, tuple(tables), cell, np.bincount(group), counts)

    @property
    def passed(self) -> Floats:
        """By step: the weighted number of persons who took it."""
        at_least = self.counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        return at_least[self.steps.item, self.steps.score]

    def rough_difficulties(self, models: Sequence[ItemModel]) -> Floats:
        """By step: the item's own if it has any, else the log odds of neighbouring categories."""
        steps, log_counts = self.steps, np.log(self.counts + 0.5)
        odds = log_counts[steps.item, steps.score - 1] - log_counts[steps.item, steps.score]
        return np.concatenate(
            [
                item.slope * np.array(item.thresholds) if item.thresholds else own
                for item, own in zip(models, steps.by_item(odds), strict=True)
            ]
        )


def informative(codes: Codes, models: Sequence[ItemModel]) -> Flags:
    """The persons whose raw score leaves their responses open: not extreme, nor from one item."""
    max_scores = np.array([item.max_score for item in models], np.int8)
    open_ended = np.empty(len(codes), bool)
    for part in chunks(*codes.shape):
        given = codes[part] >= 0
        short = (given & (codes[part] < max_scores)).any(axis=1)
        open_ended[part] = short & (codes[part] > 0).any(axis=1) & (given.sum(axis=1) > 1)
    return open_ended


def _tables(
    examples: Codes, group_form: Indices, score: Indices, weight: Floats
) -> Iterator[ScoreTable]:
    """`examples` has one person's responses for each form; the rest is by cell."""
    group, form = np.divmod(group_form, len(examples))
    for g, own in members(group):
        for tile in make_tiles(examples, np.unique(form[own])):
            inside = own[np.isin(form[own], tile.persons)]
            for part in chunks(len(inside), 1, _CELLS):
                cells = inside[part]
                forms, row = np.unique(form[cells], return_inverse=True)
                given = examples[forms] >= 0
                items = np.flatnonzero(given.any(axis=0))
                by_form = sparse.csr_array((weight[cells], (row, np.arange(len(cells)))))
                yield ScoreTable(
                    group=g,
                    items=items,
                    given=given[:, items].astype(float),
                    cells=cells,
                    form=row,
                    score=score[cells].astype(float),
                    weight=weight[cells],
                    by_form=by_form.toarray() if len(forms) < 8 else by_form,
                )
