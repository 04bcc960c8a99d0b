"""The plots of a calibration's report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from anchorline.bank.document import Bank
from anchorline.bank.scales import Scale
from anchorline.calibration.options import Review
from anchorline.calibration.result import Curve, Population, ScaleResult, Values
from anchorline.evidence.dependence import NOTABLE, Dependence
from anchorline.evidence.information import Information
from anchorline.evidence.item_map import ItemMap
from anchorline.evidence.position import Blocks, PositionEffect
from anchorline.evidence.raters import RaterAgreement
from anchorline.irt.item_set import ItemSet
from anchorline.report.svg import SERIES, Plot, span

_STATUS_STYLES = {"estimated": "s0", "anchor": "s2", "released": "s1", "kept, but misfits": "s3"}
_BLOCK_STYLES = {"all": "s7", "anchor": "s2", "new": "s0"}


def _reported(scale: Scale, theta: Iterable[float]) -> list[float]:
    return [scale.slope * value + scale.intercept for value in theta]


def _along_scale(title: str, scale: Scale, x: Iterable[float], top: float, y_label: str) -> Plot:
    """A plot over the reported score, with the scale's levels marked."""
    x_label = "Reported score, and where each level begins" if scale.levels else "Reported score"
    plot = Plot(title, span(x, 0.02), (0, top * 1.12 or 1), x_label, y_label)
    for level in scale.levels:
        if level.start is not None and plot.x[0] < level.start < plot.x[1]:
            plot.vertical(level.start)
            plot.label(level.start, plot.y[1], level.name, below=True)
    return plot


def _status_legend(statuses: Iterable[str]) -> list[tuple[str, str]]:
    present = set(statuses)
    return [(status, style) for status, style in _STATUS_STYLES.items() if status in present]


def item_curves(bank: Bank, result: ScaleResult, scale: Scale) -> Iterator[Plot]:
    """All on one axis, so that items can be compared by eye."""
    fits = [(item, fit) for item in bank.items if (fit := result.items.get(item.id)) and fit.curve]
    if not fits:
        return
    mean, sd = result.population.mean, result.population.sd
    bands = [theta for _, fit in fits if fit.curve for theta in fit.curve.theta]
    theta = np.linspace(*span([mean - 2.5 * sd, mean + 2.5 * sd, *bands]), 21)
    models = ItemSet.of(
        [
            item.model_copy(update=fit.model_dump(include={*Values.model_fields})).item_model(
                scale.D
            )
            for item, fit in fits
        ]
    )
    shares = models.expected_scores(theta) / models.max_scores[:, None]
    scores = _reported(scale, theta.tolist())
    for (item, fit), modelled in zip(fits, shares.tolist(), strict=True):
        title = item.id if fit.status == "estimated" else f"{item.id} · {fit.status}"
        plot = Plot(title, (scores[0], scores[-1]), (-0.04, 1.04), size=(190, 118))
        plot.line(scores, modelled, "faint")
        if fit.curve:
            _draw_bands(plot, fit.curve, scale)
        yield plot


def _draw_bands(plot: Plot, curve: Curve, scale: Scale) -> None:
    scores, most = _reported(scale, curve.theta), max(curve.persons, default=0) or 1
    plot.line(scores, curve.expected)
    for score, observed, persons in zip(scores, curve.observed, curve.persons, strict=True):
        plot.dot(score, observed, "s1", 1 + 1.6 * (persons / most) ** 0.5)


def anchor_drift(result: ScaleResult, scale: Scale, review: Review) -> Plot | None:
    """The dashed lines are the sizes beyond which a significant misfit releases an anchor."""
    found = [
        (
            name,
            "kept, but misfits" if "drift" in item.flags else item.status,
            item.drift.displacement * scale.slope,
            item.drift.rmsd,
        )
        for name, item in result.items.items()
        if item.drift
    ]
    if not found or result.link is None:
        return None
    edge = (result.link.displacement_limit or review.displacement * scale.prior.sd) * scale.slope
    plot = Plot(
        f"Anchor drift on {scale.id}",
        span([-edge, edge, *(x for _, _, x, _ in found)], 0.22),
        (0, 1.15 * max(min(review.rmsd, 0.3), *(y for *_, y in found))),
        "Displacement in points (positive is harder)",
        "RMSD among takers",
        size=(340, 220),
    )
    plot.horizontal(review.rmsd)
    plot.vertical(-edge)
    plot.vertical(edge)
    plot.legend = _status_legend(status for _, status, _, _ in found)
    for name, status, x, y in found:
        plot.dot(x, y, _STATUS_STYLES[status], tip=name)
    for name, status, x, y in found:
        if status != "anchor":
            plot.label(x, y, name)
    return plot


def populations(result: ScaleResult, scale: Scale) -> Plot:
    groups = result.groups or {"All": result.population}
    curves = {name: _density(population) for name, population in groups.items()}
    scores = [x for theta, _ in curves.values() for x in _reported(scale, theta)]
    top = max(max(density) for _, density in curves.values())
    plot = _along_scale("Population", scale, scores, top, "Density of θ")
    if len(curves) > SERIES:
        for theta, density in curves.values():
            plot.line(_reported(scale, theta), density, "faint")
        curves = {"All": _density(result.population)}
        plot.legend.append(("Each group", "faint"))
    for k, (name, (theta, density)) in enumerate(curves.items()):
        plot.line(_reported(scale, theta), density, f"s{k}")
        if len(groups) > 1:
            plot.legend.append((name, f"s{k}"))
    return plot


