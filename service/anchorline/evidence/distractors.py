"""Who chose each answer of the items that have a key."""

from collections.abc import Mapping, Sequence

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.items import Item, plain
from anchorline.bank.layout import Layout
from anchorline.errors import quoted
from anchorline.evidence.fitted import FittedScale
from anchorline.irt.arrays import Codes, Floats, Indices, chunks
from anchorline.responses.raw import Responses
from anchorline.responses.scored import ScoredResponses
from anchorline.schema import Document, Finding

_CODES = 128
_FEWEST_CHOOSERS = 10
_CLEAR = 3.0  # Standard errors.


class Option(Document):
    answer: str
    score: int
    persons: int
    share: float
    """Weighted, among those who answered."""
    mean_theta: float | None
    """The mean EAP of those who gave this answer."""


def distractor_tables(
    bank: Bank,
    layout: Layout,
    datasets: Sequence[Responses],
    scored: ScoredResponses,
    weights: Floats,
    scales: Mapping[str, FittedScale],
) -> dict[str, list[Option]]:
    """By item id, for the keyed items of the fitted scales that have raw answers."""
    sums: dict[int, Floats] = {}
    starts = np.cumsum([0, *map(len, datasets)])
    for name, fitted in scales.items():
        theta = np.full(len(weights), np.nan)
        theta[fitted.rows] = fitted.theta
        keyed = {item.id for item in bank.items if item.key and item.scale == name}
        for start, dataset in zip(starts, datasets, strict=False):
            sources = [c for c, item in enumerate(dataset.items) if item in keyed]
            if dataset.scored or not sources:
                continue
            rows = slice(start, start + len(dataset))
            columns = np.array([layout.column[dataset.items[c]] for c in sources])
            by_code = _sum_by_code(
                dataset.codes, sources, scored.codes[rows], columns, weights[rows], theta[rows]
            )
            for c, j, found in zip(sources, columns.tolist(), by_code, strict=True):
                sums[j] = sums.get(j, 0) + _by_option(bank.items[j], dataset.answers[c], found)
    return {bank.items[j].id: _options(bank.items[j], s) for j, s in sums.items() if s[:, 0].any()}


def _sum_by_code(
    raw: Codes, sources: list[int], scores: Codes, columns: Indices, weights: Floats, theta: Floats
) -> Floats:
    """Items × codes × (persons, their weight, that of those with a θ, and their weighted θ)."""
    values = (None, weights, weights * ~np.isnan(theta), weights * np.nan_to_num(theta))
    sums = np.zeros((4, len(sources) * _CODES))
    for part in chunks(len(raw), len(sources)):
        counted = (scores[part].take(columns, axis=1) >= 0) & (weights[part, None] > 0)
        cells = np.flatnonzero(counted)
        answered = np.count_nonzero(counted, axis=1)
        bins = cells % len(sources) * _CODES + raw[part].take(sources, axis=1).ravel()[cells]
        for total, value in zip(sums, values, strict=True):
            each = None if value is None else value[part].repeat(answered)
            total += np.bincount(bins, each, len(total))
    return sums.T.reshape(len(sources), _CODES, 4)


def _by_option(item: Item, answers: Sequence[str], by_code: Floats) -> Floats:
    """Gathers the spellings of each answer under the key's own."""
    exact = {answer: k for k, answer in enumerate(item.key or {})}
    alike = {plain(answer): k for answer, k in exact.items()}
    sums = np.zeros((len(exact), by_code.shape[1]))
    for answer, found in zip(answers, by_code, strict=False):
        if found[0]:
            sums[exact.get(answer.strip(), alike[plain(answer)])] += found
    return sums


def _options(item: Item, sums: Floats) -> list[Option]:
    total = sums[:, 1].sum()
    return [
        Option(
            answer=answer,
            score=score,
            persons=int(persons),
            share=weight / total,
            mean_theta=theta / measured if measured else None,
        )
        for (answer, score), (persons, weight, measured, theta) in zip(
            (item.key or {}).items(), sums.tolist(), strict=True
        )
    ]


def key_findings(
    bank: Bank, tables: Mapping[str, list[Option]], scales: Mapping[str, FittedScale]
) -> list[Finding]:
    findings = []
    for name, fitted in scales.items():
        sd = float(fitted.theta.std())
        items = [
            i.id for i in bank.items if i.scale == name and _doubtful(tables.get(i.id, []), sd)
        ]
        if items:
            message = (
                f"On {quoted(items)}, those who gave a wrong answer are clearly abler than those "
                "who gave the keyed one. Check the key against the distractor table."
            )
            findings.append(Finding(code="doubtful_key", message=message, scale=name, items=items))
    return findings


def _doubtful(options: list[Option], sd: float) -> bool:
    best = max((option.score for option in options), default=0)
    chosen = [
        (option.score, option.persons, option.mean_theta)
        for option in options
        if option.persons >= _FEWEST_CHOOSERS and option.mean_theta is not None
    ]
    keyed = [(n, theta) for score, n, theta in chosen if score == best]
    wrong = [(n, theta) for score, n, theta in chosen if score == 0 < best]
    return bool(keyed) and any(
        all(theta - low > _CLEAR * sd * (1 / n + 1 / m) ** 0.5 for m, low in keyed)
        for n, theta in wrong
    )
