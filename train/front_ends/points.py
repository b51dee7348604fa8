"""Point clouds over time -> statistics of each frame, and for a point network the points themselves."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ...recordings.cut_samples import Fitting
from ...recordings.samples import Floats, InputSpec
from ...system.errors import InputError
from ...system.spelling import option, stored_option, stored_setting
from ..framewise import Framewise
from ..survey import Survey
from ..task import Task
from .over_time import Windowed
from .sequence import MOST_DEVIATIONS, Sequences, StandardisedFeatures

STATISTICS = 6  # of each column: see `_Clouds.statistics`
_COVERED_FRAMES = 0.99  # the share of the training frames whose points all fit
_LANES, _LARGEST_DEFAULT = 8, 256  # the capacity is a whole number of vectors, and no more than this
_JUDGED_VALUES = 2**22
_LEAST_VARIANCE = 1e-4  # the root of zero has no slope, and would magnify rounding errors


class Points(Windowed):
    kind: Literal["points"]
    view: Literal["points", "statistics"] = "points"
    capacity: int | None = Field(default=None, ge=1, le=4096)  # points in a frame; else from the data
    samples: Literal["cut", "long"] | None = None  # as for sequences
    fitting: Fitting = "pad"

    def input_spec(self, survey: Survey) -> tuple[InputSpec, list[str]]:
        first, columns = survey.rows[0], survey.reading.points
        if len(first.shape) != 3 or not columns:
            raise InputError(f"{first.source}: holds no point clouds; see {option('point_columns')}")
        capacity = self.capacity or _usual_capacity(survey)
        rows = [replace(row, shape=(row.shape[0], capacity, 1 + len(columns))) for row in survey.rows]
        window = self.model_dump(include={*Windowed.model_fields, "samples", "fitting"})
        over_time = Sequences(kind="sequence", stacks=False, time="first", **window)
        spec, assumed = over_time.input_spec(replace(survey, rows=rows))
        held = (
            f"The data was read as point clouds of {', '.join(columns)}, up to {capacity} points a frame; "
            f"if it is time by features, give auto {stored_setting('front_end.data', 'sequence')}."
        )
        if names := survey.reading.point_columns:
            held += f" The columns were taken as {stored_option('point_columns', ','.join(names))}."
        # The reader has brought the clouds to one rate. They must never be interpolated.
        return replace(spec, rate_hz=None), [held, *assumed]

    def fit(self, task: Task, seed: int) -> tuple[nn.Module, dict[str, Any]]:
        x, columns = task.training.x, task.spec.reading.points
        windows = x[:: math.ceil(math.prod(x.shape) / _JUDGED_VALUES)]
        frames = windows.reshape(-1, *x.shape[2:])
        if not frames[..., 0].any():
            raise InputError("the training recordings hold next to no points; check the sensor's settings")
        return (PointsWithStatistics if self.view == "points" else FrameStatistics)(frames, columns), {}


def outputs_points(front_end: object) -> bool:
    """Whether its output holds single points, whose order a model must ignore, and not only statistics."""
    return isinstance(front_end, Points) and front_end.view == "points"


def _usual_capacity(survey: Survey) -> int:
    counts = [piece[..., 0].sum(1) for recording in survey.recordings() for piece in recording.pieces()]
    sizes = np.concatenate(counts)
    usual = np.quantile(sizes[sizes > 0], _COVERED_FRAMES) if (sizes > 0).any() else 1
    return min(_LARGEST_DEFAULT, _LANES * math.ceil(usual / _LANES))


class _Clouds(Framewise):
    """Every value is multiplied by the mask, so what an unused place holds has no effect."""

    def __init__(self, frames: Floats, columns: tuple[str, ...]) -> None:
        """`frames` (n, capacity, 1 + columns) are some of the training frames."""
        super().__init__()
        points = frames[frames[..., 0] > 0][:, 1:]
        self.standardised = StandardisedFeatures(points.T[None])
        self.velocity = columns.index("velocity") if "velocity" in columns else len(columns) - 1
        self.positions = max(1, len({"x", "y", "z"} & set(columns[:3])))

    def parts(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The mask (m, 1, capacity), the values (m, columns, capacity), and each point's share of a mean."""
        channels = frames.transpose(1, 2).contiguous()
        mask = channels[:, :1].clamp(0, 1)
        return mask, self.standardised(channels[:, 1:]) * mask, mask / mask.sum(2, keepdim=True).clamp(min=1)

    def statistics(self, mask: Tensor, values: Tensor, shares: Tensor) -> Tensor:
        """(m, columns, STATISTICS), which are zero in an empty frame.

        Beside the mean, the deviation and the extremes, two say where the movement is: the covariances
        with the velocity and with the speed.
        """
        mean = (values * shares).sum(2, keepdim=True)
        offsets = values - mean
        weighted, velocity = offsets * shares, values[:, self.velocity : self.velocity + 1]
        variance, *covariances = (
            (weighted * other).sum(2, keepdim=True) for other in (offsets, velocity, velocity.abs())
        )
        # No value lies beyond the lift, so the zeros of unused places never win.
        lift = mask * MOST_DEVIATIONS
        top = lift.amax(2, keepdim=True)
        least, most = top - (lift - values).amax(2, keepdim=True), (lift + values).amax(2, keepdim=True) - top
        return torch.cat([mean, variance.clamp(min=_LEAST_VARIANCE).sqrt(), least, most, *covariances], 2)


class FrameStatistics(_Clouds):
    """(n, time, capacity, 1 + columns) -> (n, 1 + columns * STATISTICS, time). The first is how full."""

    def each_frame(self, frames: Tensor) -> Tensor:
        mask, values, shares = self.parts(frames)
        return torch.cat([mask.mean(2), self.statistics(mask, values, shares).flatten(1)], 1)

    def over_window(self, features: Tensor) -> Tensor:
        return features.transpose(1, 2)


class PointsWithStatistics(_Clouds):
    """(n, time, capacity, 1 + columns) -> (n, channels, time, capacity + STATISTICS)

    A point's channels are the mask, its values, and its offset from the middle of its cloud. They are all
    zero in an unused place. The frame's statistics follow the points, with how full it is for their mask.
    """

    def __init__(self, frames: Floats, columns: tuple[str, ...]) -> None:
        super().__init__(frames, columns)
        with torch.no_grad():
            summaries = self._unscaled(torch.tensor(frames))[1]
        self.comparable = StandardisedFeatures(summaries.flatten(1)[..., None].numpy())

    def _unscaled(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        mask, values, shares = self.parts(frames)
        found = self.statistics(mask, values, shares)
        middle = found[:, : self.positions, :1]
        points = torch.cat([mask, values, values[:, : self.positions] - middle * mask], 1)
        fill = torch.cat([mask.mean(2, keepdim=True)] * STATISTICS, 2)
        return points, torch.cat([fill, found, found[:, : self.positions] - middle], 1)

    def each_frame(self, frames: Tensor) -> Tensor:
        points, summaries = self._unscaled(frames)
        summaries = self.comparable(summaries.reshape(len(frames), -1, 1)).reshape(summaries.shape)
        return torch.cat([points.transpose(1, 2), summaries.transpose(1, 2)], 1)

    def over_window(self, features: Tensor) -> Tensor:
        return features.permute(0, 3, 1, 2)
