"""Point clouds in a picture: where each class's points lie, and how they move."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ..recordings.points import FRAME
from ..recordings.readers.recording import Array

PANELS = 6  # in a row: at most three views of two samples
_FRAMES, _MOST_POINTS = 90, 3000  # of a sample
_SHOWN_PERCENTILES = (1, 99)  # ghosts lie far from the rest


class _View(NamedTuple):
    across: str
    up: str


def draw_clouds(figure: Figure, samples: Mapping[str, Sequence[Array]], columns: Sequence[str]) -> None:
    """A row for each class. Each sample is (frames, capacity, 1 + columns), and all share their scales."""
    views = _views(columns)
    clouds = {
        label: [_points(frames, columns) for frames in arrays[:: -(-len(arrays) * len(views) // PANELS)]]
        for label, arrays in samples.items()
    }
    limits = {
        name: _limits(np.concatenate([cloud[name] for some in clouds.values() for cloud in some]))
        for name in columns
    }
    coloured = "velocity" if "velocity" in columns else columns[-1]
    colours = ScalarMappable(Normalize(*limits[coloured]), "coolwarm")
    for row, (label, some) in enumerate(clouds.items()):
        panels = [(cloud, view) for cloud in some for view in views]
        for place, (cloud, view) in enumerate(panels):
            axes = figure.add_subplot(len(clouds), PANELS, row * PANELS + place + 1, facecolor="0.15")
            axes.scatter(
                cloud[view.across], cloud[view.up], 3, colours.to_rgba(cloud[coloured]), linewidths=0
            )
            axes.set(xlim=limits.get(view.across), ylim=limits[view.up])
            axes.tick_params(labelsize=6)
            axes.set_title(f"{view.up} against {view.across}", fontsize=7, parse_math=False)
            if not place:
                axes.set_ylabel(label[:24], parse_math=False)
    bar = figure.colorbar(colours, ax=figure.axes, location="top", aspect=80, pad=0.005)
    bar.set_label(coloured, parse_math=False)


def draw_cloud(axes: Axes, frames: Array, columns: Sequence[str]) -> None:
    """One sample in its first view, with later points brighter."""
    cloud, view = _points(frames, columns), _views(columns)[0]
    axes.scatter(cloud[view.across], cloud[view.up], 5, cloud[FRAME], linewidths=0)
    axes.text(
        0.03, 0.9, f"{view.up} against {view.across}", size=7, transform=axes.transAxes, parse_math=False
    )


def _views(columns: Sequence[str]) -> list[_View]:
    """The cloud from the front where it has a height, and then movement in time."""
    positions = [name for name in ("x", "z", "y", "azimuth", "range") if name in columns] or list(columns)
    views = [_View(*positions[:2])] if len(positions) > 1 else []
    over_time = dict.fromkeys([positions[:2][-1], "velocity" if "velocity" in columns else positions[0]])
    return views + [_View(FRAME, name) for name in over_time]


def _points(frames: Array, columns: Sequence[str]) -> dict[str, Array]:
    """Of the middle of a recording, since the action may start late."""
    first = max(0, (len(frames) - _FRAMES) // 2)
    numbers, slots = np.nonzero(frames[first : first + _FRAMES, :, 0] == 1)
    kept = np.random.default_rng(0).permutation(len(numbers))[:_MOST_POINTS]
    numbers, slots = first + numbers[kept], slots[kept]
    return {FRAME: numbers, **dict(zip(columns, frames[numbers, slots, 1:].T, strict=True))}


def _limits(values: Array) -> tuple[float, float]:
    low, high = np.percentile(values, _SHOWN_PERCENTILES) if len(values) else (0, 0)
    margin = 0.1 * (high - low) or 1
    return low - margin, high + margin
