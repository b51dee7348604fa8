"""A model's training rows, found again in the user's data by the hashes that its bundle keeps."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from ..datasets.collection import Dataset
from ..datasets.hashes import sample_hashes
from ..datasets.scores import Labels
from ..recordings.samples import Floats, InputSpec
from ..system.errors import InputError
from .baselines import BaselineRows
from .batches import full_batches

NO_SKLEARN, NO_ROWS = "scikit-learn is not installed", "the data lacks the model's training samples"

_ENOUGH = 0.5  # of the training rows; with fewer, the baselines would be too easy to beat

Hashes = NDArray[np.uint64]


class TrainingRows:
    """A model that was imported without data has no hashes. Any of the `unread` rows then counts."""

    def __init__(self, spec: InputSpec, classes: Sequence[str], seen: Hashes, unread: Dataset) -> None:
        self.features = BaselineRows(spec)
        self._spec, self._classes, self._unread = spec, classes, unread
        self._seen = set(seen.tolist())
        self._met: set[int] = set()  # the hashes of the rows that are among the features, on either side
        self._is_wanted = bool(self._seen or unread.rows) and find_spec("sklearn") is not None

    @property
    def is_complete(self) -> bool:
        return bool(self._seen) and self._seen <= self._met

    def sift(self, samples: Floats, labels: Labels, hashes: Hashes) -> Labels:
        """The places of the samples that the model has not seen. Each sample goes to its side."""
        is_seen = np.array([digest in self._seen for digest in hashes.tolist()])
        if self._is_wanted:
            self._learn(samples[is_seen], labels[is_seen], hashes[is_seen])
            self.features.held_out.add(samples[~is_seen], labels[~is_seen])
            self._met.update(hashes.tolist())
        return np.flatnonzero(~is_seen)

    def gather(self) -> str | None:
        """Reads the rows that were not scored, and says why no baseline can be trained, if none can."""
        if not self._is_wanted:
            return NO_ROWS if find_spec("sklearn") else NO_SKLEARN
        obstacle = NO_ROWS
        try:
            for rows, samples in full_batches(self._unread, self._spec):
                labels = self._unread.subset(rows).label_indices(self._classes)
                self._learn(samples, labels, sample_hashes(samples))
        except InputError:  # the test rows are scored all the same. The error names a file, so is not kept.
            obstacle = "one of the training files cannot be read"
        is_enough = len(self._seen & self._met) >= _ENOUGH * len(self._seen)
        return None if is_enough and self.features.training.class_count > 1 else obstacle

    def _learn(self, samples: Floats, labels: Labels, hashes: Hashes) -> None:
        # Without hashes to go by, at least no copy of a test row is learned.
        is_own = np.array(
            [digest in self._seen if self._seen else digest not in self._met for digest in hashes.tolist()],
            bool,
        )
        self.features.training.add(samples[is_own], labels[is_own])
        self._met.update(self._seen.intersection(hashes.tolist()))
