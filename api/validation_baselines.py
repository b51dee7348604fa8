"""Baselines for a model whose data has no test rows, which are where `compare` would score them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from ..datasets.collection import Dataset
from ..datasets.hashes import sample_hashes
from ..datasets.rows import Row
from ..datasets.splits import Parts
from ..evaluate.baselines import BaselineRows, Predictions, standing
from ..evaluate.batches import full_batches
from ..evaluate.metrics import answers_of
from ..evaluate.scoring import clusters_of
from ..graph.executor import evaluate
from ..graph.run import Run
from ..recordings.samples import Floats
from ..train.recogniser import Recogniser
from ..train.task import Task

Answers = Mapping[int, int]  # a class by the hash of a sample


def out_of_fold_answers(trained: Recogniser, task: Task) -> Answers | None:
    if not (held_out := trained.held_out):
        return None
    hashes = sample_hashes(task.training.x)[held_out.rows]
    return dict(zip(hashes.tolist(), held_out.logits.argmax(axis=1).tolist(), strict=True))


def with_baselines(run: Run, parts: Parts, out_of_fold: Answers | None = None) -> Run:
    """With its standing on the validation rows in its origin.

    A model that was refitted on them is judged by its answers `out_of_fold`. Large data has those for only
    some rows, and then the baselines get no others either.
    """

    def batches(part: Dataset) -> Iterator[tuple[list[Row], Floats]]:
        for rows, samples in full_batches(part.of_classes(run.classes), run.input):
            kept = [not out_of_fold or digest in out_of_fold for digest in sample_hashes(samples).tolist()]
            if any(kept):
                yield list(compress(rows, kept)), samples[kept]

    features, held_out, answers = BaselineRows(run.input), [], []
    for rows, samples in batches(parts.training):
        features.training.add(samples, parts.training.subset(rows).label_indices(run.classes))
    for rows, samples in batches(parts.validation):
        features.held_out.add(samples, parts.validation.subset(rows).label_indices(run.classes))
        held_out += rows
        if out_of_fold:
            answers += [out_of_fold[digest] for digest in sample_hashes(samples).tolist()]
        else:
            answers += answers_of(evaluate(run.graph, samples)).tolist()
    if not held_out:
        return run
    model = Predictions(
        np.array(answers),
        parts.validation.subset(held_out).label_indices(run.classes),
        clusters_of(held_out, parts.validation, run.input),
        run.input.window_overlap,
    )
    found = {**standing(features, model), "digest": None}
    return replace(run, origin=run.origin.with_notes({"baselines": found}))
