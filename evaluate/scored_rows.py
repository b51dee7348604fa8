"""Which rows of a collection a bundle is scored on."""

from collections.abc import Sequence
from dataclasses import replace

from ..datasets.collection import Dataset
from ..datasets.splits import test_rows
from ..edge.manifest import Manifest
from ..system.errors import InputError


def rows_to_score(dataset: Dataset, manifest: Manifest, where: Sequence[str]) -> tuple[Dataset, list[str]]:
    """The rows, under the bundle's class names, and the terms that selected them."""
    terms = list(where or _remembered_terms(dataset, manifest))
    chosen = _with_class_names(test_rows(dataset, terms), manifest)
    if not set(chosen.classes) & set(manifest.classes):
        raise InputError(
            f"{dataset.path}: its classes ({', '.join(chosen.classes[:12])}) "
            f"are none of the bundle's ({', '.join(manifest.classes[:12])})"
        )
    return chosen, terms


def _remembered_terms(dataset: Dataset, manifest: Manifest) -> list[str]:
    """What chose the test rows in training, unless this is other data, in which it selects nothing."""
    terms = list(manifest.origin.test_where)
    try:
        dataset.select(terms)
    except InputError:
        return []
    return terms


def _with_class_names(dataset: Dataset, manifest: Manifest) -> Dataset:
    """The data of an imported model may give each class as the number of its column, from 0."""
    names = {str(column): name for column, name in enumerate(manifest.classes)}
    labels, origin = set(dataset.classes), manifest.origin
    numbered = origin.labels_are_column_numbers or (
        origin.imported and "0" in labels and not labels & set(manifest.classes)
    )
    if not numbered or not labels <= set(names):
        return dataset
    return dataset.subset(
        replace(row, columns={**row.columns, "label": names[row.label]}) for row in dataset.rows
    )
