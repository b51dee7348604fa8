"""The report's plots of events."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .figures import panels, plain

_MARKS = {"missed": "x", "false_alarms": "^"}
_MOST_IN_LEGEND = 10


def trade_off_figure(events: Mapping[str, Any]) -> Figure:
    titles = ["Misses against false alarms", "F1 against the threshold", "Delay against the threshold"]
    figure, all_axes = panels("", titles, 3.5, 3.2)
    keys = [("false_alarms_per_hour", "misses"), ("threshold", "f1"), ("threshold", "delay_s")]
    names = [("false alarms per hour", "missed events"), ("threshold", "F1"), ("threshold", "delay, s")]
    for axes, (x, y), (x_label, y_label) in zip(all_axes, keys, names, strict=True):
        for variant, figures in events["variants"].items():
            rows = figures["trade_off"]
            (line,) = axes.plot(
                [row[x] for row in rows], [row[y] for row in rows], ".-", label=variant, alpha=0.7
            )
            chosen = next(row for row in rows if row["threshold"] == events["settings"]["threshold"])
            axes.plot([chosen[x]], [chosen[y]], "o", markersize=11, fillstyle="none", color=line.get_color())
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(alpha=0.3)
    mistakes, f1, delay = all_axes
    most_x, most_y = (max(1, limits[1]) for limits in (mistakes.get_xlim(), mistakes.get_ylim()))
    mistakes.set(xlim=(-0.05 * most_x, most_x), ylim=(-0.05 * most_y, most_y))
    mistakes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    f1.set_ylim(max(0, min(0.9, f1.get_ylim()[0])), 1.01)
    delay.set_ylim(min(0, delay.get_ylim()[0]), max(0.1, 1.1 * delay.get_ylim()[1]))
    figure.legend(
        *all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    return figure


def timeline_figure(timeline: Mapping[str, Any], labels: Sequence[str]) -> Figure:
    """A lane for the labels, and one for each variant's detections."""
    variants = timeline["variants"]
    figure, (axes,) = panels("", [timeline["recording"]], 10.5, 1.7 + 0.25 * len(variants))
    colours = {label: matplotlib.colormaps["tab10"](place % 10) for place, label in enumerate(labels)}
    _draw_lane(axes, 0, timeline["labelled"], colours)
    for lane, own in enumerate(variants.values(), 1):
        _draw_lane(axes, lane, own["detected"], colours)
        for kind, marker in _MARKS.items():
            middles_s = [(start_s + end_s) / 2 for _, start_s, end_s in own[kind]]
            axes.plot(middles_s, [lane] * len(middles_s), marker, color="black", markersize=5)
    axes.set_yticks(range(len(variants) + 1), ["labelled", *variants])
    axes.set(
        xlabel="seconds", xlim=(timeline["start_s"], timeline["end_s"]), ylim=(len(variants) + 0.6, -0.6)
    )
    shown = labels[:_MOST_IN_LEGEND]
    marks = [Line2D([], [], color="black", marker=marker, linestyle="") for marker in _MARKS.values()]
    figure.legend(
        [*(Patch(color=colours[label]) for label in shown), *marks],
        [*(plain(label[:30]) for label in shown), "missed", "false alarm"],
        loc="outside lower center",
        ncols=7,
        frameon=False,
    )
    return figure


def _draw_lane(axes: Axes, lane: int, spans: Sequence[Sequence[Any]], colours: Mapping[str, Any]) -> None:
    bars = [(start_s, end_s - start_s) for _, start_s, end_s in spans]
    shades = [colours[label] for label, *_ in spans]
    # The edge keeps an event visible that is narrower than a pixel.
    axes.broken_barh(bars, (lane - 0.35, 0.7), facecolors=shades, edgecolors=shades, linewidth=0.4)
