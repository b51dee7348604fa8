"""A model that was trained elsewhere -> a run folder."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from lightgbm.basic import LightGBMError

from ..edge.errors import CheckError, InputError
from ..edge.samples import Floats, InputSpec
from ..evaluate.metrics import MAX_DROP_POINTS
from ..export.reference import FP32_LOGITS
from ..export.synthetic import synthetic_samples
from ..graph.builder import Builder
from ..graph.executor import evaluate
from ..graph.forest import booster_scores, load_booster, parse_forest
from ..graph.importing import import_onnx, original_scores, with_two_columns
from ..graph.model import Graph, UnsupportedError
from ..graph.run import Run, Samples, check_run_destination, save_run
from .kept_samples import samples_of
from .quantize import plan_within

_MAX_MODEL_BYTES = 2**30
Score = Callable[[Floats], Floats]  # by the user's own file and its own library


def import_run(
    model: Path,
    out: Path,
    data: Path | None = None,
    label_column: str | None = None,
    reading: Mapping[str, Any] = {},
) -> Run:
    """With `data`, the run has its class names and, for a network, int8 scales."""
    check_run_destination(out)
    if model.stat().st_size > _MAX_MODEL_BYTES:
        raise InputError(f"{model}: is larger than 1 GiB, the most that can be imported")
    run, score = (_network if model.suffix.lower() == ".onnx" else _trees)(model)
    if data:
        origin = {**run.origin, "data": {"label_column": label_column}}
        run = samples_of(replace(run, origin=origin), data, score, reading)
        if run.forest is None:
            run = replace(run, plan=plan_within(run, MAX_DROP_POINTS))
    save_run(run, out)
    return run


def _without_data(path: Path, graph: Graph, spec: InputSpec, class_count: int) -> Run:
    nothing = np.empty((0, *spec.float_shape), np.float32)
    samples = Samples(
        nothing,
        nothing,
        np.empty(0, np.int64),
        np.empty((0, class_count), np.float32),
        np.empty(0, np.uint64),
    )
    return Run(graph, tuple(map(str, range(class_count))), spec, samples, {"imported": path.name})


def _trees(path: Path) -> tuple[Run, Score]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not text.startswith("tree\n"):
        raise InputError(
            f"{path}: is neither an .onnx file nor a LightGBM model as Booster.save_model writes it"
        )
    if "\nend of trees" not in text:
        raise InputError(f"{path}: is cut off before the end of its trees")
    try:
        booster = load_booster(text)
        forest = parse_forest(booster)
    except (LightGBMError, UnsupportedError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    spec = InputSpec((forest.feature_count,), allow_missing=True)
    run = _without_data(
        path, Builder("samples", (1, *spec.shape)).finish("samples"), spec, forest.class_count
    )
    return replace(run, forest=text), lambda rows: booster_scores(booster, rows)


def _network(path: Path) -> tuple[Run, Score]:
    try:
        model = onnx.load(path, format="protobuf")
        onnx.checker.check_model(model)
        graph = import_onnx(model)
        shape = graph.shapes[graph.input][1:]
        probes = synthetic_samples(np.empty((0, *shape), np.float32))
        expected, found = original_scores(model, probes), evaluate(graph, probes)
    except UnsupportedError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # protobuf, onnx and ONNX Runtime each have many of their own
        raise InputError(
            f"{path}: is not an ONNX model that runs on one sample ({' '.join(str(error).split())[:300]})"
        ) from None
    defined = np.isfinite(expected).all(axis=1)
    if found.shape != expected.shape or not FP32_LOGITS.agreeing(found[defined], expected[defined]).all():
        raise CheckError(
            f"{path}: on one sample, our reading of it disagrees with ONNX Runtime; nothing was written"
        )
    squashed = any(node.section == "head" and node.op == "Sigmoid" for node in graph.nodes)
    sums_to_one = expected[defined].min(initial=0) >= 0 and np.allclose(
        expected[defined].sum(axis=1), 1, atol=1e-4
    )
    single = expected.shape[1] == 1

    def score(samples: Floats) -> Floats:
        scores = original_scores(model, samples)
        return np.hstack([(1 - scores) * squashed, scores]) if single else scores

    run = _without_data(
        path,
        with_two_columns(graph, squashed) if single else graph,
        InputSpec(shape),
        max(2, expected.shape[1]),
    )
    return replace(run, scores="probabilities" if squashed or sums_to_one else "logits"), score
