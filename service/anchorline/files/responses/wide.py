"""Files with one row a person."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from anchorline.bank.document import Bank
from anchorline.files import limits
from anchorline.files.responses.cells import (
    EMPTY,
    MAX_TEXTS,
    Cells,
    ItemCells,
    TextCodes,
    too_many_answers,
)
from anchorline.files.responses.columns import Columns
from anchorline.files.source import ROW, Source, read_ahead, tidy
from anchorline.irt.arrays import Flags


class _Vocabulary:
    """The texts of each item column. It starts from the bank's, so most files add none."""

    def __init__(self, source: Source, columns: Columns, bank: Bank, scored: bool) -> None:
        self.source, self.items = source, columns.items
        usual = {
            item.id: tuple(
                item.key if item.key and not scored else map(str, range(item.max_score + 1))
            )
            for item in bank.items
        }
        enums = {texts: pl.Enum(texts) for texts in {usual[item] for item in self.items.values()}}
        self.texts = {c: list(usual[item]) for c, item in self.items.items()}
        self.enums = {c: enums[usual[item]] for c, item in self.items.items()}

    def is_coded(self, batch: pl.DataFrame) -> bool:
        return not self._text_columns(batch)

    def _text_columns(self, batch: pl.DataFrame) -> list[str]:
        types = batch.dtypes
        return [str(c) for c in self.enums if types[c] == pl.String]

    def encode(self, batch: pl.DataFrame) -> TextCodes:
        """Items × rows."""
        if texts := self._text_columns(batch):
            for found in batch.select(pl.col(texts).drop_nulls().unique().implode()):
                self._learn(int(found.name), found[0].head(MAX_TEXTS + 1))
            batch = batch.cast({c: self.enums[int(c)] for c in texts})
        types = batch.dtypes
        columns = batch.with_columns(pl.col(pl.Enum).to_physical()).get_columns()
        cells = pl.concat([columns[c] for c in self.enums]).fill_null(EMPTY)
        codes = cells.to_numpy(writable=True).reshape(len(self.enums), batch.height)
        for c, item_codes in zip(self.enums, codes, strict=True):
            if types[c] == pl.UInt8:
                self._encode_digits(c, item_codes)
        return codes

    def _encode_digits(self, c: int, cells: TextCodes) -> None:
        """Replace each digit by the index of its text."""
        values = cells.tobytes()
        found = bytes(digit for digit in range(10) if digit in values)
        self._learn(c, map(str, found))
        if (indices := bytes(self.texts[c].index(str(digit)) for digit in found)) != found:
            cells[:] = np.frombuffer(values.translate(bytes.maketrans(found, indices)), np.uint8)

    def _learn(self, c: int, found: Iterable[str]) -> None:
        new = sorted(set(found).difference(self.texts[c]))
        if len(self.texts[c]) + len(new) > MAX_TEXTS:
            raise too_many_answers(self.items[c], self.source.header[c], new)
        if new:
            self.texts[c] += new
            self.enums[c] = pl.Enum(self.texts[c])


def collect_wide(source: Source, columns: Columns, bank: Bank, scored: bool) -> Cells:
    vocabulary = _Vocabulary(source, columns, bank, scored)
    texts = [str(c) for c in range(len(source.header)) if c not in columns.items]
    frames = [pl.DataFrame(schema={**dict.fromkeys(texts, pl.String()), ROW: pl.Int64()})]
    parts = [np.empty((len(columns.items), 0), np.uint8)]
    count = 0
    # A batch of text takes many times the room, and has texts to learn that make the next smaller.
    for batch in read_ahead(source.batches(vocabulary.enums), beside=vocabulary.is_coded):
        codes = vocabulary.encode(batch)
        people = batch.select(*(tidy(pl.col(c)) for c in texts), ROW)
        if columns.person is not None and people[str(columns.person)].has_nulls():
            filled = _filled(people, codes, vocabulary)
            people, codes = people.filter(filled), codes.compress(filled, axis=1)
        count += people.height
        limits.check(count, limits.MAX_PERSONS, "persons")
        limits.check(count * len(texts), limits.MAX_KEPT_CELLS, "cells that are not responses")
        frames.append(people)
        parts.append(codes)
    everyone, codes = pl.concat(frames, rechunk=True), np.hstack(parts)
    if columns.person is None:
        persons = _unnamed_persons(everyone, codes, vocabulary)
        if not persons.all():
            everyone, codes = everyone.filter(persons), codes.compress(persons, axis=1)
    items = [
        ItemCells(
            item,
            source.header[c],
            vocabulary.texts[c],
            item_codes,
            source.missing.get(c),
        )
        for (c, item), item_codes in zip(columns.items.items(), codes, strict=True)
    ]
    return Cells(everyone, items, lambda person, _: everyone[ROW][person])


def _unnamed_persons(people: pl.DataFrame, codes: TextCodes, vocabulary: _Vocabulary) -> Flags:
    """Which rows are persons, in a file without ids.

    If it holds nothing but answers, a row of empty cells before the last answer is a person who
    gave none; leaving it out would renumber those after it.
    """
    filled = _filled(people, codes, vocabulary)
    if any(cells.count() for cells in people.drop(ROW)):
        return filled
    return np.logical_or.accumulate(filled[::-1])[::-1].copy()


def _filled(people: pl.DataFrame, codes: TextCodes, vocabulary: _Vocabulary) -> Flags:
    """Which rows hold anything but spaces."""
    rows = np.zeros(people.height, bool)
    for cells in people.drop(ROW):
        rows |= cells.is_not_null().to_numpy()
    for item_codes, texts in zip(codes, vocabulary.texts.values(), strict=True):
        has_text = item_codes != EMPTY
        for t, text in enumerate(texts):
            if not text.strip():
                has_text &= item_codes != t
        rows |= has_text
    return rows
