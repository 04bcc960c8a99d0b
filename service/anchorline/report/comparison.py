"""The comparison of two calibrations, as one self-contained HTML page."""

from anchorline.calibration.comparison import Comparison, ScaleComparison
from anchorline.report.rendering import render
from anchorline.report.svg import Plot, span


def render_comparison(comparison: Comparison) -> str:
    return render(
        "comparison.html",
        comparison=comparison,
        labels=_labels,
        threshold_plot=_threshold_plot,
        ability_plot=_ability_plot,
    )


def _labels(scale: ScaleComparison) -> list[str]:
    methods = [side.method.upper() for side in (scale.first, scale.second)]
    if methods[0] == methods[1]:
        return [f"First {methods[0]}", f"Second {methods[1]}"]
    return methods


def _threshold_plot(scale: ScaleComparison) -> Plot:
    pairs = [pair for pair in scale.parameters if pair.is_threshold]
    heights = span(value for pair in pairs for value in (pair.first, pair.second))
    across = (0, len(pairs) + 1)
    plot = Plot("Thresholds by method", across, heights, "Thresholds, in the table's order", "θ")
    plot.x_ticks = [tick for tick in plot.x_ticks if tick and tick == int(tick)]
    plot.legend = list(zip(_labels(scale), ("s0", "s1"), strict=True))
    for x, pair in enumerate(pairs, 1):
        tip = f"{pair.item}, {pair.parameter}"
        plot.line((x, x), (pair.first, pair.second), "rule")
        plot.dot(x, pair.first, "s0", 3.5, tip)
        plot.dot(x, pair.second, "s1", 2.2, tip)
    return plot


def _ability_plot(scale: ScaleComparison) -> Plot | None:
    sides = zip(_labels(scale), (scale.first, scale.second), strict=True)
    # A calibration keeps the colour that it has among the thresholds.
    series = [
        (f"{label}: {curve.estimator}", f"s{number + 2 * k}", curve)
        for number, (label, side) in enumerate(sides)
        for k, curve in enumerate(side.abilities)
    ]
    if not series:
        return None
    across = span(x for *_, curve in series for x in curve.mean_score)
    heights = span(y for *_, curve in series for y in curve.theta)
    plot = Plot("Ability against mean score", across, heights, "Mean item score", "θ")
    for name, style, curve in series:
        plot.legend.append((name, style))
        for x, y in zip(curve.mean_score, curve.theta, strict=True):
            plot.dot(x, y, style, 2.5)
    return plot
