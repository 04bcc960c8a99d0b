"""Output for people and for scripts. Users' text never acts as markup or as a control code."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy from pydantic_core import to_jsonable_python
lazy from rich import box
lazy from rich.console import Console
lazy from rich.progress import Progress
lazy from rich.table import Table
lazy from rich.text import Text

_JSON = "anchorline.json"


def _remember_json(ctx: click.Context, param: click.Parameter, wanted: bool) -> None:
    ctx.meta[_JSON] = wanted


json_option = click.option(
    "--json",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_remember_json,
    help="Print JSON, for scripts.",
)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get(_JSON))


def printable(value: object) -> str:
    """Text with each control or invisible character spelt out, as in `\\x1b`."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def say(text: str) -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(document: Any) -> None:
    click.echo(json.dumps(to_jsonable_python(document, by_alias=True), indent=2))


def show(document: Any, for_people: str | Callable[[], None]) -> None:
    """A command's outcome: the document under --json, and otherwise a sentence or tables."""
    if wants_json():
        print_json(document)
    elif isinstance(for_people, str):
        say(for_people)
    else:
        for_people()


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    listed = list(rows)
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for c, heading in enumerate(headings):
        numbers = any(type(row[c]) in (int, float) for row in listed)
        drawn.add_column(
            Text(printable(heading)), justify="right" if numbers else "left", overflow="fold"
        )
    for row in listed:
        drawn.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(drawn)


def listing(records: Sequence[Any], columns: Sequence[str], when_empty: str) -> None:
    """Records as a table of some of their attributes."""

    def draw() -> None:
        headings = [name.replace("_", " ").capitalize() for name in columns]
        table(headings, ([getattr(record, name) for name in columns] for record in records))

    show(records, draw if records else when_empty)


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3f}"
        case Mapping():
            return ", ".join(f"{printable(key)}: {_cell(part)}" for key, part in value.items())
        case list() | tuple():
            return ", ".join(map(_cell, value))
    return f"{value:%Y-%m-%d %H:%M}" if hasattr(value, "strftime") else printable(value)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Takes the share done. The bar is on standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)
