"""Every variant of a bundle, run on the same labelled rows.

The data passes through once, a batch at a time. What stays is each row's outputs, and a bounded number
of samples.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.collection import Dataset, open_dataset
from ..datasets.hashes import sample_hashes
from ..datasets.passed_over import NO_WHOLE_WINDOW
from ..datasets.passed_over import tally as tally_of
from ..datasets.rows import Row
from ..datasets.scores import Labels
from ..datasets.timed_files import within_files
from ..edge.detection import event_settings
from ..edge.manifest import SEEN, Manifest, read_manifest
from ..edge.model import Model
from ..edge.runtimes import UnavailableError
from ..edge.variants import VARIANTS
from ..recordings.overrides import Overrides
from ..recordings.samples import Floats, InputSpec
from ..system.errors import InputError, NoAnswerError
from ..system.output_names import UNKNOWN
from .background import ChipSample
from .batches import full_batches
from .event_scoring import answered_stretches, event_comparison
from .metrics import answers_of
from .noise import with_noise
from .scored_rows import rows_to_learn_from, rows_to_score
from .training_rows import TrainingRows

_CHANGED_SAMPLES = 24  # kept of each variant, for the report's pictures


@dataclass(frozen=True)
class Scored:
    bundle: Path
    manifest: Manifest
    dataset: Dataset  # a row for each sample
    truth: Labels
    clusters: Labels  # rows of one recording or group share a number
    selection: dict[str, Any]  # how the rows were chosen, and which were left out
    models: dict[str, Model]
    skipped: dict[str, str]
    scores: dict[str, Floats]  # probabilities; NaN where there is no answer
    given: dict[str, Labels]  # what the user gets, as `answers_of` numbers it
    accuracy_in_noise: dict[float, dict[str, float]]  # by SNR in dB
    open_set_rejected: dict[str, float]  # the share of other classes' samples that get no class
    changed_samples: dict[str, dict[int, Floats]]  # by row, the first whose answer is not the baseline's
    chips: ChipSample
    digest: str  # equal for the same samples with the same labels
    training: TrainingRows
    events: dict[str, Any] | None = None  # of timed labels

    @property
    def baseline(self) -> str:
        return _baseline(self.models)

    @property
    def answer_names(self) -> list[str]:
        return [*self.manifest.classes, UNKNOWN, "no answer"]

    def answers(self, variant: str) -> Labels:
        return self.given[variant]


def score_variants(
    bundle: Path,
    data: Path | Dataset,
    where: Sequence[str] = (),
    columns: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
    snrs_db: Sequence[float] = (),
    label_column: str | None = None,
    train_data: Path | Dataset | None = None,
) -> Scored:
    """`columns` are those that the data must have. Each row is also scored in noise at `snrs_db`.

    The model's training rows are looked for in `train_data`, or else in `data`.
    """
    manifest = read_manifest(bundle)
    overrides = Overrides.of(reading)
    # Samples are held as training saw them, which is what the bundle has the hashes of.
    spec = replace(manifest.input.trained, reading=overrides.over(manifest.input.reading))
    settings = manifest.origin.data_settings
    label_column = label_column or str(settings.get("label_column") or "")
    dataset = open_dataset(data, label_column, reading=spec.reading)
    dataset = within_files(dataset, spec.reading) if dataset.is_timed else dataset
    for column in columns:
        dataset.check_column(column)
    chosen, terms = rows_to_score(dataset, manifest, where)
    overrides.check(manifest.input, (row.path for row in chosen.rows))
    known, others = (
        chosen.subset(row for row in chosen.rows if (row.label in manifest.classes) == wanted)
        for wanted in (True, False)
    )
    models, skipped = _open_variants(bundle, manifest)
    tally = _Tally(models, snrs_db, ChipSample(spec, len(known.classes)))
    if train_data is None:
        unread = rows_to_learn_from(dataset, manifest, chosen)
    else:
        unread = rows_to_learn_from(open_dataset(train_data, label_column, reading=spec.reading), manifest)
    training = TrainingRows(spec, manifest.classes, np.load(bundle / SEEN), unread)
    digest, seen_count = blake2b(digest_size=16), 0
    sampled: list[Row] = []
    for rows, samples in full_batches(known, spec):
        sampled += rows
        hashes, labels = sample_hashes(samples), known.subset(rows).label_indices(manifest.classes)
        fresh = training.sift(samples, labels, hashes)
        seen_count += len(rows) - len(fresh)
        if len(fresh):
            tally.add(known.subset(rows[place] for place in fresh), samples[fresh])
            digest.update(np.c_[hashes[fresh], labels[fresh].astype(np.uint64)].tobytes())
    if not tally.rows:
        raise InputError(
            f"{dataset.path}: the model was trained on all of these samples; give it held-out data"
        )
    scored = known.subset(tally.rows)
    windowless = tally_of((row.name, NO_WHOLE_WINDOW) for row in known.without_windows(sampled))
    selection = {
        "unit": "segment" if chosen.is_timed else _unit(tally.rows, spec),
        "where": terms,
        "rows_not_selected": 0 if dataset.is_timed else len(dataset.rows) - len(chosen.rows),
        "rows_left_out": {"seen_in_training": seen_count, "of_other_classes": len(others.rows)},
        "other_classes": list(others.classes),
        "passed_over": [str(entry) for entry in (*dataset.passed_over, *windowless)],
    }
    return Scored(
        bundle,
        manifest,
        scored,
        scored.label_indices(manifest.classes),
        clusters_of(tally.rows, known, spec),
        selection,
        models,
        skipped,
        {name: np.concatenate(parts) for name, parts in tally.scores.items()},
        {name: np.concatenate(parts) for name, parts in tally.answers.items()},
        {
            snr_db: {name: hits[name] / len(tally.rows) for name in models}
            for snr_db, hits in tally.hits_in_noise.items()
        },
        _rejected_shares(models, others, spec) if manifest.origin.unknown_keep else {},
        tally.changed_samples,
        tally.chips,
        digest.hexdigest(),
        training,
        _events(chosen, spec, manifest, models) if chosen.is_timed else None,
    )


def _events(
    dataset: Dataset, spec: InputSpec, manifest: Manifest, models: dict[str, Model]
) -> dict[str, Any]:
    def answer(windows: Floats) -> Floats:
        """(windows, variants, classes)"""
        outputs = (assessed(model, windows) for model in models.values())
        count = len(manifest.classes)
        return np.stack(
            [np.where(answers[:, None] < count, scores, 0) for scores, answers in outputs], axis=1
        )

    stretches = list(answered_stretches(dataset, spec, manifest.classes, answer))
    settings = event_settings(manifest.classes, manifest.input, manifest.origin)
    return event_comparison(stretches, list(models), _baseline(models), settings)


def assessed(model: Model, samples: Floats) -> tuple[Floats, Labels]:
    """Probabilities and answers for samples as training saw them, without stopping at one that has none."""
    class_count = len(model.classes)
    try:
        scores, unknown_scores = model.assess(model.manifest.input.as_recorded(samples))
    except NoAnswerError as error:
        rest = np.delete(np.arange(len(samples)), error.rows or slice(None))
        scores = np.full((len(samples), class_count), np.nan, np.float32)
        answers = answers_of(scores)
        if len(rest):
            scores[rest], answers[rest] = assessed(model, samples[rest])
        return scores, answers
    answers = answers_of(scores, unknown_scores)
    if UNKNOWN in model.classes:  # the user cannot tell the two apart
        answers[answers == class_count] = model.classes.index(UNKNOWN)
    return scores, answers


class _Tally:
    """What is kept of each batch."""

    def __init__(self, models: dict[str, Model], snrs_db: Sequence[float], chips: ChipSample) -> None:
        self.models, self.chips = models, chips
        self.rows: list[Row] = []
        self.scores: dict[str, list[Floats]] = defaultdict(list)
        self.answers: dict[str, list[Labels]] = defaultdict(list)
        self.hits_in_noise: dict[float, Counter[str]] = {snr_db: Counter() for snr_db in snrs_db}
        self.changed_samples: dict[str, dict[int, Floats]] = {name: {} for name in models}
        self._signed = False

    def add(self, batch: Dataset, samples: Floats) -> None:
        start, baseline = len(self.rows), _baseline(self.models)
        truth = batch.label_indices(self.models[baseline].classes)
        self.rows += batch.rows
        self.chips.add(samples, truth)
        for name, model in self.models.items():
            scores, answers = assessed(model, samples)
            self.scores[name].append(scores)
            self.answers[name].append(answers)
        for name, kept in self.changed_samples.items():
            changed = np.flatnonzero(self.answers[name][-1] != self.answers[baseline][-1]).tolist()
            kept.update((start + row, samples[row].copy()) for row in changed[: _CHANGED_SAMPLES - len(kept)])
        for snr_db, hits in self.hits_in_noise.items():
            self._signed = self._signed or bool((samples < 0).any())
            noisy = with_noise(samples, snr_db, start, self._signed)
            for name, model in self.models.items():
                hits[name] += int((assessed(model, noisy)[1] == truth).sum())


def _baseline(models: dict[str, Model]) -> str:
    return next(name for name in models if VARIANTS[name].precision == "fp32")


def _open_variants(bundle: Path, manifest: Manifest) -> tuple[dict[str, Model], dict[str, str]]:
    """Those that run here, and why the others do not."""
    models, skipped = {}, {}
    for name in manifest.variants:
        try:
            models[name] = Model(bundle, manifest, name)
        except UnavailableError as error:
            skipped[name] = str(error)
    if all(VARIANTS[name].precision != "fp32" for name in models):
        raise InputError(
            f"{bundle}: no fp32 variant can run here. {'. '.join(map(': '.join, skipped.items()))}"
        )
    return models, skipped


def _rejected_shares(models: dict[str, Model], other_classes: Dataset, spec: InputSpec) -> dict[str, float]:
    rejected: Counter[str] = Counter()
    count = 0
    for _, samples in full_batches(other_classes, spec):
        count += len(samples)
        for name, model in models.items():
            rejected[name] += int((assessed(model, samples)[1] >= len(model.classes)).sum())
    return {name: hits / count for name, hits in rejected.items()}


def _unit(rows: Sequence[Row], spec: InputSpec) -> str:
    """What `clusters_of` counts."""
    return "group" if any(row.group for row in rows) else "recording" if spec.cuts_windows else "row"


def clusters_of(rows: Sequence[Row], listed: Dataset, spec: InputSpec) -> Labels:
    """A row's group, else the recording that it is a window of, else itself.

    With timed labels it is its segment: an event, or the time between two.
    """
    if listed.is_timed:
        is_new = [(row.path, row.label) != (before.path, before.label) for before, row in pairwise(rows)]
        return np.cumsum([0, *is_new])
    whole_files = {row.path for row in listed.rows if row.index is None}

    def source(place: int, row: Row) -> Hashable:
        if not spec.cuts_windows:
            return place
        return row.path if row.path in whole_files else (row.path, row.index)

    numbers: dict[Hashable, int] = {}
    return np.array(
        [numbers.setdefault(row.group or source(place, row), len(numbers)) for place, row in enumerate(rows)]
    )
