"""The scores of many persons, as JSON or as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import orjson
import polars as pl

from anchorline.errors import Fault
from anchorline.scoring.answers import PersonError, ScaleScore

_LEADING = ("score", "se", "level", "status")
_COLUMNS = (*_LEADING, *(name for name in ScaleScore.model_fields if name not in _LEADING))
_JSON_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class ScoreSheet:
    bank: str
    version: int
    persons: pl.Series
    """Person ids as text."""
    scales: dict[str, pl.DataFrame]
    """For each scale, the fields of `ScaleScore` by person; meaningless for a faulty person."""
    faults: dict[int, Fault]
    """By row index from 0, the persons who could not be scored."""
    numbered: pl.Series | None = None
    """Which ids came as JSON numbers, and so go back as numbers."""
    warnings: Sequence[str] = ()
    """About the file that the responses were read from."""

    def __len__(self) -> int:
        return len(self.persons)

    def fields(self, scale: str) -> pl.DataFrame:
        """The fields of `ScaleScore` by person, all null for a faulty person."""
        frame = self.scales[scale]
        if not self.faults:
            return frame
        faulty = pl.int_range(pl.len()).is_in(list(self.faults))
        return frame.select(pl.when(~faulty).then(pl.all()))

    def to_frame(self) -> pl.DataFrame:
        """`person`, `<scale>_<field>` for each scale, `error`, `error_detail` and `version`."""
        codes = self._by_fault([fault.code for fault in self.faults.values()])
        details = self._by_fault([fault.detail for fault in self.faults.values()])
        columns = {"person": self.persons}
        for scale in self.scales:
            frame = self.fields(scale)
            for field in _COLUMNS:
                name = f"{scale}_{field}"
                while name in columns:  # Scales `x` and `x_theta` both have an `x_theta_se`.
                    name += "_"
                columns[name] = frame[field]
        frame = pl.DataFrame(columns | {"error": codes, "error_detail": details})
        return frame.with_columns(version=pl.lit(self.version))

    def to_json(self) -> bytes:
        """A `BatchAnswer`."""
        return b"".join(self.json_parts())

    def json_parts(self) -> Iterator[bytes]:
        """`to_json` in pieces of a few megabytes, for streaming."""
        head = {"bank": self.bank, "version": self.version, "warnings": self.warnings}
        yield orjson.dumps(head)[:-1] + b',"persons":['
        errors = self._by_fault([_error_json(fault) for fault in self.faults.values()])
        for start in range(0, len(self), _JSON_ROWS):
            yield b"," * (start > 0) + self._json_rows(slice(start, start + _JSON_ROWS), errors)
        yield b"]}"

    def _json_rows(self, rows: slice, errors: pl.Series) -> bytes:
        ids = self.persons[rows]
        start = ids.to_frame("id").to_struct().struct.json_encode().str.strip_suffix("}")
        if self.numbered is not None:
            start = ('{"id":' + ids).zip_with(self.numbered[rows], start)
        scores = pl.DataFrame(
            {name: frame[rows].to_struct() for name, frame in self.scales.items()}
        )
        outcome = errors[rows].fill_null('"scores":' + scores.to_struct().struct.json_encode())
        return (start + "," + outcome + "}").str.join(",").cast(pl.Binary).item()

    def _by_fault(self, values: list[str]) -> pl.Series:
        column = pl.repeat(None, len(self), dtype=pl.String, eager=True)
        return column.scatter(list(self.faults), values) if values else column


def _error_json(fault: Fault) -> str:
    fields = {name: value for name in PersonError.model_fields if (value := getattr(fault, name))}
    return '"error":' + orjson.dumps(fields).decode()