def _density(population: Population) -> tuple[list[float], list[float]]:
    """A histogram's spikes are mostly noise, so it is smoothed by a fifth of its SD."""
    nodes, sd = np.array(population.theta), max(population.sd, 1e-3)
    width = max(sd / 5, 0.7 * np.diff(nodes).max(initial=0))
    theta = population.mean + np.linspace(-4, 4, 81) * max(sd, width)
    kernel = np.exp(-(((theta[:, None] - nodes) / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
    return theta.tolist(), (kernel @ population.weights).tolist()


def item_map(places: ItemMap, result: ScaleResult, scale: Scale) -> Plot | None:
    """One dot an item, stacked in bins. Items far outside the population sit in the end bins."""
    shown = [(p, p.theta) for p in places.places if p.theta is not None and p.item in result.items]
    shown = [(p, theta) for p, theta in shown if result.items[p.item].status != "excluded"]
    if not shown:
        return None
    mean, sd = result.population.mean, max(result.population.sd, 0.5)
    theta = np.clip([theta for _, theta in shown], mean - 5 * sd, mean + 5 * sd)
    low, high = span([*theta, mean - 2 * sd, mean + 2 * sd])
    bins = np.rint((theta - low) / (high - low) * 44).astype(int)
    top = max(int(np.bincount(bins).max()), 5)
    title = f"Item map at a response probability of {places.response_probability:g}"
    plot = _along_scale(title, scale, _reported(scale, (low, high)), top + 1, "Items")
    heights = [0] * 45
    for (place, _), k in zip(shown, bins.tolist(), strict=True):
        heights[k] += 1
        (x,) = _reported(scale, [low + (high - low) * k / 44])
        style = _STATUS_STYLES[result.items[place.item].status]
        plot.dot(x, heights[k], style, min(3.6, max(1.2, 95 / top)), place.item)
    plot.legend = _status_legend(result.items[place.item].status for place, _ in shown)
    return plot


def precision(information: Information, scale: Scale) -> list[Plot]:
    """Information and standard error: of each booklet, or else of all items together."""
    forms = list(information.booklets.values()) or [information.bank]
    least = [min(filter(None, form.se)) for form in forms if any(form.se)]
    if not least:
        return []
    of = "each booklet" if len(forms) > 1 else "the test"
    most, scores = max(max(form.information) for form in forms), information.score
    top = 4 * float(np.median(least))
    plots = [
        _along_scale(f"Information of {of}", scale, scores, most, "Information about θ"),
        _along_scale(f"Standard error of {of}", scale, scores, top, "Reported points"),
    ]
    for k, form in enumerate(forms):
        style = f"s{k}" if len(forms) <= SERIES else "s0 thin"
        plots[0].line(scores, form.information, style)
        plots[1].line(scores, form.se, style)
    if 1 < len(forms) <= SERIES:
        for plot in plots:
            plot.legend = [(name, f"s{k}") for k, name in enumerate(information.booklets)]
    return plots


def dependence(found: Dependence) -> Plot:
    edges = np.linspace(-1, 1, len(found.histogram) + 1).tolist()
    bars = [(edges[k], edges[k + 1], count) for k, count in enumerate(found.histogram) if count]
    x, top = span([-0.3, 0.3, bars[0][0], bars[-1][1]]), max(*found.histogram, 5)
    y = (0, top * 1.05)
    plot = Plot("Residual correlations", x, y, "Adjusted Q3", "Item pairs", (440, 190))
    for low, high, count in bars:
        plot.bar((low, high), (0, max(count, top / 100)))
    plot.vertical(NOTABLE)
    return plot


def positions(effects: Sequence[PositionEffect]) -> list[Plot]:
    """The effects that the test rests on, where it has them, and the plain proportions."""
    fitted = {e.blocks: e.test.effects for e in effects if e.test and e.test.effects}
    plain = {e.blocks: {m.position: m.proportion_correct for m in e.positions} for e in effects}
    both = [
        ("Effect of position, with persons and blocks held equal", "Change from the first", fitted),
        ("Plain proportion correct by position", "Proportion correct", plain),
    ]
    return [_by_position(*each) for each in both if each[-1]]


def _by_position(title: str, y_label: str, series: Mapping[Blocks, dict[int, float]]) -> Plot:
    low, high = span(value for values in series.values() for value in values.values())
    places = sorted({place for values in series.values() for place in values})
    x, y = (places[0] - 0.3, places[-1] + 0.3), (low - 0.05, high + 0.05)
    plot = Plot(title, x, y, "Position", y_label, size=(440, 210))
    plot.x_ticks = list(places)
    for blocks, values in series.items():
        style = _BLOCK_STYLES[blocks]
        plot.line(list(values), list(values.values()), style)
        plot.legend.append((f"{blocks} blocks", style))
        for point in values.items():
            plot.dot(*point, style)
    return plot


def raters(found: RaterAgreement) -> Plot:
    x = span([-0.1, 0.1, *(rater.severity for rater in found.raters.values())], 0.1)
    y = span(rater.agreement for rater in found.raters.values())
    plot = Plot("Raters", x, y, "Severity, as a share of the maximum score", "Agreement")
    plot.vertical(0)
    for name, rater in found.raters.items():
        plot.dot(rater.severity, rater.agreement, "s1" if rater.flag else "s0", tip=name)
        if rater.flag:
            plot.label(rater.severity, rater.agreement, name)
    return plot


def trace(name: str, chains: Sequence[Sequence[float]]) -> Plot:
    y = span(value for chain in chains for value in chain)
    x = (0, max(2, *map(len, chains)))
    plot = Plot(f"Trace of {name}", x, y, "Thinned draw", "Value", size=(440, 170))
    for k, chain in enumerate(chains):
        plot.line(range(len(chain)), chain, f"s{k % SERIES} thin")
    return plot
