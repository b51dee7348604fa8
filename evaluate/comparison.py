"""Every variant of a bundle on the same labelled rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.collection import open_dataset
from ..datasets.hashes import sample_hashes
from ..datasets.splits import test_rows
from ..edge.errors import InputError
from ..edge.manifest import SEEN, Manifest, precision_of, read_manifest
from ..edge.model import Model
from ..edge.runtimes import UnavailableError
from ..edge.samples import Floats
from .metrics import Labels, accuracies


def compare(bundle: Path, data: Path, where: Sequence[str] = ()) -> dict[str, Any]:
    manifest = read_manifest(bundle)
    samples, truth, left_out = _unseen_rows(bundle, manifest, data, where)
    answers, skipped = {}, {}
    for name in manifest.variants:
        try:
            answers[name] = Model(bundle, manifest, name).scores(samples).argmax(axis=1)
        except UnavailableError as error:
            skipped[name] = str(error)
    baseline = next((name for name in answers if precision_of(name) == "fp32"), None)
    if baseline is None:
        raise InputError(
            f"{bundle}: no fp32 variant can run here. {'. '.join(map(': '.join, skipped.items()))}"
        )
    results = [
        {
            "variant": name,
            **accuracies(predicted, truth),
            "labels_changed": int((predicted != answers[baseline]).sum()),
            "file_bytes": (bundle / manifest.variants[name].file).stat().st_size,
            "within_budget": manifest.variants[name].within_budget,
        }
        for name, predicted in answers.items()
    ]
    return {
        "rows": len(truth),
        "rows_left_out": left_out,
        "baseline": baseline,
        "results": results,
        "skipped": skipped,
    }


def _unseen_rows(
    bundle: Path, manifest: Manifest, data: Path, where: Sequence[str]
) -> tuple[Floats, Labels, dict[str, int]]:
    """Samples, labels, and how many rows were left out for each reason."""
    dataset = open_dataset(data)
    remembered = manifest.origin.get("test_where", [])
    if not where and all(
        term.partition("=")[0].strip().lower() in dataset.rows[0].columns for term in remembered
    ):
        where = remembered
    chosen = test_rows(dataset, where)
    known = chosen.subset(row for row in chosen.rows if row.label in manifest.classes)
    if not known.rows:
        raise InputError(
            f"{data}: its classes ({', '.join(chosen.classes[:12])}) are none of the bundle's ({', '.join(manifest.classes[:12])})"
        )
    samples = known.load(manifest.input)
    unseen = ~np.isin(sample_hashes(samples), np.load(bundle / SEEN))
    if not unseen.any():
        raise InputError(f"{data}: the model was trained on every one of these rows; give it others")
    left_out = {
        "seen_in_training": int((~unseen).sum()),
        "of_other_classes": len(chosen.rows) - len(known.rows),
    }
    return samples[unseen], known.label_indices(manifest.classes)[unseen], left_out
