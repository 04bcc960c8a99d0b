"""Benchmarks as rows of tables, and the tables as sections of docs/benchmarks.md."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contest import Contest

Cells = Sequence[str]


@dataclass(frozen=True)
class Run:
    """What every row of one run shares."""

    seed: int
    quick: bool

    def persons(self, full: int) -> int:
        """A quick run only checks that each row works, on a twenty-fifth of the larger studies."""
        return max(min(full, 2000), full // 25) if self.quick else full


@dataclass(frozen=True)
class Table:
    name: str
    headings: Cells
    rows: Mapping[str, Callable[[Run], list[Cells]]]
    """By the name that `--only` takes. One measurement may give several lines."""


class Disagreement(Exception):
    """Our answer is worse than a peer's, or no peer confirms it: times would mean nothing."""


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.{int(size < 1e7)}f} MB"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2f}×" if ratio < 2 else f"{ratio:.1f}×"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def against(ratio: float | None, target: float) -> Cells:
    """The cells for a ratio and its target."""
    if ratio is None:
        return ["no peer", f"{target:g}×"]
    return [times(ratio), verdict(f"{target:g}×", ratio >= target)]


def standings(
    contest: Contest, cost: Callable = lambda outcome: outcome.seconds, show: Callable = duration
) -> tuple[str, float | None]:
    """The peers' results in words, and the least cost among those whose answer agrees."""
    lines, costs = [], []
    for outcome, agreement in contest.peers:
        if outcome.failure:
            print(f"{outcome.name} failed:\n{outcome.failure}")
            lines.append(f"{outcome.name}: failed")
        elif agreement is None:
            lines.append(f"{outcome.name}: stopped after {duration(outcome.seconds)}")
        elif agreement.ours_worse:
            raise Disagreement(f"{outcome.name} fits better: {agreement.note}")
        else:
            counted = "" if agreement.same else "not counted: "
            lines.append(f"{outcome.name}: {show(cost(outcome))} ({counted}{agreement.note})")
            costs += [cost(outcome)] * bool(agreement.same)
    if not costs and any(agreement for _, agreement in contest.peers):
        raise Disagreement("; ".join(lines))
    return "<br>".join(lines) or "none installed", min(costs, default=None)


def line(cells: Cells) -> str:
    return f"| {' | '.join(cells)} |"


def heading(table: Table) -> str:
    return f"{line(table.headings)}\n|{'---|' * len(table.headings)}"


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and the next `<!-- end -->`."""
    section = re.compile(f"(<!-- {name} -->).*?(<!-- end -->)", re.DOTALL)
    written, found = section.subn(lambda m: f"{m[1]}\n{text}\n{m[2]}", page.read_text("utf-8"))
    if not found:
        raise LookupError(f"{page} has no section <!-- {name} -->")
    page.write_text(written, "utf-8")
