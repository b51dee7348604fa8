"""A fitted scikit-learn classifier or pipeline, as the ONNX model that skl2onnx makes of it."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..graph.model import UnsupportedError
from ..graph.onnx.writer import OPSET
from ..recordings.samples import Floats
from ..system.errors import brief

_TIE = 1e-3  # between two scores
_LEAST_AGREEMENT = 0.98  # float32 may carry a few samples across a threshold


def onnx_of_estimator(estimator: Any) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn  # slow
    from skl2onnx.common.data_types import FloatTensorType

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise UnsupportedError("is not fitted yet") from None
    if not is_classifier(estimator):
        raise UnsupportedError("is no classifier")
    # A ColumnTransformer may pick columns by name, and skl2onnx then needs an input for each.
    inputs = [(name, FloatTensorType([None, 1])) for name in _feature_names(estimator)]
    whole = [("samples", FloatTensorType([None, estimator.n_features_in_]))]
    first = estimator.steps[0][1] if hasattr(estimator, "steps") else estimator
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it warns of scikit-learn's deprecations
            model: onnx.ModelProto = convert_sklearn(
                estimator,
                initial_types=inputs if inputs and hasattr(first, "transformers_") else whole,
                target_opset={"": OPSET, "ai.onnx.ml": 3},
            )
    except Exception as error:  # each of its converters has errors of its own
        raise UnsupportedError(f"skl2onnx cannot convert it ({brief(error)})") from None
    names = {"classes": estimator.classes_.tolist(), "feature_names": _feature_names(estimator)}
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in names.items()})
    return model


def _feature_names(estimator: Any) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", ()))


def answers_alike(estimator: Any, samples: Floats, columns: Sequence[str], scores: Floats) -> bool:
    """Whether the best of each row of `scores` is the estimator's own. False if it refuses the samples."""
    table: Any = samples
    if names := _feature_names(estimator):
        import pandas  # which it was fitted with

        used = columns if len(columns) < len(names) else names  # the others are dropped by a transformer
        table = pandas.DataFrame(samples, columns=used).reindex(columns=names, fill_value=0)
    try:
        own = (getattr(estimator, "predict_proba", None) or estimator.decision_function)(table)
    except ValueError:
        return False
    own = np.stack([-own, own], axis=1) if own.ndim == 1 else own
    chosen = np.take_along_axis(own, scores.argmax(axis=1)[:, None], axis=1)[:, 0]
    return bool(own.shape == scores.shape and np.mean(chosen >= own.max(axis=1) - _TIE) >= _LEAST_AGREEMENT)
