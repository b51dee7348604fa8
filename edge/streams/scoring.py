"""Frames in, and out the probabilities of each window that they complete."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from ...recordings.samples import Floats
from ...recordings.windows import Cutter, Windowing
from ...system.errors import NoAnswerError
from ...system.output_names import SCORES
from ..model import Model
from ..runtimes import Outputs
from ..runtimes.native_stream import NativeStream


class Scored(NamedTuple):
    """Windows that follow each other, a hop apart."""

    starts: Sequence[int]  # each one's first frame
    probabilities: Floats  # (n, classes)
    unknown_scores: Floats | None  # (n,)


class Unanswered(NamedTuple):
    """A window that made NaN or infinity inside the model."""

    start: int


class Scorer(Protocol):
    def push(self, frames: Floats) -> Iterable[Scored | Unanswered]:
        """(n, 1, *frame), or (n, *sample) for a model without windows. Their values have been checked."""

    def skip(self, count: int) -> None:
        """Frames that are lost. No window spans them, and later ones start where they would have."""


def scorer_for(model: Model) -> Scorer:
    native = model.open_stream()
    return FrameByFrame(model, native) if native else WholeWindows(model)


class FrameByFrame:
    """The library transforms each frame once, and keeps what its windows need."""

    def __init__(self, model: Model, native: NativeStream) -> None:
        spec = model.manifest.input
        assert spec.window
        self._model, self._native = model, native
        self._block = min(native.most_frames, spec.batch_size * spec.window.hop)

    def push(self, frames: NDArray[Any]) -> Iterable[Scored | Unanswered]:
        """They may also be int16."""
        if len(frames) > self._block:
            blocks = (frames[first : first + self._block] for first in range(0, len(frames), self._block))
            return chain.from_iterable(map(self.push, blocks))
        if not (completed := self._native.push(frames)):
            return ()
        starts, outputs = completed
        unanswered = list(map(math.isnan, outputs[SCORES][:, 0].tolist()))
        if not any(unanswered):
            return [Scored(starts, *self._model.assessed(outputs))]
        return [
            Unanswered(start) if unanswered[row] else self._one(start, row, outputs)
            for row, start in enumerate(starts)
        ]

    def _one(self, start: int, row: int, outputs: Outputs) -> Scored:
        own = {name: rows[row : row + 1] for name, rows in outputs.items()}
        return Scored([start], *self._model.assessed(own))

    def skip(self, count: int) -> None:
        self._native.skip(count)


class WholeWindows:
    """Cuts the windows, and gives the model each one whole."""

    def __init__(self, model: Model) -> None:
        self._model, self._spec = model, model.manifest.input
        self._cutter = Cutter(self._spec.window or Windowing(1, 1))

    def push(self, frames: Floats) -> Iterator[Scored | Unanswered]:
        starts, windows = self._cutter.push(frames)
        for first in range(0, len(starts), size := self._spec.batch_size):
            some = slice(first, first + size)
            yield from self._score(starts[some], windows[some].reshape(-1, *self._spec.float_shape))

    def _score(self, starts: range, batch: Floats) -> list[Scored | Unanswered]:
        try:
            return [Scored(starts, *self._model.assess(batch))]
        except NoAnswerError:
            if len(starts) == 1:
                return [Unanswered(starts[0])]
        singles = (slice(row, row + 1) for row in range(len(starts)))
        return [result for one in singles for result in self._score(starts[one], batch[one])]

    def skip(self, count: int) -> None:
        self._cutter.skip(count)
