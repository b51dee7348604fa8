"""The report's plots, each as the `src` of an image."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ..edge.variants import VARIANTS
from ..recordings.samples import Floats
from .cloud_sheet import draw_cloud
from .event_figures import timeline_figure, trade_off_figure
from .figures import bars, panels, plain, png

_COLOURS = {"onnx": "#1f77b4", "tflite": "#e08214", "native": "#1b7837", "treelite": "#762a83"}
_SLOWEST_STEPS = 12
Rows = Mapping[str, Mapping[str, Any]]


def _source(figure: Figure) -> str:
    """Text stays text, so the browser's fonts show class names in any script."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Creator": None, "Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _colour(variant: str) -> str:
    return _COLOURS[VARIANTS[variant].format]


def thresholds(events: Mapping[str, Any]) -> str:
    return _source(trade_off_figure(events))


def timelines(events: Mapping[str, Any]) -> list[str]:
    labels = events["settings"]["labels"]
    return [_source(timeline_figure(timeline, labels)) for timeline in events["timelines"]]


def trade_offs(accuracies: Mapping[str, float], timed: Rows, file_bytes: Mapping[str, int]) -> str:
    figure, both = panels("", ["Accuracy against latency", "Accuracy against size"], 5, 3.4)
    costs = (
        ("median latency, µs", {name: row["p50_us"] for name, row in timed.items()}),
        ("file size, KB", {name: size / 1000 for name, size in file_bytes.items()}),
    )
    low, high = min(accuracies.values()) * 100, max(accuracies.values()) * 100
    for axes, (label, cost) in zip(both, costs, strict=True):
        for name in (name for name in accuracies if name in cost):
            marker = {"int8": "^", "fp16": "s"}.get(VARIANTS[name].precision, "o")
            axes.scatter(
                cost[name],
                accuracies[name] * 100,
                s=70,
                c=_colour(name),
                marker=marker,
                label=name,
                alpha=0.8,
            )
        axes.set(xlabel=label, ylabel="accuracy, %", ylim=(low - 0.5, min(high + 0.5, 100.1)))
        axes.set_xlim(0, max(cost.values(), default=1) * 1.1)
        axes.grid(alpha=0.3)
    figure.legend(*both[1].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return _source(figure)


def latencies(timed: Rows) -> str:
    figure, (spread, memory) = panels("", ["Latency", "Peak memory"], 5, 1.2 + 0.32 * len(timed))
    for place, (name, row) in enumerate(timed.items()):
        colour = _colour(name)
        spread.plot([row["p50_us"], row["p99_us"]], [place] * 2, color=colour, linewidth=1.5)
        spread.plot(
            [row["p50_us"], row["p90_us"]], [place] * 2, color=colour, linewidth=7, solid_capstyle="butt"
        )
        spread.plot(row["p50_us"], place, "o", row["max_us"], place, "|", color=colour)
        memory.barh(place, row["peak_memory_mb"], color=colour)
    spread.set(xscale="log", xlabel="µs: p50 (dot), p90 (bar), p99 (line), max (tick)")
    memory.set(xlabel="MB, the whole Python process")
    for axes in (spread, memory):
        axes.set_yticks(range(len(timed)), list(timed))
        axes.set_ylim(len(timed) - 0.5, -0.5)
    return _source(figure)


def steps(variant: str, times_us: Mapping[str, float]) -> str:
    slowest = sorted(times_us, key=times_us.__getitem__, reverse=True)[:_SLOWEST_STEPS]
    title = f"{variant}: slowest of {len(times_us)} kernels, {sum(times_us.values()):.1f} µs in all"
    return _source(bars(title, "µs", {name[-60:]: times_us[name] for name in slowest}))


def roc(curves: Mapping[str, Any]) -> str:
    figure, all_axes = panels("", list(curves["variants"]), 5, 3.8)
    for axes, classes in zip(all_axes, curves["variants"].values(), strict=True):
        lines = [
            axes.plot(curves["false_rates"], rates, drawstyle="steps-post")[0] for rates in classes.values()
        ]
        axes.set(xscale="log", xlabel="false positive rate", ylabel="true positive rate", ylim=(None, 1.005))
        axes.legend(lines[:12], [plain(name[:30]) for name in classes][:12], loc="lower right", fontsize=8)
        axes.grid(alpha=0.3)
    return _source(figure)


def layer_noise(layers: Sequence[Mapping[str, Any]]) -> str:
    figure, both = panels(
        "", ["Signal-to-quantization-noise ratio", "Sensitivity: loss with only this layer in int8"], 5, 2.8
    )
    for axes, key, unit in zip(both, ("sqnr_db", "lost_alone_points"), ("dB", "points"), strict=True):
        axes.bar(
            range(1, len(layers) + 1), [layer[key] for layer in layers], width=1 if len(layers) > 60 else 0.8
        )
        axes.set(xlabel="layer, in execution order", ylabel=unit)
        axes.locator_params("x", integer=True)
    return _source(figure)


def training(history: Mapping[str, Any]) -> str:
    figure, both = panels("", ["Training loss", "Balanced validation accuracy"], 5, 2.8)
    for axes, values in zip(both, (history["loss"], history["validation"]), strict=True):
        axes.plot(range(1, len(values) + 1), values)
        axes.axvline(history["chosen_epoch"], color="grey", linestyle=":")
        axes.set(xlabel="epoch or boosting round; the dotted line marks the one kept")
        axes.locator_params("x", integer=True)
    return _source(figure)


def sample(values: Floats, point_columns: Sequence[str]) -> str:
    """A picture of a point cloud, chip or map, or the trace of a signal. Complex ones come as magnitudes."""
    figure, shown = Figure((1.5, 1.5)), np.squeeze(values)
    axes = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
    if point_columns:
        draw_cloud(axes, values.reshape(-1, *values.shape[-2:]), point_columns)
    elif shown.ndim < 2 or min(shown.shape) <= 4 * (shown.ndim == 2):
        axes.plot(shown.T if shown.ndim == 2 and shown.shape[0] < shown.shape[1] else shown, linewidth=0.6)
    else:
        while shown.ndim > 2:
            shown = shown.mean(axis=int(np.argmin(shown.shape)))
        axes.imshow(np.sqrt(shown - shown.min()), cmap="gray", aspect="auto")
    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"
