"""A calibration's result and a sheet of scores, in brief."""

lazy import polars as pl

from anchorline.cli.terminal import say, table
lazy from anchorline.calibration.result import CalibrationResult, ScaleResult
lazy from anchorline.schema import Finding
lazy from anchorline.scoring.impact import Impact
lazy from anchorline.scoring.reporting import shown

_STATUSES = ("anchor", "released", "estimated", "excluded")


def print_result(result: CalibrationResult) -> None:
    table(
        ["Scale", "Persons", "Anchors", "Released", "New", "Excluded", "Mean", "SD", "Reliability"],
        ([name, *_figures(scale)] for name, scale in result.scales.items()),
    )
    print_findings("Blocks publishing", [f for f in result.findings if f.blocks_publishing])
    print_findings("Note", [f for f in result.findings if not f.blocks_publishing])


def print_findings(kind: str, findings: list[Finding]) -> None:
    for finding in findings:
        say(f"{kind}: {finding.message} [{finding.code}]")


def how_to_overrule(obstacles: list[Finding]) -> str:
    codes = ",".join(dict.fromkeys(finding.code for finding in obstacles))
    return f"Read the report; to overrule it, add --accept {codes}."


def print_impact(dataset: str, impact: Impact) -> None:
    say(f"The {impact.persons:,} persons of {dataset}, in reported points:")
    rows = []
    for name, scale in impact.scales.items():
        shifts = (scale.shift and getattr(scale.shift, n) for n in ("mean", "lowest", "highest"))
        rows.append([name, *shifts, scale.changed_level, scale.gained_score, scale.lost_score])
    table(
        ["Scale", "Mean shift", "Lowest", "Highest", "Change level", "Gain a score", "Lose one"],
        rows,
    )


def _figures(scale: ScaleResult) -> list[float]:
    statuses, population = [str(item.status) for item in scale.items.values()], scale.population
    counts = map(statuses.count, _STATUSES)
    return [population.persons, *counts, population.mean, population.sd, scale.reliability]


def print_scores(sheet: pl.DataFrame, persons: int) -> None:
    """The first persons of a score sheet, with a line for each scale."""
    scales = [name.removesuffix("_level") for name in sheet.columns if name.endswith("_level")]
    rows = []
    for person in sheet.head(persons).iter_rows(named=True):
        for scale in scales:
            score, se, level, status = (
                person[f"{scale}_{field}"] for field in ("score", "se", "level", "status")
            )
            figures = [None, None] if score is None else [shown(score, 2), f"{se:.2f}"]
            rows.append([person["person"], scale, *figures, level, person["error"] or status])
    table(["Person", "Scale", "Score", "SE", "Level", "Status"], rows)
