"""An ONNX model, or anything that became one -> a run without data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..export.reference import FP32_LOGITS
from ..export.synthetic import synthetic_samples
from ..graph.executor import evaluate
from ..graph.model import Graph, UnsupportedError
from ..graph.run import Run
from ..importers.onnx_inputs import Signature, describe
from ..importers.onnx_model import Choices, Original, gives_probabilities, takes_missing, with_two_columns
from ..importers.onnx_names import class_names, feature_names
from ..importers.sklearn_model import answers_alike, onnx_of_estimator
from ..quantize.kept_scales import kept_plan
from ..recordings.readers import Reading
from ..recordings.readers.several_inputs import names_in_data
from ..recordings.samples import Floats, InputSpec
from ..system.errors import CheckError, InputError
from .imported_runs import by_names, check_size, naming, without_data
from .kept_samples import Score


def from_network(
    path: Path, load: Callable[[], onnx.ModelProto], reading: Reading, choices: Choices
) -> tuple[Run, Score]:
    with naming(path):
        try:
            model = load()
            check_size(path, model.ByteSize())  # with the weights that lie in files beside it
            onnx.checker.check_model(model)
            original = Original(model, choices)
            probes = original.signature.rounded(_probes(original.shape))
            expected = original.scores(probes)
            graph = _faithful_graph(original, probes, expected)
        except (CheckError, InputError, UnsupportedError):
            raise
        except Exception as error:  # protobuf, onnx and ONNX Runtime each have many of their own
            cause = " ".join(str(error).split())[:300]
            raise UnsupportedError(f"is not an ONNX model that runs on one sample ({cause})") from None
    is_probability, single = gives_probabilities(graph, expected), expected.shape[1] == 1

    def score(samples: Floats) -> Floats:
        _check_whole_numbers(path, original.signature, samples)
        scores = original.scores(samples)
        return (
            np.hstack([1 - scores if is_probability else np.zeros_like(scores), scores]) if single else scores
        )

    reading = _for_inputs(reading, model, original.signature)
    run = without_data(
        path,
        with_two_columns(graph, is_probability) if single else graph,
        InputSpec(original.shape, allow_missing=takes_missing(graph), reading=reading),
        max(2, expected.shape[1]),
    )
    run = replace(run, plan=kept_plan(run.graph))
    names = class_names(model, len(run.classes))
    origin = replace(
        run.origin,
        single_output=single,
        classes_from="the model's file" if names else None,
        assumed=tuple(_notes(original, reading, run.plan is not None)),
    )
    scores = "probabilities" if is_probability else "logits"
    return replace(run, classes=names or run.classes, scores=scores, origin=origin), score


def from_estimator(estimator: Any, reading: Reading, choices: Choices) -> tuple[Run, Score]:
    """skl2onnx's model of it is held to the estimator's own answers, on probes and later on the data."""
    path = Path(type(estimator).__name__)
    run, converted = from_network(path, lambda: onnx_of_estimator(estimator), reading, choices)
    columns = run.input.reading.columns

    def score(samples: Floats) -> Floats:
        if not answers_alike(estimator, samples, columns, scores := converted(samples)):
            raise CheckError(f"{path}: skl2onnx's model of it gives other answers; nothing was written")
        return scores

    if not run.input.allow_missing:
        return run, score
    # Missing values are allowed only if the estimator and its ONNX model treat them alike.
    probes = _probes(run.input.shape)
    gaps = np.concatenate([np.where(np.arange(probes.shape[1]) % 3 == i, np.nan, probes) for i in range(3)])
    takes_gaps = answers_alike(estimator, gaps, columns, converted(gaps))
    return replace(run, input=replace(run.input, allow_missing=takes_gaps)), score


def _probes(shape: tuple[int, ...]) -> Floats:
    return synthetic_samples(np.empty((0, *shape), np.float32))


def _for_inputs(reading: Reading, model: onnx.ModelProto, signature: Signature) -> Reading:
    """Several inputs are arrays of their names, or a table's columns if each is a single value."""
    names, shapes = tuple(source.name for source in signature.inputs), signature.part_shapes
    in_metadata = feature_names(model, signature.shape[0]) if len(signature.shape) == 1 else ()
    if len(names) == 1:
        return by_names(reading, in_metadata) if len(signature.shape) == 1 else reading
    if max(map(prod, shapes)) == 1:
        return by_names(reading, in_metadata or names)
    return replace(reading, array=None, inputs=tuple(zip(names_in_data(reading, names), shapes, strict=True)))


def _notes(original: Original, reading: Reading, keeps_scales: bool) -> Iterator[str]:
    if keeps_scales:
        yield "The model was already quantized: int8 keeps its scales and weights. fp32 does not round."
    elif original.was_quantized:
        yield "The model was already quantized. Its weights and ranges were kept, and its rounding taken out."
    if original.was_half:
        yield "The model was in float16. Its weights were kept, and the fp32 variants compute in float32."
    if original.assumed_output:
        yield f"Of the model's several outputs, {original.assumed_output} was taken for the class scores."
    if reading.inputs:
        piece = "frame" if original.signature.over_time else "sample"
        yield f"A {piece} is the model's inputs, flattened and joined: {describe(original.signature.inputs)}."


def _check_whole_numbers(path: Path, signature: Signature, samples: Floats) -> None:
    if not np.array_equal(signature.rounded(samples), samples, equal_nan=True):
        types = ", ".join(
            f"{source.name} as {source.dtype.numpy()}" for source in signature.inputs if source.limits
        )
        raise InputError(
            f"{path}: takes {types}, but the data has fractions there, or values out of that range"
        )


def _faithful_graph(original: Original, probes: Floats, expected: Floats) -> Graph:
    """The first reading that agrees with ONNX Runtime wherever both give an answer."""
    for read in original.readings():
        try:
            graph = read()
            found = evaluate(graph, probes)
        except Exception as error:
            fault = error
            continue
        if found.shape == expected.shape:
            defined = np.isfinite(np.c_[found, expected]).all(axis=1)
            is_compared = defined.any() or not np.isfinite(expected).all(axis=1).any()
            if is_compared and FP32_LOGITS.agreeing(found[defined], expected[defined]).all():
                return graph
        fault = CheckError(
            "on one sample, our reading of it disagrees with ONNX Runtime; nothing was written"
        )
    raise fault
