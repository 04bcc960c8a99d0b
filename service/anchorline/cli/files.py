"""The files that commands read and write."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import click

from anchorline.cli.terminal import printable, show, warn
from anchorline.errors import NotFound, quoted
lazy from anchorline.bank.document import Bank
lazy from anchorline.files import limits
lazy from anchorline.files.banks.options import BankOptions
lazy from anchorline.files.banks.reading import read_bank
lazy from anchorline.files.options import ReadOptions
lazy from anchorline.files.responses import Upload, read_responses

TABLES = ("items", "scales", "blocks", "booklets", "groups", "bank")


class _Input(click.Path):
    """A missing file is not a wrong command, and has its own exit code."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).exists():
            raise _no_file(value)
        return super().convert(value, param, ctx)


INPUT = _Input(dir_okay=False, path_type=Path)
BANK_INPUT = _Input(path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
FOLDER = click.Path(file_okay=False, writable=True, path_type=Path)


def names_file(name: str) -> bool:
    """Whether an argument that is a file or an id is the file. A missing file is an error."""
    path = Path(name)
    if not path.is_file() and (path.name != name or path.suffix in (".json", ".csv", ".xlsx")):
        raise _no_file(name)
    return path.is_file()


def _no_file(name: object) -> NotFound:
    return NotFound("file_not_found", f"There is no file {quoted([str(name)])}.")


def refuse_repeats(paths: Iterable[Path]) -> None:
    """The same responses twice would count every person twice."""
    for first, second in combinations(paths, 2):
        if first.samefile(second):
            raise click.UsageError(f"The file {quoted([str(second)])} is named twice.")


def table_files(path: Path) -> dict[str, Path]:
    """A bank's files by table: one file, or the CSV tables in a folder."""
    if not path.is_dir():
        return {"items": path}
    return {name: file for name in TABLES if (file := path / f"{name}.csv").is_file()}


def read_input(path: Path) -> bytes:
    limits.check(path.stat().st_size, limits.MAX_BYTES, "bytes")
    return path.read_bytes()


def load_bank(
    path: Path,
    tables: Mapping[str, Path] | None = None,
    options: BankOptions | None = None,
    base: Bank | None = None,
) -> Bank:
    """`tables` are further files, by the name of the table that each holds."""
    if not (found := table_files(path)):
        raise _no_file(path / "items.csv")
    data = {name: read_input(file) for name, file in {**found, **(tables or {})}.items()}
    imported = read_bank(data, options or BankOptions(), base)
    warn_all(imported.warnings)
    return imported.bank


def load_upload(
    path: Path, bank: Bank, options: ReadOptions, purpose: Literal["dataset", "scoring"]
) -> Upload:
    upload = read_responses(read_input(path), bank, options, purpose)
    warn_all(upload.summary.warnings)
    return upload


def warn_all(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"Warning: {warning}")


def bank_json(bank: Bank) -> bytes:
    return bank.model_dump_json(indent=1, exclude_none=True).encode()


def spare_inputs(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the same command reads."""
    existing = [path for path in outputs if path.exists()]
    for source in inputs:
        if source.is_file() and any(source.samefile(path) for path in existing):
            raise click.UsageError(f"This would overwrite {quoted([str(source)])}. Change --out.")


def retire(paths: Iterable[Path]) -> None:
    """Rename what an earlier run left, which would be taken for part of this one's output."""
    for path in filter(Path.exists, paths):
        path.replace(f"{path}.old")


def dataset_name(path: Path) -> str | None:
    return printable(path.name)[:200].strip() or None


def require_suffix(out: Path, suffix: str) -> None:
    """Refuse a name that promises another format."""
    if out.suffix.lower() not in (suffix, ""):
        raise click.UsageError(f"--out must end in {suffix}: that is the format of this file.")


def write_output(out: Path, data: bytes) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(data)
    show({"file": out}, f"Wrote {out}.")
