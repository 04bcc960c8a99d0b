"""Scores persons under one version of a bank."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from anchorline.bank.blanks import NOT_ADMINISTERED
from anchorline.bank.document import Bank
from anchorline.bank.layout import Layout
from anchorline.bank.scales import ScoringMethod
from anchorline.errors import Fault, Invalid, quoted
from anchorline.irt.arrays import Codes, Indices, chunks, members
from anchorline.responses.raw import Responses
from anchorline.responses.scored import score_responses
from anchorline.scoring.groups import Groups
from anchorline.scoring.reading import RequestReader
from anchorline.scoring.requests import (
    BatchRequest,
    MalformedPerson,
    Person,
    ScoreRequest,
    ScoringOptions,
)
from anchorline.scoring.scale_scorer import ScaleScorer
from anchorline.scoring.sheet import ScoreSheet

_METHODS: tuple[ScoringMethod | None, ...] = (None, *get_args(ScoringMethod))
_PART_CELLS = 1 << 25  # Persons are scored in parts of about this many responses.
_LEAST_WIDTH = 128
_NEGATIVE_BYTES = bytes(range(128, 256))

# For each scale, the fields of `ScaleScore` by person.
Part = dict[str, pl.DataFrame]


class Scorer:
    """Safe to share among threads: its tables are built on first use, and then only read."""

    def __init__(self, bank: Bank, version: int) -> None:
        self.bank, self.version = bank, version
        self.layout, self.groups = Layout(bank), Groups(bank)
        self.scales = {scale.id: ScaleScorer(bank, scale, self.groups) for scale in bank.scales}
        self._reader = RequestReader(bank, self.layout)

    def warm(self) -> None:
        """Builds the tables that the first requests would otherwise wait for."""
        for scale in self.scales.values():
            scale.warm(self.layout.booklets)

    def score(self, request: ScoreRequest) -> dict[str, Any]:
        """A `ScoreAnswer`, as plain values."""
        items, codes = self._reader.read(request)
        group = self.groups.find(request.group)
        responded = bool(codes.tobytes().lstrip(_NEGATIVE_BYTES))
        scores = {
            name: scale.score(items, codes, responded, group, request.method)
            for name, scale in self.scales.items()
        }
        return {"bank": self.bank.id, "version": self.version, "scores": scores}

    def score_batch(self, request: BatchRequest) -> ScoreSheet:
        persons = request.entries()
        faults: dict[int, Fault] = {}
        parts = [
            self._score_persons(persons[rows], rows.start, faults) for rows in self._parts(persons)
        ]
        ids = [person.id for person in persons]
        texts = pl.Series([None if name is None else str(name) for name in ids], dtype=pl.String)
        numbered = pl.Series([isinstance(name, int) for name in ids], dtype=pl.Boolean)
        return ScoreSheet(self.bank.id, self.version, texts, _stack(parts), faults, numbered)

    def score_file(
        self, responses: Responses, options: ScoringOptions, warnings: Sequence[str] = ()
    ) -> ScoreSheet:
        """Items that `responses` has no column for count as not administered.

        The `warnings` from reading the file go on the sheet.
        """
        group, faults = self._file_groups(responses, options)
        parts = []
        for rows in self._parts(responses):
            some = replace(
                responses,
                persons=responses.persons[rows],
                booklets=responses.booklets[rows],
                codes=responses.codes[rows],
            )
            scored = score_responses(self.bank, self.layout, some, self.bank.blanks)
            faults |= {rows.start + row: fault for row, fault in scored.faults.items()}
            parts.append(self._score_codes(scored.codes, group[rows], options.method))
        faults = dict(sorted(faults.items()))
        return ScoreSheet(
            self.bank.id, self.version, responses.persons, _stack(parts), faults, warnings=warnings
        )

    def _parts(self, persons: Responses | Sequence[object]) -> list[slice]:
        width = max(len(self.bank.items), _LEAST_WIDTH)
        return list(chunks(len(persons), width, _PART_CELLS)) or [slice(0, 0)]

    def _score_persons(
        self, persons: Sequence[Person | MalformedPerson], start: int, faults: dict[int, Fault]
    ) -> Part:
        codes = np.full((len(persons), len(self.bank.items)), NOT_ADMINISTERED, np.int8)
        group, method = np.zeros((2, len(persons)), np.intp)
        for i, person in enumerate(persons):
            if isinstance(person, MalformedPerson):
                faults[start + i] = person.fault
                continue
            try:
                self._check_version(person)
                items, given = self._reader.read(person)
                group[i] = self.groups.find(person.group)
            except Invalid as error:
                faults[start + i] = error.faults[0]
            else:
                codes[i][items] = given
                method[i] = _METHODS.index(person.method)
        alike = list(members(method)) or [(0, method)]
        parts = [self._score_codes(codes[rows], group[rows], _METHODS[m]) for m, rows in alike]
        restored = np.argsort(np.concatenate([rows for _, rows in alike]))
        return {name: frame[restored] for name, frame in _stack(parts).items()}

    def _check_version(self, person: Person) -> None:
        if person.version not in (None, self.version):
            detail = (
                f"This person asks for version {person.version}, but the batch is scored under "
                f"version {self.version}. Set 'version' on the batch."
            )
            raise Invalid.of([Fault("mixed_versions", detail)])

    def _score_codes(self, codes: Codes, group: Indices, method: ScoringMethod | None) -> Part:
        responded = codes.max(axis=1) >= 0
        return {
            name: scale.score_all(codes, responded, group, method)
            for name, scale in self.scales.items()
        }

    def _file_groups(
        self, responses: Responses, options: ScoringOptions
    ) -> tuple[Indices, dict[int, Fault]]:
        group = np.full(len(responses), self.groups.find(options.group))
        faults: dict[int, Fault] = {}
        column = options.group_column
        if column is None:
            return group, faults
        if column not in responses.columns:
            others = quoted(responses.columns.columns) or "none"
            detail = f"The file has no column {column!r} for groups. Its other columns: {others}."
            raise Invalid.of([Fault("unknown_column", detail, column=column)])
        named = pl.DataFrame({"name": responses.columns[column]}).with_row_index().drop_nulls()
        for name, rows in named.group_by("name").agg("index").iter_rows():
            try:
                group[rows] = self.groups.find(name)
            except Invalid as error:
                faults |= dict.fromkeys(rows, error.faults[0])
        return group, faults


def _stack(parts: Sequence[Part]) -> Part:
    return {name: pl.concat([part[name] for part in parts]) for name in parts[0]}
