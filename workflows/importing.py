"""A model that was trained elsewhere -> a run folder."""

from pathlib import Path

import numpy as np
from lightgbm.basic import LightGBMError

from ..datasets.collection import open_dataset
from ..edge.errors import InputError
from ..edge.samples import InputSpec
from ..graph.builder import Builder
from ..graph.forest import booster_scores, load_booster, parse_forest
from ..graph.model import UnsupportedError
from ..graph.run import Run, Samples, check_run_destination, save_run

_KEPT_ROWS = 2048


def import_run(model: Path, out: Path, data: Path | None = None) -> Run:
    check_run_destination(out)
    text = model.read_text(encoding="utf-8-sig", errors="replace")
    if not text.startswith("tree\n"):
        raise InputError(f"{model}: is not a LightGBM model as Booster.save_model writes it")
    if "\nend of trees" not in text:
        raise InputError(f"{model}: is cut off before the end of its trees")
    try:
        booster = load_booster(text)
        forest = parse_forest(booster)
    except (LightGBMError, UnsupportedError, ValueError) as error:
        raise InputError(f"{model}: {error}") from None
    spec = InputSpec((forest.feature_count,), allow_missing=True)
    classes = tuple(map(str, range(forest.class_count)))
    rows, labels = np.empty((0, *spec.shape), np.float32), np.empty(0, np.int64)
    if data:
        dataset = open_dataset(data)
        if len(dataset.classes) != len(classes):
            raise InputError(
                f"{data}: has {len(dataset.classes)} classes, but {model} tells {len(classes)} apart"
            )
        classes, pool = dataset.classes, [row for row in dataset.rows if row.split != "test"]
        kept = dataset.subset(pool[:: max(1, -(-len(pool) // _KEPT_ROWS))])
        rows, labels = kept.load(spec), kept.label_indices(classes)
    samples = Samples(rows, rows, labels, booster_scores(booster, rows), np.empty(0, np.uint64))
    graph = Builder("samples", (1, *spec.shape)).finish("samples")
    run = Run(graph, classes, spec, samples, {"imported": model.name}, text)
    save_run(run, out)
    return run
