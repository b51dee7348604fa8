"""Every variant of a bundle, run on the same labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.collection import Dataset, open_dataset
from ..datasets.hashes import sample_hashes
from ..datasets.scores import Labels
from ..datasets.splits import test_rows
from ..edge.errors import InputError
from ..edge.manifest import SEEN, Manifest, precision_of, read_manifest
from ..edge.model import Model
from ..edge.runtimes import UnavailableError
from ..edge.samples import Floats


@dataclass(frozen=True)
class Scored:
    bundle: Path
    manifest: Manifest
    dataset: Dataset  # a row for each sample
    samples: Floats
    truth: Labels
    strangers: Floats  # samples of classes that the bundle does not have, if it can call them unknown
    left_out: dict[str, int]  # rows, by reason
    models: dict[str, Model]
    outputs: dict[str, tuple[Floats, Floats | None]]  # as Model.assess gives them
    skipped: dict[str, str]

    @property
    def baseline(self) -> str:
        return next(name for name in self.models if precision_of(name) == "fp32")

    def answers(self, variant: str) -> Labels:
        return self.outputs[variant][0].argmax(axis=1)


def score_variants(
    bundle: Path,
    data: Path,
    where: Sequence[str] = (),
    columns: Sequence[str] = (),
    reading: dict[str, Any] | None = None,
) -> Scored:
    """`columns` are those that the data must have."""
    manifest = read_manifest(bundle)
    settings = manifest.origin.get("recipe", manifest.origin).get("data", {})
    dataset = open_dataset(data, str(settings.get("label_column") or ""))
    for column in columns:
        dataset.check_column(column)
    spec = replace(manifest.input, reading=manifest.input.reading.changed(reading or {}))
    remembered = manifest.origin.get("test_where", [])
    if not where and all(
        term.partition("=")[0].strip().lower() in dataset.rows[0].columns for term in remembered
    ):
        where = remembered
    chosen = test_rows(dataset, where)
    known, others = (
        [row for row in chosen.rows if (row.label in manifest.classes) == wanted] for wanted in (True, False)
    )
    if not known:
        raise InputError(
            f"{data}: its classes ({', '.join(chosen.classes[:12])}) "
            f"are none of the bundle's ({', '.join(manifest.classes[:12])})"
        )
    strangers = chosen.subset(others if "unknown_keep" in manifest.origin else ()).load(spec)
    chosen, samples = chosen.subset(known).samples(spec)
    wanted = ~np.isin(sample_hashes(samples), np.load(bundle / SEEN))
    if not wanted.any():
        raise InputError(f"{data}: the model was trained on every one of these rows; give it others")
    models, skipped = {}, {}
    for name in manifest.variants:
        try:
            models[name] = Model(bundle, manifest, name)
        except UnavailableError as error:
            skipped[name] = str(error)
    if all(precision_of(name) != "fp32" for name in models):
        raise InputError(
            f"{bundle}: no fp32 variant can run here. {'. '.join(map(': '.join, skipped.items()))}"
        )
    kept = chosen.subset(row for row, keep in zip(chosen.rows, wanted, strict=True) if keep)
    samples = samples[wanted]
    outputs = {name: model.assess(samples) for name, model in models.items()}
    truth = kept.label_indices(manifest.classes)
    return Scored(
        bundle,
        manifest,
        kept,
        samples,
        truth,
        strangers,
        {"seen_in_training": int((~wanted).sum()), "of_other_classes": len(others)},
        models,
        outputs,
        skipped,
    )
