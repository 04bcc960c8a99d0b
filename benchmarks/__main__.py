"""Runs the benchmarks, prints their tables and writes them into docs/benchmarks.md."""

import secrets
import sys
import time
import traceback

import click

from benchmarks import features, load, operations, targets, versus
from benchmarks.measure import occasion
from benchmarks.peers import PEERS, ROOT
from benchmarks.tables import Run, Table, heading, line, write_section

MAIN = (targets.TARGETS, targets.GROWTH)
WIDE = (*load.TABLES, *features.TABLES, operations.OPERATIONS, versus.VERSUS)
NAMES = [name for table in MAIN + WIDE for name in (table.name, *table.rows)]


@click.command()
@click.option("--wide", is_flag=True, help="Run the second part: features, interfaces and load.")
@click.option("--only", multiple=True, type=click.Choice(NAMES), help="A table or a row.")
@click.option("--quick", is_flag=True, help="Check at reduced size, and write nothing.")
@click.option("--seed", type=click.IntRange(0), help="By default a fresh one.")
def main(wide: bool, only: tuple[str, ...], quick: bool, seed: int | None) -> None:
    """Time Anchorline beside every peer that is installed.

    A table is written into the docs when all of its rows have run at full size.
    """
    run = Run(secrets.randbelow(10**6) if seed is None else seed, quick)
    if missing := [peer.name for peer in PEERS if not peer.installation]:
        print(f"Not installed: {', '.join(missing)}. docs/benchmarks.md says how to add them.")
    caption = _caption(run)
    print(caption)
    sound = True
    for table in MAIN + WIDE if only else WIDE if wide else MAIN:
        names = [name for name in table.rows if not only or {name, table.name} & set(only)]
        if not names:
            continue
        lines, whole = _measure(table, names, run)
        sound &= whole
        if not quick and len(names) == len(table.rows):
            text = "\n".join([heading(table), *lines, "", caption])
            write_section(ROOT / "docs/benchmarks.md", table.name, text)
    sys.exit(0 if sound else 1)


def _measure(table: Table, names: list[str], run: Run) -> tuple[list[str], bool]:
    """The table's lines, and whether every row gave a result. A row that fails says so."""
    print(f"\n{heading(table)}")
    lines, whole = [], True
    for name in names:
        start = time.perf_counter()
        try:
            measured = table.rows[name](run)
        except Exception as error:
            traceback.print_exc()
            measured, whole = [[f"`{name}`", f"**failed**: {type(error).__name__}"]], False
        lines += map(line, measured)
        spent = f"  ({name}, {time.perf_counter() - start:.0f} s)"
        print("\n".join(map(line, measured)) + spent, flush=True)
    return lines, whole


def _caption(run: Run) -> str:
    options = sys.argv[1:] + ["--seed", str(run.seed)] * ("--seed" not in sys.argv)
    peers = ", ".join(
        f"{peer.package if peer.name == 'JAGS' else peer.name} {peer.installation[1]}"
        for peer in PEERS
        if peer.installation
    )
    return f"`python -m benchmarks {' '.join(options)}`, {occasion()}. Peers: {peers or 'none'}."


if __name__ == "__main__":
    main()
