"""Simulated studies whose true parameters stand in for a fit."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from anchorline.bank.blanks import BLANK
from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.evidence.fitted import FittedScale
from anchorline.evidence.gather import gather_evidence
from anchorline.responses.raw import Responses
from anchorline.responses.scored import score_responses
from tests.support.textbook import probabilities

GRID = np.linspace(-5, 5, 81)


def block_bank(rng, blocks=6, length=8, per_booklet=3, **changes):
    """2PL items in blocks that rotate through the booklets."""
    items = [
        {"id": f"i{j}", "scale": "s", "model": "2pl", "a": a, "b": b}
        for j, (a, b) in enumerate(
            zip(rng.uniform(0.8, 2, blocks * length), rng.normal(size=blocks * length), strict=True)
        )
    ]
    document = {
        "id": "bank",
        "scales": [{"id": "s", "D": 1}],
        "items": items,
        "blocks": [
            {"id": f"B{k}", "items": [item["id"] for item in items[k * length :][:length]]}
            for k in range(blocks)
        ],
        "booklets": [
            {"id": str(k), "blocks": [f"B{(k + p) % blocks}" for p in range(per_booklet)]}
            for k in range(blocks)
        ],
        "blanks": "block",
    }
    return Bank.model_validate(document | changes)


@dataclass
class Sample:
    bank: Bank
    codes: np.ndarray
    booklet: np.ndarray | None
    """None for adaptive data."""

    def responses(self):
        names = [b.id for b in self.bank.booklets] or [None]
        booklets = [None] * len(self.codes)
        if self.booklet is not None:
            booklets = [names[b] for b in self.booklet]
        return Responses(
            persons=pl.Series(np.arange(len(self.codes))).cast(pl.String),
            booklets=pl.Series(booklets, dtype=pl.String),
            items=tuple(item.id for item in self.bank.items),
            codes=self.codes,
            answers=tuple(
                tuple(item.key or map(str, range(item.max_score + 1))) for item in self.bank.items
            ),
            columns=pl.DataFrame(),
            adaptive=self.booklet is None,
        )

    def arguments(self, weights=None, anchors=0):
        """What `gather_evidence` takes. The first `anchors` items are the anchors."""
        layout, responses = Layout(self.bank), self.responses()
        scored = score_responses(self.bank, layout, responses, self.bank.blanks)
        codes = np.where(scored.codes == -4, 0, scored.codes).astype(np.int8)
        models = [item.item_model(1) for item in self.bank.items]
        columns, rows = np.arange(len(models)), np.arange(len(codes))
        fitted = FittedScale(columns, models, columns < anchors, rows, codes, *eap(models, codes))
        weights = np.ones(len(codes)) if weights is None else weights
        return self.bank, layout, [responses], scored, weights, {"s": fitted}, 0.01, 0.05

    def evidence(self, **options):
        return gather_evidence(*self.arguments(**options))


def eap(models, codes):
    log_posterior = np.tile(-(GRID**2) / 2, (len(codes), 1))
    tables = [np.log(probabilities(model, GRID)) for model in models]
    for score in range(max(map(len, tables))):
        log_posterior += (codes == score) @ np.array([t[min(score, len(t) - 1)] for t in tables])
    posterior = softmax(log_posterior, axis=1)
    theta = posterior @ GRID
    return theta, np.sqrt(posterior @ GRID**2 - theta**2)


def two_parameters(bank):
    return np.array([[item.a, item.b] for item in bank.items]).T


def take_booklets(bank, theta, rng, fatigue=0.0, quitting=0.0):
    """`theta` is persons × 1 or persons × items. Each later position lowers it by `fatigue`."""
    a, b = two_parameters(bank)
    theta = np.broadcast_to(theta, (len(theta), len(a)))
    booklets = Layout(bank).booklets
    booklet = rng.integers(len(booklets), size=len(theta))
    codes = np.full(theta.shape, BLANK, np.int8)
    for k, form in enumerate(booklets):
        rows = np.flatnonzero(booklet == k)
        for position, items in enumerate(np.split(form.items, form.block_ends[:-1])):
            cells = np.ix_(rows, items)
            chance = expit(a[items] * (theta[cells] - fatigue * position - b[items]))
            quits = rng.random((len(rows), 1)) < quitting
            reached = np.where(quits, rng.integers(len(items), size=(len(rows), 1)), len(items))
            right = rng.random(chance.shape) < chance
            codes[cells] = np.where(np.arange(len(items)) < reached, right, BLANK)
    return Sample(bank, codes, booklet)


def take_adaptively(bank, theta, rng, length=20):
    """Each next item is one whose difficulty is near a running estimate of ability."""
    a, b = two_parameters(bank)
    theta = np.broadcast_to(theta, (len(theta), len(a)))
    codes, rows = np.full(theta.shape, BLANK, np.int8), np.arange(len(theta))
    estimate = np.zeros((len(theta), 1))
    for step in range(length):
        j = (abs(b - estimate) + 0.5 * rng.random(codes.shape) + 99.0 * (codes >= 0)).argmin(axis=1)
        codes[rows, j] = rng.random(len(rows)) < expit(a[j] * (theta[rows, j] - b[j]))
        estimate[:, 0] += (codes[rows, j] - 0.5) * 4 / (step + 3)
    return Sample(bank, codes, None)


def essay_bank(names, max_score=3):
    items = [{"id": name, "scale": "s", "model": "pcm", "max_score": max_score} for name in names]
    return Bank(id="essays", scales=[{"id": "s", "D": 1}], items=items, blanks="ignore")
