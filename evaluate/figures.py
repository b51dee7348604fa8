"""Plots of results. Each function gives a matplotlib Figure and touches no global state."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import auc, confusion_matrix, roc_curve

from ..datasets.scores import Labels

Scores = NDArray[np.floating]  # (samples, classes)

_PANELS_ACROSS = 4


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def curves(
    title: str, x_label: str, y_label: str, x: Sequence[float], lines: Mapping[str, ArrayLike]
) -> Figure:
    """Each line is (seeds, len(x)), drawn as its mean in a band of one standard deviation."""
    figure, (axes,) = panels(title, [""], 7, 4.5)
    for name, line in lines.items():
        runs = np.asarray(line)
        mean, spread = runs.mean(0), runs.std(0, ddof=min(1, len(runs) - 1))
        axes.plot(x, mean, label=plain(name), marker="o" if len(x) <= 12 else "")
        axes.fill_between(x, mean - spread, mean + spread, alpha=0.15)
    axes.set(xlabel=plain(x_label), ylabel=plain(y_label))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def bars(title: str, x_label: str, values: Mapping[str, float]) -> Figure:
    figure, (axes,) = panels(title, [""], 7, 1.2 + 0.3 * len(values))
    names = sorted(values, key=values.__getitem__)
    axes.barh([plain(name) for name in names], [values[name] for name in names])
    axes.set(xlabel=plain(x_label))
    return figure


def confusion_matrices(
    title: str, classes: Sequence[str], labels: Labels, scores: Mapping[str, Scores]
) -> Figure:
    side = min(2.5 + 0.4 * len(classes), 14)
    figure, all_axes = panels(title, list(scores), side, side)
    places, names = range(len(classes)), [plain(name) for name in classes]
    for axes, given in zip(all_axes, scores.values(), strict=True):
        counts = confusion_matrix(labels, given.argmax(1), labels=places)
        shares = counts / counts.sum(1, keepdims=True).clip(min=1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in zip(*counts.nonzero(), strict=True):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(places, names, rotation=45, ha="right")
        axes.set_yticks(places, names)
        axes.set(xlabel="predicted", ylabel="true")
    return figure


def roc_curves(title: str, classes: Sequence[str], labels: Labels, scores: Mapping[str, Scores]) -> Figure:
    """Each class against all the others."""
    figure, all_axes = panels(title, list(scores), 3.8, 3.8)
    for axes, given in zip(all_axes, scores.values(), strict=True):
        lines, names = [], []
        for place in np.unique(labels):
            false_rate, true_rate, _ = roc_curve(labels == place, given[:, place])
            lines += axes.plot(false_rate, true_rate)
            names.append(f"AUC {auc(false_rate, true_rate):.3f}: {plain(classes[place])}")
        axes.set(xlabel="false positive rate", ylabel="true positive rate")
        axes.legend(lines, names, loc="lower right", fontsize=8)
    return figure


def feature_maps(title: str, maps: Mapping[str, NDArray[np.floating]]) -> Figure:
    """Each entry is (channels, height, width), tiled on one grey scale."""
    figure, all_axes = panels(title, list(maps), 4, 4.3)
    for axes, channels in zip(all_axes, maps.values(), strict=True):
        count, height, width = channels.shape
        across = int(np.ceil(np.sqrt(count)))
        tiles = np.pad(channels, ((0, across**2 - count), (0, 1), (0, 1)), constant_values=np.nan)
        sheet = tiles.reshape(across, across, height + 1, width + 1).swapaxes(1, 2)
        axes.imshow(sheet.reshape(across * (height + 1), -1), cmap="gray")
        axes.set_axis_off()
    return figure


def panels(title: str, names: Sequence[str], width_in: float, height_in: float) -> tuple[Figure, list[Axes]]:
    across = min(len(names), _PANELS_ACROSS)
    down = -(-len(names) // across)
    figure = Figure((across * width_in, down * height_in), layout="constrained")
    figure.suptitle(plain(title))
    return figure, [
        figure.add_subplot(down, across, place, title=plain(name)) for place, name in enumerate(names, 1)
    ]


def plain(text: str) -> str:
    """Between dollar signs, matplotlib would read a class name as a formula."""
    return text.replace("$", r"\$")
