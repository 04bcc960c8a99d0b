"""Small plots as inline SVG. Their colours and fonts come from `templates/plots.css`."""

import math
from collections.abc import Iterable, Sequence
from itertools import product

from markupsafe import Markup, escape

Span = tuple[float, float]
SERIES = 8  # The styles `s0` to `s7` tell series apart.


def span(values: Iterable[float], pad: float = 0.05) -> Span:
    """A range that holds the values, with room at both ends."""
    listed = list(values)
    low, high = min(listed, default=0), max(listed, default=1)
    room = pad * (high - low) if high - low > 1e-9 * max(abs(high), 1) else max(abs(high) / 10, 0.5)
    return low - room, high + room


def ticks(limits: Span, most: float) -> list[float]:
    """Round numbers within the limits."""
    rough = (limits[1] - limits[0]) / max(most, 2)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * m for m in (1, 2, 5, 10) if power * m >= rough * 0.999)
    return [k * step for k in range(math.ceil(limits[0] / step), math.floor(limits[1] / step) + 1)]


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


class Plot:
    """Marks in data coordinates. A `style` is a CSS class, and any text may come from users."""

    def __init__(
        self,
        title: str,
        x: Span,
        y: Span,
        x_label: str = "",
        y_label: str = "",
        size: tuple[int, int] = (440, 270),
    ) -> None:
        self.title, self.x, self.y, self.size = title, x, y, size
        self.x_label, self.y_label = x_label, y_label
        self.left, self.right = 52 if y_label else 24, size[0] - 12
        self.top, self.bottom = 8, size[1] - (36 if x_label else 18)
        self.x_ticks = ticks(x, (self.right - self.left) / 42)
        self.y_ticks = ticks(y, (self.bottom - self.top) / 30)
        self.legend: list[tuple[str, str]] = []
        self._marks: list[str] = []
        self._taken: list[tuple[float, float, float]] = []

    def _across(self, x: float) -> float:
        share = (x - self.x[0]) / (self.x[1] - self.x[0])
        return round(share * (self.right - self.left) + self.left, 1)

    def _down(self, y: float) -> float:
        share = (y - self.y[0]) / (self.y[1] - self.y[0])
        return round(self.bottom - share * (self.bottom - self.top), 1)

    def line(self, xs: Sequence[float], ys: Sequence[float | None], style: str = "s0") -> None:
        """Broken where a y is None or outside the plot."""
        path, pen = [], "M"
        for x, y in zip(xs, ys, strict=True):
            if y is None or not self.y[0] <= y <= self.y[1]:
                pen = "M"
            else:
                path.append(f"{pen}{self._across(x):g} {self._down(y):g}")
                pen = "L"
        self._marks.append(f'<path class="line {escape(style)}" d="{"".join(path)}"/>')

    def dot(self, x: float, y: float, style: str = "s0", radius: float = 3, tip: str = "") -> None:
        across, down = self._across(x), self._down(y)
        if tip:  # Labels keep clear of the points that they might name.
            self._taken.append((across - radius, across + radius, down + 3))
        place = f'cx="{across:g}" cy="{down:g}" r="{radius:.1f}"'
        end = f"><title>{escape(tip)}</title></circle>" if tip else "/>"
        self._marks.append(f'<circle class="{escape(style)}" {place}{end}')

    def bar(self, x: Span, y: Span, style: str = "s0") -> None:
        left, right, low, high = *map(self._across, x), *map(self._down, y)
        shape = f"M{left:g} {low:g}V{high:g}H{right:g}V{low:g}Z"
        self._marks.append(f'<path class="bar {escape(style)}" d="{shape}"/>')

    def horizontal(self, y: float, style: str = "rule") -> None:
        self.line(self.x, (y, y), style)

    def vertical(self, x: float, style: str = "rule") -> None:
        if self.x[0] <= x <= self.x[1]:
            self.line((x, x), self.y, style)

    def label(self, x: float, y: float, text: str, below: bool = False) -> None:
        """Beside the point, where it covers no label or point; if nowhere, left out."""
        text = shorten(text, 14)
        across, down, width = self._across(x), self._down(y) + (10 if below else 3), 6 * len(text)
        for left, drop in product((across + 6, across - 6 - width), (0, -10, 10)):
            apart = (
                abs(down + drop - level) > 9 or left > end or left + width < start
                for start, end, level in self._taken
            )
            if self.left <= left <= self.size[0] - width and down + drop > 9 and all(apart):
                self._taken.append((left, left + width, down + drop))
                self._marks.append(_text(left, down + drop, text, "start"))
                return

    def _axes(self) -> str:
        grid = "".join(f"M{self.left} {self._down(y):g}H{self.right}" for y in self.y_ticks)
        parts = [
            f'<path class="grid" d="{grid}"/>',
            f'<path class="axis" d="M{self.left} {self.top}V{self.bottom}H{self.right}"/>',
            *(_text(self._across(x), self.bottom + 13, _tick(x), "middle") for x in self.x_ticks),
            *(_text(self.left - 4, self._down(y) + 3, _tick(y), "end") for y in self.y_ticks),
        ]
        if self.x_label:
            middle = (self.left + self.right) / 2
            parts.append(_text(middle, self.size[1] - 5, self.x_label, "middle"))
        if self.y_label:
            upright = _text(-(self.top + self.bottom) / 2, 11, self.y_label, "middle")
            parts.append(f'<g transform="rotate(-90)">{upright}</g>')
        return "".join(parts)

    def __html__(self) -> Markup:
        """A figure with its caption and legend, so that a template can print the plot as it is."""
        keys = "".join(
            f'<span><i class="{escape(style)}"></i>{escape(shorten(name, 40))}</span>'
            for name, style in self.legend
        )
        title = escape(self.title)
        return Markup(
            f'<figure class="plot"><figcaption>{title}</figcaption>'
            f'<svg viewBox="0 0 {self.size[0]} {self.size[1]}" role="img" aria-label="{title}">'
            f"{self._axes()}{''.join(self._marks)}</svg>"
            + (f'<div class="legend">{keys}</div>' if keys else "")
            + "</figure>"
        )


def _tick(value: float) -> str:
    return f"{value:g}".replace("-", "−")


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
