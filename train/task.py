"""The arrays that a model is fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ..datasets.balancing import balanced_rows
from ..datasets.collection import Dataset
from ..datasets.rows import Row
from ..recordings.samples import Floats, InputSpec
from ..recordings.shared_frames import SharedWindows
from .framewise import frame_stage

_BATCH, _BATCH_VALUES = 128, 2**23  # whichever is reached first


@dataclass(frozen=True)
class Labelled:
    x: Floats  # (n, ...). Windows that overlap are `SharedWindows`, which hold each frame once.
    y: NDArray[np.int64]  # (n,), indices into the classes

    @classmethod
    def of(cls, dataset: Dataset, spec: InputSpec, classes: Sequence[str]) -> "Labelled":
        rows, x = dataset.samples(spec)
        return cls(x, rows.label_indices(classes))

    def through(self, module: nn.Module) -> "Labelled":
        return replace(self, x=outputs(module, self.x))

    def digest(self) -> bytes:
        digest = blake2b()
        for array in (self.x.frames, self.x.starts) if isinstance(self.x, SharedWindows) else (self.x,):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(np.ascontiguousarray(self.y).data)
        return digest.digest()

    def __getitem__(self, rows: NDArray[Any]) -> "Labelled":
        """Places give those rows as an array. A mask, as of a fold, gives a `part`."""
        return self.part(rows) if rows.dtype == bool else Labelled(self.x[rows], self.y[rows])

    def part(self, rows: NDArray[Any]) -> "Labelled":
        """In which windows still share their frames."""
        x = cast(Floats, self.x.subset(rows)) if isinstance(self.x, SharedWindows) else self.x[rows]
        return Labelled(x, self.y[rows])

    def balanced_subset(self, limit: int) -> "Labelled":
        return self[balanced_rows(self.y, limit)]

    def balanced_part(self, limit: int) -> "Labelled":
        return self.part(balanced_rows(self.y, limit))


@dataclass(frozen=True)
class Folds:
    numbers: NDArray[np.int64]  # (n,): the fold, from 0, in which each training row is held out
    unit: str  # what stays whole in a fold, such as "group"
    validating: NDArray[np.bool_]  # (n,): the rows that are the task's validation rows too

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1


@dataclass(frozen=True)
class Task:
    spec: InputSpec
    classes: tuple[str, ...]
    training: Labelled
    validation: Labelled
    assumed: tuple[str, ...] = ()  # for the user, a sentence for each choice that the data left open
    folds: Folds | None = None  # if set, the training rows include the validation rows
    windowless: tuple[Row, ...] = ()  # recordings whose lost frames left no sample


def outputs(module: nn.Module, x: Floats) -> Floats:
    """`module` in evaluation mode, a batch at a time, on whichever device holds it."""
    x, module = frame_features(module.eval(), x)
    device = next((parameter.device for parameter in module.parameters()), "cpu")
    size = batch_size(x.shape)
    with torch.no_grad():
        batches = [module(torch.tensor(x[i : i + size], device=device)) for i in range(0, len(x), size)]
        return torch.cat(batches).cpu().contiguous().numpy()


def frame_features(module: nn.Module, x: Floats) -> tuple[Floats, nn.Module]:
    """Windows that share their frames, after what `module` does to each frame alone; and the rest of it."""
    if not isinstance(x, SharedWindows) or not (stages := frame_stage(module)):
        return x, module
    each_frame, rest = stages
    features = x.mapped(lambda frames: outputs(each_frame, frames), batch_size(x.frames.shape))
    return cast(Floats, features), rest


def batch_size(shape: tuple[int, ...], most: int = _BATCH) -> int:
    """For an array of that shape."""
    return max(1, min(most, _BATCH_VALUES // math.prod(shape[1:])))
