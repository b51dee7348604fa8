"""Data leakage: ways in which a test score could overstate the model."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from ..recordings.readers import Recording
from .copies import sharing
from .hashes import sample_hashes
from .rows import Row

_EXAMPLES = 5
_ANCHOR_VALUES, _ANCHOR_LEVELS = 32, 16  # a run this long and this varied does not recur by chance
_LEAKING_SCORE = 0.25  # of the way from chance to a perfect score; with many classes, twice chance is enough
_FALSE_ALARMS = 1e-3


class Fingerprint(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    file_bytes: int | None  # None for a sample that shares its file
    digest: bytes  # equal for equal values, whatever the format
    anchors: tuple[bytes, ...]  # the values after each piece's peak; stretches that overlap often share one
    is_finite: bool
    lost_frames: int = 0


class Finding(NamedTuple):
    kind: str
    message: str
    examples: list[str]

    @classmethod
    def of(cls, kind: str, what: str, sets: Sequence[Sequence[Row]]) -> "Finding":
        examples = [" and ".join(map(_describe, _example_pair(rows))) for rows in sets[:_EXAMPLES]]
        return cls(kind, f"{what}: {len(sets):,}", examples)


def fingerprint(recording: Recording, file_bytes: int | None) -> Fingerprint:
    digest, anchors, is_finite = blake2b(repr(recording.shape).encode(), digest_size=16), [], True
    is_complex = recording.dtype.kind == "c"
    with np.errstate(over="ignore"):
        # Pieces are cut after the conversion, so that their bounds do not depend on the stored type.
        as_floats = recording.mapped(lambda piece: piece.astype(np.complex64 if is_complex else np.float32))
        for piece in as_floats.pieces():
            values = np.ascontiguousarray(piece).view(np.float32).ravel()
            digest.update(sample_hashes(values[None]).tobytes())
            is_finite &= bool(np.isfinite(values).all())
            # Lost frames are NaN, which must not pass for a peak that two recordings share.
            anchor = np.nan_to_num(values[np.fmax(np.abs(values), 0).argmax() :][:_ANCHOR_VALUES])
            if len(anchor) == _ANCHOR_VALUES and len(set(anchor.tolist())) >= _ANCHOR_LEVELS:
                anchors.append(blake2b(anchor.tobytes(), digest_size=8).digest())
    return Fingerprint(
        recording.shape,
        recording.dtype.name,
        file_bytes,
        digest.digest(),
        tuple(anchors),
        is_finite,
        recording.lost_frames,
    )


def duplicates(fingerprints: Mapping[Row, Fingerprint]) -> list[list[Row]]:
    return sharing((found.digest, row) for row, found in fingerprints.items())


def find_leaks(fingerprints: Mapping[Row, Fingerprint]) -> Iterator[Finding]:
    if copies := _across_splits(duplicates(fingerprints)):
        yield Finding.of("duplicates_across_splits", "sets of equal samples in more than one split", copies)
    if groups := _across_splits(sharing((row.group, row) for row in fingerprints if row.group)):
        finding = Finding.of("group_across_splits", "recordings (groups) in more than one split", groups)
        named = zip(groups, finding.examples, strict=False)
        yield finding._replace(examples=[f"{rows[0].group}: {example}" for rows, example in named])
    anchored = _across_splits(
        sharing((key, row) for row, found in fingerprints.items() for key in set(found.anchors))
    )
    if overlaps := list(
        {tuple(rows): rows for rows in anchored if len({fingerprints[r].digest for r in rows}) > 1}
    ):
        what = "sets of samples in more than one split that share a stretch of one recording"
        yield Finding.of("overlap_across_splits", what, overlaps)
    shapes = sorted(
        {found.shape for found in fingerprints.values()}, key=lambda shape: (math.prod(shape), shape)
    )
    ranks = {shape: rank for rank, shape in enumerate(shapes)}
    yield from _class_leak(
        "shape",
        {row: ranks[found.shape] for row, found in fingerprints.items()},
        "crop or window every sample to one size, and never resize or pad",
    )
    yield from _class_leak(
        "file_size",
        {row: found.file_bytes for row, found in fingerprints.items() if found.file_bytes is not None},
        "the classes differ in length, size or noise, which a model may learn in place of the target",
    )


def _class_leak(name: str, measures: Mapping[Row, int], advice: str) -> Iterator[Finding]:
    labels = np.unique([row.label for row in measures], return_inverse=True)[1]
    counts = np.bincount(labels)
    if len(counts) < 2 or len(set(measures.values())) < 2:
        return
    score, chance = _guessing_score(np.array(list(measures.values())), labels), 1 / len(counts)
    # Chernoff's bound on a score this good by luck. Small classes weigh more, so there are fewer trials.
    trials = len(counts) ** 2 / (1 / counts).sum()
    surprise = sum(p * math.log(p / q) for p, q in ((score, chance), (1 - score, 1 - chance)) if p > 0)
    if (
        score >= min(2 * chance, chance + _LEAKING_SCORE * (1 - chance))
        and math.exp(-trials * surprise) < _FALSE_ALARMS
    ):
        message = (
            f"the {name.replace('_', ' ')} gives the class away: alone it scores {score:.0%} balanced "
            f"accuracy, where chance is {chance:.0%}; {advice}"
        )
        yield Finding(f"{name}_gives_class", message, [])


def _guessing_score(measures: np.ndarray, labels: np.ndarray) -> float:
    """The balanced accuracy of a nearest-neighbour classifier on this one measure, over two folds."""
    counts, right = np.bincount(labels), np.zeros(len(labels))
    order = np.argsort(labels, kind="stable")
    # Where nearly every row has a measure of its own, neighbours vote together.
    if len(np.unique(measures)) > (bins := max(2 * len(counts), math.isqrt(len(labels)))):
        measures = np.searchsorted(np.quantile(measures, np.linspace(0, 1, bins + 1)[1:-1]), measures)
    for known, asked in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        votes: dict[int, Counter[int]] = defaultdict(Counter)
        for measure, label in zip(measures[known].tolist(), labels[known].tolist(), strict=True):
            votes[measure][label] += 1 / counts[label]
        levels = np.array(sorted(votes))
        guesses = np.array([votes[level].most_common(1)[0][0] for level in levels])
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, measures[asked])
        right[asked] = guesses[nearest] == labels[asked]
    return float((np.bincount(labels, right) / counts).mean())


def _across_splits(sets: list[list[Row]]) -> list[list[Row]]:
    return [rows for rows in sets if len({row.split for row in rows}) > 1]


def _example_pair(rows: Sequence[Row]) -> list[Row]:
    """Two rows that show the fault."""
    first, *others = rows
    others.sort(key=lambda row: (row.split == first.split, row.label == first.label))
    return [first, *others[:1]]


def _describe(row: Row) -> str:
    return f"{row.name} ({', '.join(filter(None, (row.label, row.split)))})"
