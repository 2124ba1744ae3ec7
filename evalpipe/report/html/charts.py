"""Charts, drawn by pygal as bare SVG. The page's own style sheet colours them, so that they follow dark mode."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element

import pygal
from markupsafe import Markup
from pygal.style import Style

Point = tuple[float | None, float | None]

_FONT, _SPACING = 12, 10
_AXIS = _FONT + _SPACING
_BELOW = 6
_PADDING = 1.04
"""pygal widens each range by this much."""
# Width, a row's height, and how far down its row a mark lies. figures.css gives the rows the same heights.
_LAYOUTS = {"wide": (440, 48, 0.5), "narrow": (320, 72, 0.76)}
_GAP: Point = (None, None)


@dataclass(frozen=True)
class Estimate:
    """One row of an interval chart."""

    value: float | None
    interval: Sequence[float] | None
    tone: str = "plain"
    ticks: Mapping[str, float | None] = field(default_factory=dict)
    """Upright marks to hold it against, by their CSS class."""


def intervals(rows: Sequence[Estimate], including: Sequence[float] = (0,)) -> Markup:
    """A forest plot, once for wide screens and once for narrow. Its rows' names are the page's to set beside it."""
    values = [value for row in rows for value in (row.value, *(row.interval or ()), *row.ticks.values())]
    scale = round_scale([*including, *(value for value in values if value is not None)])
    return Markup("").join(_intervals(rows, scale, layout) for layout in _LAYOUTS)


def trend(runs: Sequence[Sequence[Point]], hollow: Sequence[Point], names: Sequence[str]) -> Markup:
    """A line for each run of points, whose x is a place in `names`. Only the first and the last are named."""
    points = [point for run in runs for point in run]
    values = [y for _, y in points if y is not None]
    # An axis that hugs the values would draw noise as a cliff.
    scale = round_scale([*values, 0.8 * max(values)], steps=4)
    ends = [{"value": place, "label": names[place]} for place in (0, len(names) - 1)]
    chart = _chart(300, 150, x_labels=ends, y_labels=scale, range=(scale[0], scale[-1]), truncate_label=14)
    chart.config(xrange=(-0.12 * len(names), 1.12 * len(names) - 1), margin_top=8, value_formatter=_tick)
    lines = {"trend": [point for run in runs for point in (*run, _GAP)]}
    return _drawn(chart, "trend-chart", lines, {"plain": points, "hollow": list(hollow)})


def _intervals(rows: Sequence[Estimate], scale: list[float], layout: str) -> Markup:
    width, height, down = _LAYOUTS[layout]
    lines, dots = defaultdict[str, list[Point]](list), defaultdict[str, list[Point]](list)
    for place, row in enumerate(rows):
        y = len(rows) - place - down
        for name, x in row.ticks.items():
            if x is not None:
                lines[name] += [(x, y - 11 / height), (x, y + 11 / height), _GAP]
        if row.interval:
            lines[row.tone] += [(row.interval[0], y), (row.interval[1], y), _GAP]
        if row.value is not None:
            dots[row.tone].append((row.value, y))
    inset = len(rows) * (1 - 1 / _PADDING) / 2
    chart = _chart(width, len(rows) * height + _AXIS + _BELOW, x_labels=scale, x_labels_major=[0], show_y_labels=False)
    chart.config(xrange=(scale[0], scale[-1]), range=(inset, len(rows) - inset), margin_left=14, margin_right=14)
    return _drawn(chart, layout, lines, dots)


def _chart(width: int, height: int, **options: Any) -> Any:
    return pygal.XY(
        width=width,
        height=height,
        margin=0,
        margin_bottom=_BELOW,
        spacing=_SPACING,
        style=Style(label_font_size=_FONT),
        x_value_formatter=_tick,
        show_legend=False,
        allow_interruptions=True,
        explicit_size=True,
        no_prefix=True,
        css=[],
        js=[],
        **options,
    )


def _drawn(chart: Any, name: str, lines: Mapping[str, list[Point]], dots: Mapping[str, list[Point]]) -> Markup:
    for points in lines.values():
        chart.add("", points, show_dots=False)
    for points in dots.values():
        chart.add("", points, stroke=False, dots_size=4.5)
    classes = {f"series serie-{place} color-{place}": style for place, style in enumerate([*lines, *dots])}

    def bare(root: Element) -> Element:
        for node in list(root.iter()):
            node[:] = [
                child
                for child in node
                if isinstance(child.tag, str) and child.tag not in ("defs", "title", "desc", "rect")
            ]
            if style := classes.get(node.get("class", "")):
                node.set("class", f"series {style}")
        del root.attrib["id"]
        # Every figure in a chart is also in the text beside it.
        root.attrib.update({"class": f"chart {name}", "aria-hidden": "true"})
        return root

    return Markup(chart.add_xml_filter(bare).render(is_unicode=True, disable_xml_declaration=True))


def round_scale(values: Sequence[float], steps: int = 6) -> list[float]:
    """Round numbers that enclose the values.

    >>> round_scale([-0.41, 0.08]), round_scale([0, 0])
    ([-0.5, -0.4, -0.3, -0.2, -0.1, 0.0, 0.1], [-0.01, 0.0])
    """
    low, high = min(values), max(values)
    rough = (high - low or 0.05) / steps
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return [round(float(count * step), 12) for count in range(min(first, last - 1), last + 1)]


def _tick(value: float) -> str:
    return f"{value:z,.10g}".replace("-", "−")
