"""The parameter files of flexMIRT and Winsteps, as rows of an item table."""

import math
import re
from collections.abc import Iterable

from scipy.special import expit

from anchorline.errors import Invalid
from anchorline.files.banks.cells import read_number, read_whole
from anchorline.files.banks.rows import Faults, Line, Row, field_name
from anchorline.irt.item import MAX_SCORE

# Below this Winsteps status an item is extreme, unanswered, deleted or inestimable.
_ESTIMATED = 1


def flexmirt_rows(lines: Iterable[Line], warnings: list[str]) -> list[Row]:
    """A -prm file: kind, label, group, dimensions, model, categories, then the parameters."""
    rows, faults = [], Faults()
    for number, cells in lines:
        with faults.at(Row("flexMIRT", number, {})):
            filled = [cell for cell in cells if cell]
            if len(filled) < 7:
                raise ValueError("it is too short for a line of a -prm file")
            kind, group, dimensions, model = (read_whole(filled[c]) for c in (0, 2, 3, 4))
            if group != 1 or dimensions != 1:
                raise ValueError("only files with one group and one dimension can be read")
            values = [read_number(cell) for cell in filled[5:]]
            if kind == 1:
                fields = _flexmirt_item(model, read_whole(filled[5]) - 1, values[1:])
                rows.append(Row("flexMIRT", number, {"id": filled[1]} | fields))
            elif model != 0 or values != [0, 1]:
                warnings.append("The file's population is not N(0, 1); set the scale's prior.")
    faults.check()
    return rows


def _flexmirt_item(code: int, steps: int, values: list[float]) -> dict[str, str]:
    lengths = {1: 3, 2: steps + 1, 3: 2 * steps + 3}
    if not 0 < steps <= MAX_SCORE or lengths.get(code) != len(values):
        raise ValueError("its model, categories and number of parameters do not go together")
    fields: dict[str, object]
    if code == 1:
        fields = {"model": "3pl", "c": float(expit(values[0])), "a": values[2]}
        intercepts = values[1:2]
    elif code == 2:
        fields = {"model": "2pl" if steps == 1 else "grm", "a": values[-1]}
        intercepts = values[:-1]
    else:
        # Contrast type, scoring contrasts, slope, contrast type, intercept contrasts.
        if values[1 : steps + 1] != [1] + [0] * (steps - 1) or values[0] != values[steps + 2]:
            raise ValueError("it is a nominal item, and not one of partial credit")
        fields = {"model": "2pl" if steps == 1 else "gpcm", "a": values[steps + 1]}
        intercepts = _from_trend_contrasts(values[steps + 3 :])
    fields |= {f"d{k}": value for k, value in enumerate(intercepts, 1)} | {"max_score": steps}
    return {name: str(value) for name, value in fields.items()}


def _from_trend_contrasts(gamma: list[float]) -> list[float]:
    """Category intercepts from the coefficients of a linear term and a sine series."""
    steps = len(gamma)
    return [
        gamma[0] * k + sum(gamma[j] * math.sin(math.pi * j * k / steps) for j in range(1, steps))
        for k in range(1, steps + 1)
    ]


def aligned_cells(text: str) -> list[Line]:
    """The cells of an item file whose fields are aligned by spaces; nothing for any other file.

    The name, which comes last and may hold spaces, is moved to the front.
    """
    lines: list[Line] = []
    name_at = 0
    for number, line in enumerate(text.splitlines(), 1):
        if not name_at and re.match(r"[; ]*ENTRY +MEASURE .* NAME", line):
            name_at = line.rindex("NAME")
        if not name_at or not line.strip():
            continue
        if line[name_at - 1 : name_at].strip():
            detail = f"Row {number} of the Winsteps file is not aligned with its headings."
            raise Invalid("invalid_bank", detail)
        lines.append((number, [line[name_at:].strip(), *line[:name_at].lstrip("; ").split()]))
    return lines


def winsteps_rows(lines: Iterable[Line], warnings: list[str]) -> list[Row]:
    """An IFILE of Rasch measures. Its title lines come before the headings."""
    rows, faults = [], Faults()
    headings: list[str] = []
    for number, cells in lines:
        if not {"entry", "measure"} <= set(headings):
            headings = [field_name(cell) for cell in cells]
            continue
        line = Row("Winsteps", number, dict(zip(headings, cells, strict=False)))
        with faults.at(line):
            rows.append(_winsteps_item(line))
    faults.check()
    if not rows:
        detail = "This is no Winsteps item file: it needs the headings ENTRY, MEASURE and NAME."
        raise Invalid("invalid_bank", detail)
    if waiting := sum(not row.cells["b"] for row in rows):
        warnings.append(f"{waiting} items have no estimated measure, and await calibration.")
    return rows


def _winsteps_item(line: Row) -> Row:
    if (line.get("score", read_number) or 0) > (line.get("count", read_number) or math.inf):
        raise ValueError(
            "the item has more than two categories, and an item file does not hold its steps. "
            "Put measures and steps in an item table, and import it with form=b_plus_d"
        )
    entry = line.name("entry").lstrip("; ")
    status = line.get("st" if "st" in line.cells else "status", read_whole)
    measured = status is None or status >= _ESTIMATED
    cells = {"id": line.cells.get("name") or entry, "model": "rasch"}
    return Row(line.table, line.number, cells | {"b": line.name("measure") if measured else ""})
